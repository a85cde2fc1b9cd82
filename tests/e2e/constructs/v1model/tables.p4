#include "head.p4"
header data_t { bit<8> a; bit<16> b; bit<8> fixed; bit<8> added; bit<8> hit; }
struct headers { start_t start; data_t d; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.d); transition accept; } }
CONTROL(In) {
    action fix(bit<8> value) { hdr.d.fixed = value; }
    action note(bit<8> value) { hdr.d.added = value; }
    action drop(inout standard_metadata_t given) { mark_to_drop(given); }
    table fixed {
        key = { hdr.d.a: ternary; hdr.d.b: range; hdr.start.which: optional; }
        actions = { fix; }
        const entries = { (0x10 &&& 0xf0, 5 .. 300, _): fix(1); (_, 200 .. 999, 0): fix(2); }
        default_action = fix(9);
    }
    table added {
        key = { hdr.d.a: exact; hdr.d.b: lpm; }
        actions = { note; NoAction; }
    }
    apply {
        std.egress_spec = 1;
        fixed.apply();
        if (added.apply().hit) { hdr.d.hit = 1; }
        if (hdr.d.a == 0x33) { drop(std); }
    }
}
#include "tail.p4"
