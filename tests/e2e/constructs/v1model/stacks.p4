#include "head.p4"
header tag_t { bit<1> is_last; bit<7> value; }
header short_t { bit<8> value; }
header long_t { bit<16> value; }
header_union either_t { short_t short_; long_t long_; }
struct headers { start_t start; tag_t[3] tags; either_t[2] eithers; }
PARSER {
    state start { packet.extract(hdr.start); transition tag; }
    state tag {
        packet.extract(hdr.tags.next);
        transition select(hdr.tags.last.is_last) { 0: tag; 1: eithers; }
    }
    state eithers {
        packet.extract(hdr.eithers.next.short_);
        packet.extract(hdr.eithers.next.long_);
        transition accept;
    }
}
CONTROL(In) {
    apply {
        std.egress_spec = std.parser_error == error.StackOutOfBounds ? 9w2 : 9w1;
        if (hdr.start.which == 1) { hdr.tags.pop_front(1); }
        if (hdr.start.which == 2) { hdr.tags.push_front(2); hdr.tags[0].setValid(); hdr.tags[0].value = 9; }
        if (hdr.start.which == 3) { hdr.tags[hdr.eithers[0].short_.value].value = 0x77; }
        if (hdr.start.which == 4) { hdr.eithers[0].long_.setValid(); hdr.eithers[0].long_.value = 0x1234; }
        if (hdr.start.which == 5) { hdr.eithers[1].short_ = hdr.eithers[0].short_; }
        if (hdr.start.which == 6) { hdr.eithers[1].long_.setInvalid(); }
        if (hdr.start.which > 3 && !hdr.eithers[1].short_.isValid() && !hdr.eithers[1].long_.isValid()) { std.egress_spec = 3; }
    }
}
#include "tail.p4"
