// Forwards between the addresses that controller.py has learnt, and asks it about every other frame.
#include <core.p4>
#include <psa.p4>

const PortIdUint_t CPU_PORT = 255;
const bit<16> UNKNOWN = 0xFFFF;

header ethernet_t {
    bit<48> dstAddr;
    bit<48> srcAddr;
    bit<16> etherType;
}

@controller_header("packet_in")
header packet_in_t { bit<16> came_in; }

// No frame is addressed to zeros, so they tell this header from Ethernet. p4c-dpdk's .spec gives a parser no port.
@controller_header("packet_out")
header packet_out_t {
    bit<48> zeros;
    bit<16> go_out;
}

struct empty_t {}
struct metadata_t {
    bit<16> source_port;
    bit<16> destination_port;
}
struct headers_t {
    packet_in_t packet_in;
    packet_out_t packet_out;
    ethernet_t ethernet;
}

parser IngressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
    state start {
        transition select(packet.lookahead<bit<48>>()) {
            0: from_controller;
            default: ethernet;
        }
    }
    state from_controller {
        packet.extract(hdr.packet_out);
        transition ethernet;
    }
    state ethernet {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control In(inout headers_t hdr, inout metadata_t meta,
           in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
    Counter<bit<64>, bit<16>>(16, PSA_CounterType_t.PACKETS) asked;

    action comes_from(bit<16> port) { meta.source_port = port; }
    action goes_to(bit<16> port) { meta.destination_port = port; }

    table sources {
        key = { hdr.ethernet.srcAddr: exact; }
        actions = { comes_from; }
        default_action = comes_from(UNKNOWN);
        size = 4096;
    }
    table destinations {
        key = { hdr.ethernet.dstAddr: exact; }
        actions = { goes_to; }
        default_action = goes_to(UNKNOWN);
        size = 4096;
    }

    apply {
        bit<16> port = (bit<16>)(PortIdUint_t)istd.ingress_port;
        if (hdr.packet_out.isValid()) {
            if ((PortIdUint_t)istd.ingress_port == CPU_PORT) {
                send_to_port(ostd, (PortId_t)(PortIdUint_t)hdr.packet_out.go_out);
            } else {
                ingress_drop(ostd);
            }
        } else {
            sources.apply();
            destinations.apply();
            if (meta.source_port != port || meta.destination_port == UNKNOWN) {
                asked.count(port);
                hdr.packet_in.setValid();
                hdr.packet_in.came_in = port;
                send_to_port(ostd, (PortId_t)CPU_PORT);
            } else if (meta.destination_port == port) {
                ingress_drop(ostd);
            } else {
                send_to_port(ostd, (PortId_t)(PortIdUint_t)meta.destination_port);
            }
        }
    }
}

control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                       inout headers_t hdr, in metadata_t meta, in psa_ingress_output_metadata_t istd) {
    apply {
        packet.emit(hdr.packet_in);
        packet.emit(hdr.ethernet);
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
