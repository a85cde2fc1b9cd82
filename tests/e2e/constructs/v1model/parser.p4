#include "head.p4"
header one_t { bit<8> value; }
header long_t { bit<64> first; bit<16> second; }
struct headers { start_t start; one_t added; one_t kept; one_t removed; long_t wide; }
PARSER {
    state start {
        packet.extract(hdr.start);
        transition select(hdr.start.which) { 0x0100 &&& 0xff00: both; 2 .. 3: peek; 4: check; }
    }
    state both { packet.extract(hdr.removed); packet.extract(hdr.kept); transition accept; }
    state peek { transition select(packet.lookahead<long_t>().second) { 7: long; default: accept; } }
    state long { packet.extract(hdr.wide); transition accept; }
    state check { verify(false, error.ParserTimeout); transition accept; }
}
CONTROL(In) {
    apply {
        std.egress_spec = 1;
        hdr.added = hdr.removed;
        hdr.removed.setInvalid();
        if (hdr.wide.isValid()) { hdr.wide.second = 8; }
        if (std.parser_error != error.NoError) {
            hdr.added.setValid();
            hdr.added.value = std.parser_error == error.PacketTooShort ? 8w0xe1 : (std.parser_error == error.NoMatch ? 8w0xe2 : 8w0xe3);
        }
    }
}
#include "tail.p4"
