#include <core.p4>
#include <bmv2/psa.p4>

header start_t { bit<96> addresses; bit<16> which; }
header seen_t { bit<8> sum; bit<8> instance; bit<8> bridged; }
struct headers { start_t start; seen_t seen; }
struct metadata { bit<8> value; }
struct nothing {}

parser InParse(packet_in packet, out headers hdr, inout metadata meta, in psa_ingress_parser_input_metadata_t std,
               in nothing resubmitted, in nothing recirculated) {
    state start { packet.extract(hdr.start); packet.extract(hdr.seen); transition accept; }
}
control In(inout headers hdr, inout metadata meta, in psa_ingress_input_metadata_t std,
           inout psa_ingress_output_metadata_t result) {
    Register<bit<8>, bit<8>>(1) total;
    apply {
        hdr.seen.sum = total.read(0) |+| hdr.seen.sum;
        total.write(0, hdr.seen.sum);
        meta.value = 0xb;
        if (hdr.start.which == 1 || std.packet_path == PSA_PacketPath_t.RECIRCULATE) {
            send_to_port(result, (PortId_t)1);
        } else if (hdr.start.which == 2) {
            multicast(result, (MulticastGroup_t)1);
        } else if (hdr.start.which == 3) {
            send_to_port(result, PSA_PORT_RECIRCULATE);
        }
    }
}
control InDeparse(packet_out packet, out nothing cloned, out nothing resubmitted, out metadata bridged,
                  inout headers hdr, in metadata meta, in psa_ingress_output_metadata_t std) {
    apply { bridged = meta; packet.emit(hdr); }
}
parser OutParse(packet_in packet, out headers hdr, inout metadata meta, in psa_egress_parser_input_metadata_t std,
                in metadata bridged, in nothing cloned_in, in nothing cloned_out) {
    state start { meta = bridged; packet.extract(hdr.start); packet.extract(hdr.seen); transition accept; }
}
control Out(inout headers hdr, inout metadata meta, in psa_egress_input_metadata_t std,
            inout psa_egress_output_metadata_t result) {
    apply {
        hdr.seen.instance = (bit<8>)(EgressInstanceUint_t)std.instance;
        hdr.seen.bridged = meta.value;
        result.drop = std.egress_port == (PortId_t)3;
    }
}
control OutDeparse(packet_out packet, out nothing cloned, out nothing recirculated, inout headers hdr, in metadata meta,
                   in psa_egress_output_metadata_t std, in psa_egress_deparser_input_metadata_t port) {
    apply { packet.emit(hdr); }
}

IngressPipeline(InParse(), In(), InDeparse()) ingress;
EgressPipeline(OutParse(), Out(), OutDeparse()) egress;
PSA_Switch(ingress, PacketReplicationEngine(), egress, BufferingQueueingEngine()) main;
