#include "head.p4"
header seen_t { bit<8> instance_type; bit<8> length; bit<8> port; bit<8> kept; bit<8> lost; }
struct headers { start_t start; seen_t seen; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) {
    apply {
        hdr.seen = {
            (bit<8>)std.instance_type, (bit<8>)std.packet_length, (bit<8>)std.ingress_port,
            (bit<8>)meta.next, (bit<8>)meta.narrow
        };
        std.egress_spec = 1;
        meta.next = meta.next + 1;
        meta.narrow = 0xb;
        if (hdr.start.which == 1 && meta.next < 3) { resubmit_preserving_field_list(1); }
    }
}
#define OWN_EGRESS
CONTROL(Out) { apply { if (hdr.start.which == 2 && meta.next < 3) { recirculate_preserving_field_list(1); } } }
#include "tail.p4"
