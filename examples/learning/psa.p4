// Forwards between the addresses that controller.py has learnt, and asks it about every other frame.
#include <core.p4>
#include <psa.p4>

const PortIdUint_t CPU_PORT = 255;
const bit<16> TAGGED = 0x88B6;
const bit<16> UNKNOWN = 0xFFFF;

header ethernet_t {
    bit<48> dstAddr;
    bit<48> srcAddr;
    bit<16> etherType;
}

// A tag, placed as a VLAN's is. To the controller it has the port that the frame came in by;
// from the controller, the port to leave by.
header tag_t {
    bit<16> port;
    bit<16> etherType;
}

struct empty_t {}
struct metadata_t {
    bit<16> source_port;
    bit<16> destination_port;
}
struct headers_t {
    ethernet_t ethernet;
    tag_t tag;
}

parser IngressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
    state start {
        packet.extract(hdr.ethernet);
        transition select(hdr.ethernet.etherType) {
            TAGGED: tag;
            default: accept;
        }
    }
    state tag {
        packet.extract(hdr.tag);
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
        if (hdr.tag.isValid()) {
            if ((PortIdUint_t)istd.ingress_port == CPU_PORT) {
                send_to_port(ostd, (PortId_t)(PortIdUint_t)hdr.tag.port);
                hdr.ethernet.etherType = hdr.tag.etherType;
                hdr.tag.setInvalid();
            } else {
                ingress_drop(ostd);
            }
        } else {
            sources.apply();
            destinations.apply();
            if (meta.source_port != port || meta.destination_port == UNKNOWN) {
                asked.count(port);
                hdr.tag.setValid();
                hdr.tag.port = port;
                hdr.tag.etherType = hdr.ethernet.etherType;
                hdr.ethernet.etherType = TAGGED;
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
        packet.emit(hdr.ethernet);
        packet.emit(hdr.tag);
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
