#include "head.p4"
struct headers { start_t start; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) { apply { std.egress_spec = std.ingress_global_timestamp > 0 ? 9w1 : 9w2; } }
#include "tail.p4"
