#include "head.p4"
struct headers { start_t start; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) {
    meter(1, MeterType.packets) colours;
    apply { std.egress_spec = 1; colours.execute_meter(0, hdr.start.which); }
}
#include "tail.p4"
