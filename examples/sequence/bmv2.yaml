# Numbers its frames in their source address, and goes on numbering through edits and moves.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: sequence
spec:
  compilerCommand: p4c-bm2-ss
  portCount: 0
  virtualPorts: 2
  source:
    inline: | # v1model.p4, by `make examples`
      // Sends every frame out of the other port, with its number as the source address: 02:00:00:00:00:01, and so on.
      // It also notes the latest numbers, and counts each port's frames. A controller may bar destinations.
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
          register<bit<32>>(1) last;
          register<bit<32>>(65536) latest;
          counter(16, CounterType.packets) frames;
          direct_counter(CounterType.packets) denied;

          action deny() { mark_to_drop(standard_metadata); }
          table barred {
              key = { hdr.ethernet.dstAddr: exact; }
              actions = { deny; NoAction; }
              default_action = NoAction();
              size = 1024;
              counters = denied;
          }

          apply {
              bit<32> number;
              last.read(number, 0);
              number = number + 1;
              last.write(0, number);
              latest.write(number & 0xffff, number);
              frames.count((bit<32>)standard_metadata.ingress_port);
              hdr.ethernet.srcAddr = 0x020000000000 | (bit<48>)number;
              standard_metadata.egress_spec = standard_metadata.ingress_port ^ 1;
              barred.apply();
          }
      }

      control Out(inout headers hdr, inout metadata meta, inout standard_metadata_t standard_metadata) { apply {} }
      control Sum(inout headers hdr, inout metadata meta) { apply {} }
      control Deparse(packet_out packet, in headers hdr) { apply { packet.emit(hdr.ethernet); } }

      V1Switch(Parse(), Verify(), In(), Out(), Sum(), Deparse()) main;
