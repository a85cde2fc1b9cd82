// Sends every frame out of the other port, with its number as the source address: 02:00:00:00:00:01, and so on.
// It also notes the latest numbers, and counts each port's frames. A controller may bar destinations.
#include <core.p4>
#include <psa.p4>

header ethernet_t {
    bit<48> dstAddr;
    bit<48> srcAddr;
    bit<16> etherType;
}

struct empty_t {}
struct metadata_t {}
struct headers_t { ethernet_t ethernet; }

parser IngressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                    in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
    state start {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control In(inout headers_t hdr, inout metadata_t meta,
           in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
    Register<bit<32>, bit<32>>(1) last;
    Register<bit<32>, bit<32>>(65536) latest;
    Counter<bit<64>, bit<32>>(16, PSA_CounterType_t.PACKETS) frames;

    action deny() { ingress_drop(ostd); }
    table barred {
        key = { hdr.ethernet.dstAddr: exact; }
        actions = { deny; NoAction; }
        default_action = NoAction();
        size = 1024;
    }

    apply {
        // In this order, as p4c-dpdk may read a register again wherever the value is used.
        last.write(0, last.read(0) + 1);
        bit<32> number = last.read(0);
        latest.write(number & 0xffff, number);
        frames.count((PortIdUint_t)istd.ingress_port);
        hdr.ethernet.srcAddr = 0x020000000000 | (bit<48>)number;
        send_to_port(ostd, (PortId_t)((PortIdUint_t)istd.ingress_port ^ 1));
        barred.apply();
    }
}

control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                       inout headers_t hdr, in metadata_t meta, in psa_ingress_output_metadata_t istd) {
    apply { packet.emit(hdr.ethernet); }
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
