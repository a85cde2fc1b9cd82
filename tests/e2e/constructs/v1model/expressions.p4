#include "head.p4"
header data_t { bit<4> small; bit<64> a; bit<60> b; int<8> x; int<8> y; }
struct headers { start_t start; data_t d; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.d); transition accept; } }
CONTROL(In) {
    apply {
        std.egress_spec = 1;
        meta.egress_spec = 2;
        if (hdr.start.which == 1) { hdr.d.a = hdr.d.a + (bit<64>)hdr.d.b; }
        if (hdr.start.which == 2) { hdr.d.a = hdr.d.small ++ hdr.d.b; hdr.d.b[11:4] = hdr.d.a[63:56]; }
        if (hdr.start.which == 3) { hdr.d.x = hdr.d.x |+| hdr.d.y; hdr.d.small = hdr.d.small |-| 9; }
        if (hdr.start.which == 4) { hdr.d.a = (bit<64>)(int<64>)(hdr.d.x >> 1); hdr.d.small = hdr.d.x < hdr.d.y ? 4w1 : 4w0; }
        if (hdr.start.which == 5) { hdr.d.a = hdr.d.a << hdr.d.b[7:0]; hdr.d.b = ~hdr.d.b; }
    }
}
#include "tail.p4"
