// A program that chooses its port as t4p4s does. All else in it means what it does on BMv2.
#include <core.p4>
#include <v1model.p4>

header start_t { bit<96> addresses; bit<16> which; }
header numbers_t { bit<8> large; int<8> negative; }
header left_out_t { bit<8> value; }
struct headers { start_t start; left_out_t left_out; numbers_t numbers; }
struct metadata {}

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.start);
        packet.extract(hdr.left_out);
        packet.extract(hdr.numbers);
        transition select(hdr.left_out.value) { 0xff: reject; default: accept; }
    }
}
control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    action to(bit<9> port) { std.egress_port = port; }
    action copy() { std.mcast_grp = 1; }
    action discard() { mark_to_drop(std); }
    action forever() { resubmit_preserving_field_list(0); }
    table ports {
        key = { hdr.start.which: ternary; }
        actions = { to; copy; discard; forever; }
        default_action = to(1);
    }
    apply {
        std.egress_spec = 2;
        hdr.numbers.large = hdr.numbers.large |+| 100;
        if (hdr.numbers.negative < 0) { hdr.numbers.negative = hdr.numbers.negative >> 1; }
        ports.apply();
    }
}
control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Nothing(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr.start); packet.emit(hdr.numbers); } }
V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
