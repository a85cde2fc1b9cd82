// Forwards by a table, and sends every other frame to the controller. Each frame is counted by its port.
#include <core.p4>
#include <v1model.p4>

const bit<9> CPU_PORT = 255;

@controller_header("packet_in") header packet_in_t { bit<16> came_in; }
@controller_header("packet_out") header packet_out_t { bit<16> go_out; }
header ethernet_t { bit<48> dstAddr; bit<48> srcAddr; bit<16> etherType; }
struct headers { packet_in_t packet_in; packet_out_t packet_out; ethernet_t ethernet; }
struct metadata {}
struct seen_t { bit<48> address; bit<9> port; }

parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t std) {
    state start {
        transition select(std.ingress_port) {
            CPU_PORT: from_controller;
            default: ethernet;
        }
    }
    state from_controller {
        packet.extract(hdr.packet_out);
        transition ethernet;
    }
    state ethernet {
        packet.extract(hdr.ethernet);
        transition accept;
    }
}

control In(inout headers hdr, inout metadata meta, inout standard_metadata_t std) {
    counter(8, CounterType.packets_and_bytes) frames;
    register<bit<48>>(8) last_mac;

    action forward(bit<9> port) { std.egress_spec = port; }
    action ask() {
        hdr.packet_in.setValid();
        hdr.packet_in.came_in = (bit<16>)std.ingress_port;
        std.egress_spec = CPU_PORT;
    }
#ifdef ALL
    direct_counter(CounterType.packets_and_bytes) hits;
    direct_meter<bit<2>>(MeterType.packets) limit;
    meter(4, MeterType.bytes) rates;
    bit<2> colour;
    action flood(bit<16> group) {
        limit.read(colour);
        std.mcast_grp = group;
    }
    table rules {
        key = { hdr.ethernet.etherType: ternary; hdr.ethernet.srcAddr: range; std.ingress_port: optional; }
        actions = { flood; @defaultonly NoAction; }
        counters = hits;
        meters = limit;
        support_timeout = true;
    }
#endif

    table dmac {
        key = { hdr.ethernet.dstAddr: exact; }
        actions = { forward; ask; }
        default_action = ask();
        size = 16;
    }

    apply {
        if (hdr.packet_out.isValid()) {
            std.egress_spec = (bit<9>)hdr.packet_out.go_out;
            hdr.packet_out.setInvalid();
        } else {
            frames.count((bit<32>)std.ingress_port);
            last_mac.write((bit<32>)std.ingress_port, hdr.ethernet.srcAddr);
            dmac.apply();
#ifdef ALL
            rates.execute_meter(0, colour);
            digest<seen_t>(1, {hdr.ethernet.srcAddr, std.ingress_port});
            rules.apply();
#endif
        }
    }
}

control Verify(inout headers hdr, inout metadata meta) { apply {} }
control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t std) { apply {} }
control Sum(inout headers hdr, inout metadata meta) { apply {} }
control Deparse(packet_out packet, in headers hdr) {
    apply {
        packet.emit(hdr.packet_in);
        packet.emit(hdr.ethernet);
    }
}

V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
