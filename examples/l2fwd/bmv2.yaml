apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: l2fwd
spec:
  compilerCommand: p4c-bm2-ss
  tableEntries:
  - {table: dmac, match: {dstAddr: "02:00:00:00:00:01"}, action: forward, params: {port: 0}}
  - {table: dmac, match: {dstAddr: "02:00:00:00:00:02"}, action: forward, params: {port: 1}}
  source:
    inline: | # v1model.p4, by `make examples`
      // Forwards by destination address, and drops frames for any other.
      #include <core.p4>
      #include <v1model.p4>

      header ethernet_t {
          bit<48> dstAddr;
          bit<48> srcAddr;
          bit<16> etherType;
      }

      struct metadata {}
      struct headers {
          ethernet_t ethernet;
      }

      parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
          state start {
              packet.extract(hdr.ethernet);
              transition accept;
          }
      }

      control Verify(inout headers hdr, inout metadata meta) { apply {} }

      control In(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
          action discard() { mark_to_drop(standard_metadata); }
          action forward(bit<16> port) { standard_metadata.egress_spec = (bit<9>)port; }

          table dmac {
              key = { hdr.ethernet.dstAddr: exact; }
              actions = { forward; discard; }
              default_action = discard();
              size = 4096;
          }

          apply { dmac.apply(); }
      }

      control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) { apply {} }
      control Sum(inout headers hdr, inout metadata meta) { apply {} }

      control Deparse(packet_out packet, in headers hdr) {
          apply {
              packet.emit(hdr.ethernet);
          }
      }

      V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
