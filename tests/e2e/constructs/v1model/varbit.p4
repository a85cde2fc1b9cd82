#include "head.p4"
header options_t { varbit<32> bytes; }
struct headers { start_t start; options_t options; }
PARSER { state start { packet.extract(hdr.start); packet.extract(hdr.options, (bit<32>)hdr.start.which); transition accept; } }
CONTROL(In) { apply { std.egress_spec = 1; hdr.options.setInvalid(); } }
#include "tail.p4"
