// The types and declarations that P4Runtime has rules of its own for. EtherType 0x9000 goes to the client.
#include <core.p4>
#include <v1model.p4>

@p4runtime_translation("p4fleet.io/port", 32) type bit<9> port_t;
@controller_header("packet_in") header packet_in_t { port_t came_in; @hidden bit<7> padding; }
@controller_header("packet_out") header packet_out_t { @hidden bit<7> padding; port_t go_out; }
header ethernet_t { bit<48> dstAddr; bit<48> srcAddr; bit<16> etherType; }
header values_t { bit<64> wide; bit<128> wider; int<32> below; }
struct headers { packet_in_t packet_in; packet_out_t packet_out; ethernet_t ethernet; values_t values; }
struct metadata {}
struct seen_t { int<16> kind; bool is_second; }

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start { transition select(std.ingress_port) { 255: from_client; default: frame; } }
    state from_client { packet.extract(hdr.packet_out); transition frame; }
    state frame { packet.extract(hdr.ethernet); packet.extract(hdr.values); transition accept; }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    register<bit<64>>(2) wide;
    register<bit<128>>(2) wider;
    register<int<32>>(2) below;

    action forward(bit<9> port) { std.egress_spec = port; }
    action only_hit() { std.egress_spec = 2; }
    action lower(int<32> to) { hdr.values.below = to; }

    table ranked {
        key = { hdr.ethernet.etherType: ternary; }
        actions = { forward; lower; @tableonly only_hit; @defaultonly NoAction; }
#ifdef INITIAL_ENTRIES
        entries = {
            priority = 20: 0x8801 &&& 0xffff: forward(2);
            priority = 10: 0x8800 &&& 0xfff0: forward(0);
            const priority = 5: 0x8700 &&& 0xffff: forward(2);
        }
#endif
    }
    apply {
        std.egress_spec = 1;
        wide.write(0, hdr.values.wide);
        wider.write(0, hdr.values.wider);
        below.write(0, hdr.values.below);
        wide.read(hdr.values.wide, 1);
        wider.read(hdr.values.wider, 1);
        below.read(hdr.values.below, 1);
        ranked.apply();
#ifdef DIGESTS
        if (hdr.ethernet.etherType == 0x8901) digest<seen_t>(1, {-2, false});
        if (hdr.ethernet.etherType == 0x8902) digest<seen_t>(1, {300, true});
#endif
        if (hdr.packet_out.isValid()) {
            std.egress_spec = (bit<9>) hdr.packet_out.go_out;
        } else if (hdr.ethernet.etherType == 0x9000) {
            std.egress_spec = 255;
            hdr.packet_in.setValid();
            hdr.packet_in.came_in = (port_t) std.ingress_port;
            hdr.packet_in.padding = 0;
        }
    }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }
control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) {
    apply { packet.emit(hdr.packet_in); packet.emit(hdr.ethernet); packet.emit(hdr.values); }
}

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
