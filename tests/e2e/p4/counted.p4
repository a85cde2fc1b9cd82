// Routes by the source address's prefix, and then lets a rule flood the frame instead. Both tables count their hits.
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<48> dstAddr; bit<16> vendor; bit<32> host; bit<16> etherType; }
struct headers { ethernet_t ethernet; }
struct metadata {}

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    direct_counter(CounterType.packets_and_bytes) routed;
    direct_counter(CounterType.packets) ruled;
    register<bit<16>>(2) types;

    action forward(bit<9> port) { std.egress_spec = port; }
    action discard() { mark_to_drop(std); }
    action flood(bit<16> group) { std.mcast_grp = group; }

    table routes {
        key = { hdr.ethernet.host: lpm; }
        actions = { forward; discard; }
        default_action = discard();
        counters = routed;
    }
    table rules {
        key = { hdr.ethernet.etherType: range; }
        actions = { flood; NoAction; }
        counters = ruled;
    }

    apply {
        routes.apply();
        rules.apply();
        types.write(0, hdr.ethernet.etherType);
        types.read(hdr.ethernet.vendor, 1);
    }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }
control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr.ethernet); } }

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
