// What `p4fleet bench write` writes to. It fills in the kind of match and the size.
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<16> vendor; bit<32> host; bit<48> srcAddr; bit<16> etherType; }
struct headers { ethernet_t ethernet; }
struct metadata {}

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    action forward(bit<9> port) { std.egress_spec = port; }
    action discard() { mark_to_drop(std); }
    table hosts {
        key = { hdr.ethernet.host: $match; }
        actions = { forward; discard; }
        default_action = discard();
        size = $size;
    }
    apply { hosts.apply(); }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }
control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr.ethernet); } }

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
