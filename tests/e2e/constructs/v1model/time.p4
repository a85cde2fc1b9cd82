#include "head.p4"
struct headers { start_t start; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) {
    register<bit<48>>(1) before;
    apply {
        before.read(meta.wide, 0);
        before.write(0, std.ingress_global_timestamp);
        std.egress_spec = std.ingress_global_timestamp > meta.wide ? 9w1 : 9w2;
    }
}
#define OWN_EGRESS
CONTROL(Out) {
    apply { if (std.egress_global_timestamp - std.ingress_global_timestamp < 10000000) { hdr.start.which = 1; } }
}
#include "tail.p4"
