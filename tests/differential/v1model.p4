#include <core.p4>
#include <v1model.p4>

#define PARSER_PARAMETERS packet_in packet, out headers_t hdr, inout meta_t meta, inout standard_metadata_t std
#define CONTROL_PARAMETERS inout headers_t hdr, inout meta_t meta, inout standard_metadata_t std
#define SEND(port) std.egress_spec = (bit<9>)(port)
#define REGISTER(type, name) register<type>(4) name;
#define READ(name, result, index) name.read(result, index)
#define DECLARE_CRC16(name)
#define DECLARE_CRC32(name)
#define DECLARE_INTERNET(name)
#define CRC16(name, result, base, max, ...) hash(result, HashAlgorithm.crc16, base, { __VA_ARGS__ }, max)
#define CRC32(name, result, base, max, ...) hash(result, HashAlgorithm.crc32, base, { __VA_ARGS__ }, max)
#define INTERNET(name, result, ...) hash(result, HashAlgorithm.csum16, 32w0, { __VA_ARGS__ }, 32w0x10000)

$common
control Out(CONTROL_PARAMETERS) { apply {} }
control Nothing(inout headers_t hdr, inout meta_t meta) { apply {} }
control Deparse(packet_out packet, in headers_t hdr) { apply { packet.emit(hdr); } }
V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
