#include "head.p4"
struct headers { start_t start; }
PARSER { state start { packet.extract(hdr.start); transition accept; } }
CONTROL(In) { apply { std.egress_spec = 1; hdr.start.which = hdr.start.which + 1; } }
#define OWN_EGRESS
CONTROL(Out) { apply { if (hdr.start.which < 3) { recirculate_preserving_field_list(0); } } }
#include "tail.p4"
