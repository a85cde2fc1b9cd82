#include "head.p4"
header options_t { bit<8> before; varbit<32> bytes; bit<8> after; }
header long_t { bit<96> a; bit<60> b; bit<4> c; }
struct headers { start_t start; options_t one; options_t other; }
PARSER {
    state start {
        packet.extract(hdr.start);
        long_t ahead = packet.lookahead<long_t>();
        packet.extract(hdr.one, (bit<32>)hdr.start.which);
        packet.extract(hdr.other, 8 * (bit<32>)ahead.c);
        transition accept;
    }
}
CONTROL(In) {
    apply {
        std.egress_spec = 1;
        if (std.parser_error == error.HeaderTooShort) { std.egress_spec = 2; }
        else if (std.parser_error == error.ParserInvalidArgument) { std.egress_spec = 3; }
        else if (hdr.one.bytes == hdr.other.bytes) { hdr.one.setInvalid(); }
        else { hdr.other = hdr.one; hdr.other.after = 0xee; }
    }
}
#include "tail.p4"
