// Keys and cases of which p4c-bm2-ss or simple_switch by themselves make something else.
#include "head.p4"
header data_t { bit<4> high; bit<12> odd; bit<128> long; int<8> signed; }
header found_t { bit<8> selected; bit<8> odd; bit<8> added; bit<8> any; bit<8> long; }
struct headers { start_t start; data_t d; found_t found; }
PARSER {
    state start {
        packet.extract(hdr.start);
        packet.extract(hdr.d);
        packet.extract(hdr.found);
        transition select(hdr.d.high) { (_): whole; 1: wrong; }
    }
    state whole { transition select(hdr.d.high) { 0 .. 15: negative; 1: wrong; } }
    state negative { transition select(hdr.d.high, hdr.d.signed) { (1, -2): right; default: span; } }
    state span { transition select(hdr.d.high, hdr.d.signed) { (2, -9 .. 1): right; default: accept; } }
    state right { hdr.found.selected = 1; transition accept; }
    state wrong { hdr.found.selected = 0xff; transition accept; }
}
CONTROL(In) {
    action set(inout bit<8> field, bit<8> value) { field = value; }
    table odd {
        key = { hdr.d.odd: lpm; }
        actions = { set(hdr.found.odd); }
        const entries = { 0x800 &&& 0x800: set(hdr.found.odd, 1); 0xabc: set(hdr.found.odd, 2); }
    }
    action add(bit<8> value) { hdr.found.added = value; }
    table added { key = { hdr.d.odd: lpm; } actions = { add; } }
    table any {
        key = { hdr.d.long[47:0]: range @name("low"); }
        actions = { set(hdr.found.any); }
        const entries = { 0 .. 0xffff: set(hdr.found.any, 1); _: set(hdr.found.any, 2); }
    }
    table long {
        key = { hdr.d.long: lpm; }
        actions = { set(hdr.found.long); }
        const entries = { 128w0x2001 << 112 &&& 128w0xffff << 112: set(hdr.found.long, 1); }
    }
    apply {
        std.egress_spec = 1;
        odd.apply();
        added.apply();
        any.apply();
        long.apply();
    }
}
#include "tail.p4"
