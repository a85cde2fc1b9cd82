// A stateless filter between two ports. ARP passes; TCP and UDP pass by address and port; the rest is
// dropped, and so are IP options and fragments, behind which a port could hide.
#include <core.p4>
#include <v1model.p4>

header ethernet_t {
    bit<48> dstAddr;
    bit<48> srcAddr;
    bit<16> etherType;
}

header ipv4_t {
    bit<8>  versionIhl;
    bit<8>  diffserv;
    bit<16> totalLen;
    bit<16> identification;
    bit<16> flagsFragOffset;
    bit<8>  ttl;
    bit<8>  protocol;
    bit<16> hdrChecksum;
    bit<32> srcAddr;
    bit<32> dstAddr;
}

// How both TCP and UDP begin.
header l4_t {
    bit<16> srcPort;
    bit<16> dstPort;
}

struct metadata {}
struct headers {
    ethernet_t ethernet;
    ipv4_t ipv4;
    l4_t l4;
}

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.etherType) {
            0x0800: ipv4;
            default: accept;
        }
    }
    state ipv4 {
        packet.extract(hdr.ipv4);
        transition select(hdr.ipv4.protocol) {
            6: l4;
            17: l4;
            default: accept;
        }
    }
    state l4 {
        packet.extract(hdr.l4);
        transition accept;
    }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
    action deny() { mark_to_drop(standard_metadata); }
    action allow() { standard_metadata.egress_spec = standard_metadata.ingress_port ^ 1; }

    table rules {
        key = {
            hdr.ipv4.dstAddr: exact;
            hdr.l4.dstPort: exact;
            hdr.ipv4.protocol: exact;
        }
        actions = { allow; deny; }
        default_action = deny();
        size = 4096;
    }

    apply {
        if (hdr.ethernet.etherType == 0x0806) {
            allow();
        } else if (!hdr.l4.isValid()) {
            deny();
        } else if (hdr.ipv4.versionIhl != 0x45) {
            deny();
        } else if (hdr.ipv4.flagsFragOffset == 0 || hdr.ipv4.flagsFragOffset == 0x4000) {
            rules.apply();
        } else {
            deny();
        }
    }
}

control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }

control Deparse(packet_out packet, in headers hdr) {
    apply {
        packet.emit(hdr.ethernet);
        packet.emit(hdr.ipv4);
        packet.emit(hdr.l4);
    }
}

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
