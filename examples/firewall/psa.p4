// A stateless filter between two ports. ARP passes; TCP and UDP pass by address and port; the rest is
// dropped, and so are IP options and fragments, behind which a port could hide.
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

// How both TCP and UDP begin.
header l4_t {
    bit<16> srcPort;
    bit<16> dstPort;
}

struct empty_t {}
struct metadata_t {}
struct headers_t {
    ethernet_t ethernet;
    ipv4_t ipv4;
    l4_t l4;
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

control In(inout headers_t hdr, inout metadata_t meta,
           in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
    action deny() { ingress_drop(ostd); }
    action allow() { send_to_port(ostd, (PortId_t)((PortIdUint_t)istd.ingress_port ^ 1)); }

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

control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                       inout headers_t hdr, in metadata_t meta, in psa_ingress_output_metadata_t istd) {
    apply {
        packet.emit(hdr.ethernet);
        packet.emit(hdr.ipv4);
        packet.emit(hdr.l4);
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
