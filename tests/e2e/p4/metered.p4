// Writes the colour of a meter, or of a table's direct meter, into the EtherType.
#include <core.p4>
#include <v1model.p4>

header ethernet_t { bit<96> addresses; bit<16> kind; }
struct headers { ethernet_t ethernet; }
struct metadata { bit<2> colour; }

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start { packet.extract(hdr.ethernet); transition accept; }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    meter(4, MeterType.bytes) by_type;
    direct_meter<bit<2>>(MeterType.bytes) by_entry;
    action limit() { by_entry.read(meta.colour); }
    table limits {
        key = { hdr.ethernet.kind: exact; }
        actions = { limit; }
        meters = by_entry;
    }
    apply {
        by_type.execute_meter((bit<32>)hdr.ethernet.kind[1:0], meta.colour);
        limits.apply();
        hdr.ethernet.kind = 0x8800 + (bit<16>)meta.colour;
        std.egress_spec = 1;
    }
}

control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Nothing(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr); } }

V1Switch(Parse(), Nothing(), In(), Out(), Nothing(), Deparse()) main;
