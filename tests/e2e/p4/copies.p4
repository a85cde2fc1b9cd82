// A table with every kind of match decides how a frame is copied.
// Each copy's source address tells how it came about: 02:00:00, its instance_type, its egress_rid.
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<48> dstAddr; bit<48> srcAddr; bit<16> etherType; }
header probe_t { bit<8> exactly; bit<128> prefix; bit<12> masked; bit<12> ranged; bit<8> maybe; }
struct headers { ethernet_t ethernet; probe_t probe; }
struct metadata {}

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start {
        packet.extract(hdr.ethernet);
        packet.extract(hdr.probe);
        transition accept;
    }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    action forward(bit<9> port) { std.egress_spec = port; }
    action multicast(bit<16> group) { std.mcast_grp = group; }
    action mirror(bit<32> session) { clone(CloneType.I2E, session); }
    action urgent() { std.priority = 7; }

    table rules {
        key = {
            hdr.probe.isValid(): exact;
            hdr.probe.exactly[5:2]: exact @name("nibble");
            hdr.probe.prefix: lpm;
            hdr.probe.masked: ternary;
            hdr.probe.ranged: range;
            hdr.probe.maybe: optional;
        }
        actions = { forward; multicast; mirror; urgent; }
        size = 8;
    }

    apply {
        std.egress_spec = std.ingress_port ^ 1;
        rules.apply();
    }
}

control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    apply {
        hdr.ethernet.srcAddr = 24w0x020000 ++ (bit<8>)std.instance_type ++ std.egress_rid;
        if (hdr.ethernet.etherType == 0x10) {
            log_msg("the program saw {}", {hdr.probe.exactly});
        }
    }
}

control Nothing(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
