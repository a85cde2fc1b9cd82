// controlled.p4, for the PSA.
#include <core.p4>
#include <psa.p4>

const PortIdUint_t CPU_PORT = 255;

@controller_header("packet_in") header packet_in_t { bit<16> came_in; }
@controller_header("packet_out") header packet_out_t { bit<16> go_out; }
header ethernet_t { bit<48> dstAddr; bit<48> srcAddr; bit<16> etherType; }
struct headers_t { packet_in_t packet_in; packet_out_t packet_out; ethernet_t ethernet; }
struct metadata_t {}
struct empty_t {}

parser IngressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
    state start {
        transition select((PortIdUint_t)istd.ingress_port) {
            CPU_PORT: from_controller;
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
    Counter<bit<64>, bit<32>>(8, PSA_CounterType_t.PACKETS) frames;
    Register<bit<48>, bit<32>>(8) last_mac;

    action forward(bit<16> port) { send_to_port(ostd, (PortId_t)(PortIdUint_t)port); }
    action ask() {
        hdr.packet_in.setValid();
        hdr.packet_in.came_in = (bit<16>)(PortIdUint_t)istd.ingress_port;
        send_to_port(ostd, (PortId_t)CPU_PORT);
    }

    table dmac {
        key = { hdr.ethernet.dstAddr: exact; }
        actions = { forward; ask; }
        default_action = ask();
        size = 16;
    }

    apply {
        if (hdr.packet_out.isValid()) {
            send_to_port(ostd, (PortId_t)(PortIdUint_t)hdr.packet_out.go_out);
            hdr.packet_out.setInvalid();
        } else {
            frames.count((PortIdUint_t)istd.ingress_port);
            last_mac.write((PortIdUint_t)istd.ingress_port, hdr.ethernet.srcAddr);
            dmac.apply();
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
