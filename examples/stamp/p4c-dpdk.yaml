# Sends every frame out of the other port, with the source address 02:00:00:c0:ff:ee.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: stamp
spec:
  compilerCommand: p4c-dpdk --arch psa
  source:
    inline: | # psa.p4, by `make examples`
      // Sends every frame out of the other port, with a fixed source address.
      #include <core.p4>
      #include <psa.p4>

      header ethernet_t {
          bit<48> dstAddr;
          bit<48> srcAddr;
          bit<16> etherType;
      }

      struct empty_t {}
      struct metadata_t {}
      struct headers_t { ethernet_t ethernet; }

      parser IngressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                          in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
          state start {
              packet.extract(hdr.ethernet);
              transition accept;
          }
      }

      control In(inout headers_t hdr, inout metadata_t meta,
                      in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
          apply {
              hdr.ethernet.srcAddr = 0x020000C0FFEE;
              send_to_port(ostd, (PortId_t)((PortIdUint_t)istd.ingress_port ^ 1));
          }
      }

      control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                             inout headers_t hdr, in metadata_t meta, in psa_ingress_output_metadata_t istd) {
          apply { packet.emit(hdr.ethernet); }
      }

      parser EgressParse(packet_in packet, out headers_t hdr, inout metadata_t meta,
                         in psa_egress_parser_input_metadata_t istd, in empty_t normal, in empty_t i2e, in empty_t e2e) {
          state start { transition accept; }
      }

      control Out(inout headers_t hdr, inout metadata_t meta,
                     in psa_egress_input_metadata_t istd, inout psa_egress_output_metadata_t ostd) {
          apply {}
      }

      control EgressDeparse(packet_out packet, out empty_t clone, out empty_t recirculate, inout headers_t hdr,
                            in metadata_t meta, in psa_egress_output_metadata_t istd,
                            in psa_egress_deparser_input_metadata_t edstd) {
          apply {}
      }

      IngressPipeline(IngressParse(), In(), IngressDeparse()) ingress;
      EgressPipeline(EgressParse(), Out(), EgressDeparse()) egress;
      PSA_Switch(ingress, PacketReplicationEngine(), egress, BufferingQueueingEngine()) main;
