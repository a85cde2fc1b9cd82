# Sends every frame out of the other port, with the source address 02:00:00:c0:ff:ee.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: stamp
spec:
  compilerCommand: p4c-bm2-ss
  source:
    inline: | # bmv2.p4, by `make examples`
      // Sends every frame out of the other port, with a fixed source address.
      #include <core.p4>
      #include <v1model.p4>

      header ethernet_t {
          bit<48> dstAddr;
          bit<48> srcAddr;
          bit<16> etherType;
      }

      struct metadata {}
      struct headers { ethernet_t ethernet; }

      parser Parse(packet_in packet, out headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
          state start {
              packet.extract(hdr.ethernet);
              transition accept;
          }
      }

      control Verify(inout headers hdr, inout metadata meta) { apply {} }

      control In(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) {
          apply {
              hdr.ethernet.srcAddr = 0x020000C0FFEE;
              standard_metadata.egress_spec = standard_metadata.ingress_port ^ 1;
          }
      }

      control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) { apply {} }
      control Sum(inout headers hdr, inout metadata meta) { apply {} }
      control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr.ethernet); } }

      V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
