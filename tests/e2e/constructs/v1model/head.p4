// What these programs share. Each declares `headers` after this, and Parse and In before tail.p4.
#include <core.p4>
#include <v1model.p4>

header start_t { bit<96> addresses; bit<16> which; }
#define PARSER parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std)
#define CONTROL(name) control name(inout headers hdr, inout metadata meta, inout standard_metadata_t std)
struct metadata { bit<9> egress_spec; bit<12> narrow; @field_list(1) bit<16> next; bit<48> wide; }
