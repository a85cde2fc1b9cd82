#include "head.p4"
header seen_t { bit<8> instance_type; bit<8> rid; bit<8> length; bit<8> port; bit<16> kept; bit<16> lost; }
struct headers { start_t start; seen_t seen; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.seen); transition accept; } }
CONTROL(In) {
    apply {
        std.egress_spec = 1;
        meta.next = 0xaaaa;
        meta.narrow = 0xbbb;
        if (hdr.start.which == 1) { clone(CloneType.I2E, 5); }
        if (hdr.start.which == 2) { clone_preserving_field_list(CloneType.I2E, 6, 1); mark_to_drop(std); }
        if (hdr.start.which == 4) { clone(CloneType.I2E, 7); truncate(23); }
        hdr.start.addresses = 1;
    }
}
#define OWN_EGRESS
CONTROL(Out) {
    apply {
        hdr.seen = {
            (bit<8>)std.instance_type, (bit<8>)std.egress_rid, (bit<8>)std.packet_length, (bit<8>)std.ingress_port,
            meta.next, (bit<16>)meta.narrow
        };
        if (hdr.start.which == 3 && std.instance_type == 0) { clone_preserving_field_list(CloneType.E2E, 5, 1); }
    }
}
#include "tail.p4"
