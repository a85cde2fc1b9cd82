#include "head.p4"
struct headers { start_t start; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) { apply { std.mcast_grp = hdr.start.which; } }
#define OWN_EGRESS
CONTROL(Out) {
    apply {
        hdr.start.which = hdr.start.which + std.egress_rid;
        if (std.egress_port == std.ingress_port) { mark_to_drop(std); }
    }
}
#include "tail.p4"
