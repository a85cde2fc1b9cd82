#include "head.p4"
header tag_t { bit<8> value; }
struct headers { start_t start; tag_t[2] tags; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.tags.next); packet.extract(hdr.tags.next); transition accept; } }
CONTROL(In) { apply { std.egress_spec = 1; hdr.tags.pop_front(1); } }
#include "tail.p4"
