// A stateful firewall. Port 0 is inside: from there, a TCP connection may be opened to the servers that a controller
// lists. After its SYN, its frames pass both ways. ARP passes too, and nothing else.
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

const bit<8> SYN = 2;

header tcp_t {
    bit<16> srcPort;
    bit<16> dstPort;
    bit<32> seqNo;
    bit<32> ackNo;
    bit<8>  dataOffset;
    bit<8>  flags;
}

struct empty_t {}
struct metadata_t {}
struct headers_t {
    ethernet_t ethernet;
    ipv4_t ipv4;
    tcp_t tcp;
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
            6: tcp;
            default: accept;
        }
    }
    state tcp {
        packet.extract(hdr.tcp);
        transition accept;
    }
}

control In(inout headers_t hdr, inout metadata_t meta,
           in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
    // A connection's cell is that of its inside port, and holds its server. A later one may take the cell over.
    Register<bit<32>, bit<16>>(65536) server_of;

    action allow() { send_to_port(ostd, (PortId_t)((PortIdUint_t)istd.ingress_port ^ 1)); }
    action deny() { ingress_drop(ostd); }

    table servers {
        key = { hdr.ipv4.dstAddr: exact; }
        actions = { allow; deny; }
        default_action = deny();
        size = 1024;
    }

    apply {
        deny();
        if (hdr.ethernet.etherType == 0x0806) {
            allow();
        } else if (hdr.tcp.isValid()) {
            if ((PortIdUint_t)istd.ingress_port == 1) {
                if (server_of.read(hdr.tcp.dstPort) == hdr.ipv4.srcAddr) {
                    allow();
                }
            } else {
                servers.apply();
                if (!ostd.drop && hdr.tcp.flags == SYN) {
                    server_of.write(hdr.tcp.srcPort, hdr.ipv4.dstAddr);
                }
            }
        }
    }
}

control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                       inout headers_t hdr, in metadata_t meta, in psa_ingress_output_metadata_t istd) {
    apply {
        packet.emit(hdr.ethernet);
        packet.emit(hdr.ipv4);
        packet.emit(hdr.tcp);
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
