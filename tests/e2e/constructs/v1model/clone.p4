#include "head.p4"
struct headers { start_t start; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) { apply { std.egress_spec = 1; clone(CloneType.I2E, 5); } }
#include "tail.p4"
