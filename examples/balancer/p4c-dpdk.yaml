# Clients are behind port 0. The service 10.0.0.100 has one server behind each of ports 1 and 2.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: balancer
spec:
  compilerCommand: p4c-dpdk
  portCount: 3
  tableEntries:
  - {table: services, match: {dstAddr: 10.0.0.100}, action: spread, params: {first: 0, count: 2}}
  - {table: servers, match: {server: 0}, action: to_server, params: {address: 10.0.1.1, nextHop: "02:00:00:00:01:01", port: 1}}
  - {table: servers, match: {server: 1}, action: to_server, params: {address: 10.0.2.1, nextHop: "02:00:00:00:02:01", port: 2}}
  - {table: answers, match: {srcAddr: 10.0.1.1}, action: to_client, params: {service: 10.0.0.100, nextHop: "02:00:00:00:00:01", port: 0}}
  - {table: answers, match: {srcAddr: 10.0.2.1}, action: to_client, params: {service: 10.0.0.100, nextHop: "02:00:00:00:00:01", port: 0}}
  source:
    inline: | # balancer.p4, by `make examples`
      // Spreads the TCP and UDP flows for a service's address over its servers, and gives their answers that address back.
      #include <core.p4>
      #include <psa.p4>

      header ethernet_t {
          bit<48> dstAddr;
          bit<48> srcAddr;
          bit<16> etherType;
      }

      header ipv4_t {
          bit<4>  version;
          bit<4>  ihl;
          bit<8>  diffserv;
          bit<16> totalLen;
          bit<16> identification;
          bit<3>  flags;
          bit<13> fragOffset;
          bit<8>  ttl;
          bit<8>  protocol;
          bit<16> hdrChecksum;
          bit<32> srcAddr;
          bit<32> dstAddr;
      }

      header ports_t { bit<16> src; bit<16> dst; }
      header tcp_t { bit<96> rest; bit<16> checksum; }
      header udp_t { bit<16> length; bit<16> checksum; }

      struct empty_t {}
      struct headers_t {
          ethernet_t ethernet;
          ipv4_t ipv4;
          ports_t ports;
          tcp_t tcp;
          udp_t udp;
      }

      parser IngressParse(packet_in packet, out headers_t hdr, inout empty_t meta,
                          in psa_ingress_parser_input_metadata_t istd, in empty_t resubmit, in empty_t recirculate) {
          state start {
              packet.extract(hdr.ethernet);
              transition select(hdr.ethernet.etherType) {
                  0x0800: ipv4;
                  default: accept;
              }
          }
          state ipv4 {
              packet.extract(hdr.ipv4);
              transition select(hdr.ipv4.ihl, hdr.ipv4.fragOffset, hdr.ipv4.protocol) {
                  (5, 0, 6): tcp;
                  (5, 0, 17): udp;
                  default: accept;
              }
          }
          state tcp {
              packet.extract(hdr.ports);
              packet.extract(hdr.tcp);
              transition accept;
          }
          state udp {
              packet.extract(hdr.ports);
              packet.extract(hdr.udp);
              transition accept;
          }
      }

      control In(inout headers_t hdr, inout empty_t meta,
                 in psa_ingress_input_metadata_t istd, inout psa_ingress_output_metadata_t ostd) {
          Hash<bit<16>>(PSA_HashAlgorithm_t.CRC32) flow;
          InternetChecksum() sum;
          Counter<bit<64>, bit<16>>(256, PSA_CounterType_t.PACKETS_AND_BYTES) served;
          bit<16> server = 0;

          action discard() { ingress_drop(ostd); }
          action send(bit<48> nextHop, PortId_t port) {
              hdr.ethernet.srcAddr = hdr.ethernet.dstAddr;
              hdr.ethernet.dstAddr = nextHop;
              send_to_port(ostd, port);
          }
          action spread(bit<16> first, bit<16> count) {
              server = flow.get_hash(first, { hdr.ipv4.srcAddr, hdr.ipv4.protocol, hdr.ports.src, hdr.ports.dst }, count);
          }
          action to_server(bit<32> address, bit<48> nextHop, PortId_t port) {
              hdr.ipv4.dstAddr = address;
              served.count(server);
              send(nextHop, port);
          }
          action to_client(bit<32> service, bit<48> nextHop, PortId_t port) {
              hdr.ipv4.srcAddr = service;
              send(nextHop, port);
          }

          table services {
              key = { hdr.ipv4.dstAddr: exact; }
              actions = { spread; NoAction; }
              size = 256;
          }
          table servers {
              key = { server: exact @name("server"); }
              actions = { to_server; discard; }
              default_action = discard();
              size = 256;
          }
          table answers {
              key = { hdr.ipv4.srcAddr: exact; }
              actions = { to_client; discard; }
              default_action = discard();
              size = 256;
          }

          apply {
              if (!hdr.tcp.isValid() && !hdr.udp.isValid()) {
                  discard();
                  return;
              }
              bit<64> before = hdr.ipv4.srcAddr ++ hdr.ipv4.dstAddr;
              if (services.apply().hit) {
                  servers.apply();
              } else {
                  answers.apply();
              }

              // Each of the three checksums covers the addresses, so each changes by the same amount.
              sum.clear();
              sum.subtract(before);
              sum.add({ hdr.ipv4.srcAddr, hdr.ipv4.dstAddr });
              bit<16> change = sum.get_state();

              sum.subtract(hdr.ipv4.hdrChecksum);
              hdr.ipv4.hdrChecksum = sum.get();
              sum.set_state(change);
              if (hdr.tcp.isValid()) {
                  sum.subtract(hdr.tcp.checksum);
                  hdr.tcp.checksum = sum.get();
              } else if (hdr.udp.checksum != 0) {  // In UDP, 0 says that there is none.
                  sum.subtract(hdr.udp.checksum);
                  hdr.udp.checksum = sum.get() == 0 ? 16w0xffff : sum.get();
              }
          }
      }

      control IngressDeparse(packet_out packet, out empty_t clone, out empty_t resubmit, out empty_t normal,
                             inout headers_t hdr, in empty_t meta, in psa_ingress_output_metadata_t istd) {
          apply {
              packet.emit(hdr);
          }
      }

      parser EgressParse(packet_in packet, out headers_t hdr, inout empty_t meta,
                         in psa_egress_parser_input_metadata_t istd, in empty_t normal, in empty_t i2e, in empty_t e2e) {
          state start { transition accept; }
      }

      control Out(inout headers_t hdr, inout empty_t meta,
                     in psa_egress_input_metadata_t istd, inout psa_egress_output_metadata_t ostd) {
          apply {}
      }

      control EgressDeparse(packet_out packet, out empty_t clone, out empty_t recirculate, inout headers_t hdr,
                            in empty_t meta, in psa_egress_output_metadata_t istd,
                            in psa_egress_deparser_input_metadata_t edstd) {
          apply {}
      }

      IngressPipeline(IngressParse(), In(), IngressDeparse()) ingress;
      EgressPipeline(EgressParse(), Out(), EgressDeparse()) egress;
      PSA_Switch(ingress, PacketReplicationEngine(), egress, BufferingQueueingEngine()) main;
