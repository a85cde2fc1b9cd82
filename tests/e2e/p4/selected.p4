// Picks a port by way of an action selector, or for EtherType 0x9000 of an action profile.
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<48> dstAddr; bit<48> srcAddr; bit<16> etherType; }
struct headers { ethernet_t ethernet; }
struct metadata {}

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    @max_group_size(8) action_selector(HashAlgorithm.identity, 16, 16) ways;
    action_profile(2) exits;
    direct_counter(CounterType.packets) hits;

    action forward(bit<9> port) { std.egress_spec = port; }

    table spread {
        key = { hdr.ethernet.dstAddr: exact; hdr.ethernet.etherType: selector; }
        actions = { forward; NoAction; }
        implementation = ways;
        counters = hits;
    }
    table plain {
        key = { hdr.ethernet.dstAddr: ternary; }
        actions = { forward; NoAction; }
        implementation = exits;
    }
    apply {
        std.egress_spec = 0;
        if (hdr.ethernet.etherType == 0x9000) plain.apply(); else spread.apply();
    }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }
control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr.ethernet); } }

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
