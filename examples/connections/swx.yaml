# A stateful firewall, whose connections outlast edits and moves. A controller fills its table `servers`.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: connections
spec:
  compilerCommand: p4fleet-swxc
  portCount: 0
  virtualPorts: 2
  source:
    inline: | # psa.spec, by `make examples`
      struct ethernet_t {
      	bit<48> dstAddr
      	bit<48> srcAddr
      	bit<16> etherType
      }

      struct ipv4_t {
      	bit<8> versionIhl
      	bit<8> diffserv
      	bit<16> totalLen
      	bit<16> identification
      	bit<16> flagsFragOffset
      	bit<8> ttl
      	bit<8> protocol
      	bit<16> hdrChecksum
      	bit<32> srcAddr
      	bit<32> dstAddr
      }

      struct tcp_t {
      	bit<16> srcPort
      	bit<16> dstPort
      	bit<32> seqNo
      	bit<32> ackNo
      	bit<8> dataOffset
      	bit<8> flags
      }

      struct psa_ingress_output_metadata_t {
      	bit<8> class_of_service
      	bit<8> clone
      	bit<16> clone_session_id
      	bit<8> drop
      	bit<8> resubmit
      	bit<32> multicast_group
      	bit<32> egress_port
      }

      struct psa_egress_output_metadata_t {
      	bit<8> clone
      	bit<16> clone_session_id
      	bit<8> drop
      }

      struct psa_egress_deparser_input_metadata_t {
      	bit<32> egress_port
      }

      struct metadata_t {
      	bit<32> psa_ingress_input_metadata_ingress_port
      	bit<8> psa_ingress_output_metadata_drop
      	bit<32> psa_ingress_output_metadata_multicast_group
      	bit<32> psa_ingress_output_metadata_egress_port
      	bit<32> Ingress_tmp
      	bit<8> Ingress_tmp_0
      	bit<32> Ingress_tmp_1
      	bit<32> Ingress_tmp_2
      	bit<32> Ingress_tmp_3
      	bit<32> Ingress_tmp_4
      }
      metadata instanceof metadata_t

      header ethernet instanceof ethernet_t
      header ipv4 instanceof ipv4_t
      header tcp instanceof tcp_t

      regarray server_of_0 size 0x10000 initval 0

      action allow args none {
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp_2 m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp_2
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	return
      }

      action deny args none {
      	mov m.psa_ingress_output_metadata_drop 1
      	return
      }

      table servers {
      	key {
      		h.ipv4.dstAddr exact
      	}
      	actions {
      		allow
      		deny
      	}
      	default_action deny args none 
      	size 0x400
      }


      apply {
      	rx m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_drop 0x0
      	extract h.ethernet
      	jmpeq INGRESSPARSE_IPV4 h.ethernet.etherType 0x800
      	jmp INGRESSPARSE_ACCEPT
      	INGRESSPARSE_IPV4 :	extract h.ipv4
      	jmpeq INGRESSPARSE_TCP h.ipv4.protocol 0x6
      	jmp INGRESSPARSE_ACCEPT
      	INGRESSPARSE_TCP :	extract h.tcp
      	INGRESSPARSE_ACCEPT :	mov m.psa_ingress_output_metadata_drop 1
      	jmpneq LABEL_FALSE h.ethernet.etherType 0x806
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp_3 m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp_3
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	jmp LABEL_END
      	LABEL_FALSE :	jmpnv LABEL_END h.tcp
      	mov m.Ingress_tmp_1 m.psa_ingress_input_metadata_ingress_port
      	jmpneq LABEL_FALSE_1 m.Ingress_tmp_1 0x1
      	regrd m.Ingress_tmp server_of_0 h.tcp.dstPort
      	jmpneq LABEL_END m.Ingress_tmp h.ipv4.srcAddr
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp_4 m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp_4
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	jmp LABEL_END
      	jmp LABEL_END
      	LABEL_FALSE_1 :	table servers
      	jmpeq LABEL_TRUE_3 m.psa_ingress_output_metadata_drop 0x0
      	mov m.Ingress_tmp_0 0x0
      	jmp LABEL_END_3
      	LABEL_TRUE_3 :	mov m.Ingress_tmp_0 0x1
      	LABEL_END_3 :	jmpneq LABEL_END m.Ingress_tmp_0 0x1
      	jmpneq LABEL_END h.tcp.flags 0x2
      	regwr server_of_0 h.tcp.srcPort h.ipv4.dstAddr
      	LABEL_END :	jmpneq LABEL_DROP m.psa_ingress_output_metadata_drop 0x0
      	emit h.ethernet
      	emit h.ipv4
      	emit h.tcp
      	tx m.psa_ingress_output_metadata_egress_port
      	LABEL_DROP :	drop
      }
