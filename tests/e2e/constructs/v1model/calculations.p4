#include "head.p4"
header data_t { bit<72> text; bit<32> crc32; bit<16> crc16; bit<4> high; bit<12> low; bit<16> sum; bit<8> seen; bit<8> bad; }
struct headers { start_t start; data_t d; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.d); transition accept; } }
CONTROL(In) {
    register<bit<8>>(4) seen;
    apply {
        std.egress_spec = 1;
        hash(hdr.d.crc32, HashAlgorithm.crc32, 32w0, { hdr.d.text }, 64w0x100000000);
        hash(hdr.d.crc16, HashAlgorithm.crc16, 16w0x1000, { hdr.d.text }, 16w0x100);
        seen.read(hdr.d.seen, 3);
        seen.write(3, hdr.d.seen + 1);
        hdr.d.bad = (bit<8>)std.checksum_error;
    }
}
#define OWN_CHECKSUMS
control Verify(inout headers hdr, inout metadata meta) {
    apply { verify_checksum(true, { hdr.d.high, hdr.d.low }, hdr.d.sum, HashAlgorithm.csum16); }
}
control Sum(inout headers hdr, inout metadata meta) {
    apply { update_checksum_with_payload(true, { hdr.d.high, hdr.d.low }, hdr.d.sum, HashAlgorithm.csum16); }
}
#include "tail.p4"
