// Routes IPv4 by longest prefix: rewrites the addresses, counts the TTL down and mends the checksum.
#include <core.p4>
#include <psa.p4>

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

struct empty_t {}
struct metadata_t {}
struct headers_t {
    ethernet_t ethernet;
    ipv4_t ipv4;
}

parser IngressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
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

control In(inout headers_t hdr, inout metadata_t meta,
           in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
    action discard() { ingress_drop(ostd); }
    action forward(bit<48> nextHop, bit<16> port) {
        hdr.ethernet.srcAddr = hdr.ethernet.dstAddr;
        hdr.ethernet.dstAddr = nextHop;
        send_to_port(ostd, (PortId_t)(PortIdUint_t)port);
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
            // The TTL is the upper byte of its word, so the checksum rises by 0x100, with end-around carry.
            if (hdr.ipv4.hdrChecksum >= 0xFEFF) {
                hdr.ipv4.hdrChecksum = hdr.ipv4.hdrChecksum - 0xFEFF;
            } else {
                hdr.ipv4.hdrChecksum = hdr.ipv4.hdrChecksum + 0x100;
            }
        }
    }
}

control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                       inout headers_t hdr, in metadata_t meta, in psa_ingress_output_metadata_t istd) {
    apply {
        packet.emit(hdr.ethernet);
        packet.emit(hdr.ipv4);
    }
}

parser EgressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                   in psa_egress_parser_input_metadata_t istd, in empty_t normal, in empty_t i2e, in empty_t e2e) {
    state start { transition accept; }
}

control Out(inout headers_t hdr, inout metadata_t meta,
               in psa_egress_input_metadata_t istd, inout psa_egress_output_metadata_t ostd) {
    apply {}
}

control EgressDeparse(packet_out packet, out empty_t clone, out empty_t recirculate, inout headers_t hdr,
                      in metadata_t meta, in psa_egress_output_metadata_t istd,
                      in psa_egress_deparser_input_metadata_t edstd) {
    apply {}
}

IngressPipeline(IngressParse(), In(), IngressDeparse()) ingress;
EgressPipeline(EgressParse(), Out(), EgressDeparse()) egress;
PSA_Switch(ingress, PacketReplicationEngine(), egress, BufferingQueueingEngine()) main;
