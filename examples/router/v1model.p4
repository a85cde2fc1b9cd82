// Routes IPv4 by longest prefix: rewrites the addresses, counts the TTL down and mends the checksum.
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

struct metadata {}
struct headers {
    ethernet_t ethernet;
    ipv4_t ipv4;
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
        transition accept;
    }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
    action discard() { mark_to_drop(standard_metadata); }
    action forward(bit<48> nextHop, bit<16> port) {
        hdr.ethernet.srcAddr = hdr.ethernet.dstAddr;
        hdr.ethernet.dstAddr = nextHop;
        standard_metadata.egress_spec = (bit<9>)port;
    }

    table routes {
        key = { hdr.ipv4.dstAddr: lpm; }
        actions = { forward; discard; }
        default_action = discard();
        size = 4096;
    }

    apply {
        if (!hdr.ipv4.isValid()) {
            discard();
        } else if (hdr.ipv4.ttl <= 1) {
            discard();
        } else {
            routes.apply();
            hdr.ipv4.ttl = hdr.ipv4.ttl - 1;
        }
    }
}

control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) { apply {} }

control Sum(inout headers hdr, inout metadata meta) {
    apply {
        update_checksum(
            hdr.ipv4.isValid(),
            { hdr.ipv4.versionIhl, hdr.ipv4.diffserv, hdr.ipv4.totalLen, hdr.ipv4.identification,
              hdr.ipv4.flagsFragOffset, hdr.ipv4.ttl, hdr.ipv4.protocol, hdr.ipv4.srcAddr,
              hdr.ipv4.dstAddr },
            hdr.ipv4.hdrChecksum, HashAlgorithm.csum16);
    }
}

control Deparse(packet_out packet, in headers hdr) {
    apply {
        packet.emit(hdr.ethernet);
        packet.emit(hdr.ipv4);
    }
}

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
