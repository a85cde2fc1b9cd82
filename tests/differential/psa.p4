#include <core.p4>
#include <psa.p4>

struct none_t {}
#define PARSER_PARAMETERS packet_in packet, out headers_t hdr, inout meta_t meta, in psa_ingress_parser_input_metadata_t istd, in none_t resubmitted, in none_t recirculated
#define CONTROL_PARAMETERS inout headers_t hdr, inout meta_t meta, in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd
#define SEND(port) send_to_port(ostd, (PortId_t)(PortIdUint_t)(port))
#define REGISTER(type, name) Register<type, bit<32>>(4) name;
#define READ(name, result, index) result = name.read(index)
#define DECLARE_CRC16(name) Hash<bit<32>>(PSA_HashAlgorithm_t.CRC16) name;
#define DECLARE_CRC32(name) Hash<bit<32>>(PSA_HashAlgorithm_t.CRC32) name;
#define DECLARE_INTERNET(name) InternetChecksum() name;
#define CRC16(name, result, base, max, ...) result = name.get_hash(base, { __VA_ARGS__ }, max)
#define CRC32(name, result, base, max, ...) result = name.get_hash(base, { __VA_ARGS__ }, max)
#define INTERNET(name, result, ...) name.clear(); name.add({ __VA_ARGS__ }); result = (bit<32>)name.get()

$common
control Deparse(packet_out packet, out none_t a, out none_t b, out none_t c, inout headers_t hdr, in meta_t meta,
                in psa_ingress_output_metadata_t istd) { apply { packet.emit(hdr); } }
parser Reparse(packet_in packet, out none_t hdr, inout none_t meta, in psa_egress_parser_input_metadata_t istd,
               in none_t a, in none_t b, in none_t c) { state start { transition accept; } }
control Out(inout none_t hdr, inout none_t meta, in psa_egress_input_metadata_t istd,
            inout psa_egress_output_metadata_t ostd) { apply {} }
control Emit(packet_out packet, out none_t a, out none_t b, inout none_t hdr, in none_t meta,
             in psa_egress_output_metadata_t istd, in psa_egress_deparser_input_metadata_t edstd) { apply {} }
PSA_Switch(IngressPipeline(Parse(), In(), Deparse()), PacketReplicationEngine(),
           EgressPipeline(Reparse(), Out(), Emit()), BufferingQueueingEngine()) main;
