// A loop of three rounds, written out unless the compiler has loops. `stop` stands in for a break.
#ifdef HAS_LOOPS
#define LOOP_VARIABLES(i, stop)
#define FOR(i, stop, first, until, second) for (bit<8> i = 0; i < 3; i = i + 1) { first if (until) { break; } second }
#define FOR_IN(i, stop, first, unless, second) for (bit<8> i in 8w0 .. 8w2) { first if (unless) { continue; } second }
#else
#define LOOP_VARIABLES(i, stop) bit<8> i; bool stop;
#define ROUND(i, stop, first, until, second) if (!stop) { first if (until) { stop = true; } else { second } }
#define FOR(i, stop, ...) stop = false; i = 0; ROUND(i, stop, __VA_ARGS__) i = 1; ROUND(i, stop, __VA_ARGS__) i = 2; ROUND(i, stop, __VA_ARGS__)
#define TURN(first, unless, second) first if (!unless) { second }
#define FOR_IN(i, stop, ...) i = 0; TURN(__VA_ARGS__) i = 1; TURN(__VA_ARGS__) i = 2; TURN(__VA_ARGS__)
#endif

header ethernet_t { bit<96> addresses; bit<16> which; }
header data_t { $data }
header extra_t { $extra }
struct headers_t { ethernet_t ethernet; data_t d; extra_t x; }
struct meta_t { $meta }

$functions
parser Parse(PARSER_PARAMETERS) {
    state start {
        $zeros
        packet.extract(hdr.ethernet);
        packet.extract(hdr.d);
        transition select(hdr.ethernet.which) { $starts default: accept; }
    }
$states
}

control In(CONTROL_PARAMETERS) {
$locals
    apply {
        SEND(2w1);
$bodies
    }
}
