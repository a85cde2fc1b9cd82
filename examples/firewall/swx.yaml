apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: firewall
spec:
  compilerCommand: p4fleet-swxc
  tableEntries:
  - {table: rules, match: {dstAddr: 10.0.0.2, protocol: 6, dstPort: 443}, action: allow}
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

      struct l4_t {
      	bit<16> srcPort
      	bit<16> dstPort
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
      	bit<32> In_rules_ipv4_dstAddr
      	bit<16> In_rules_l4_dstPort
      	bit<8> In_rules_ipv4_protocol
      	bit<32> Ingress_tmp
      	bit<32> Ingress_tmp_0
      }
      metadata instanceof metadata_t

      header ethernet instanceof ethernet_t
      header ipv4 instanceof ipv4_t
      header l4 instanceof l4_t

      action deny args none {
      	mov m.psa_ingress_output_metadata_drop 1
      	return
      }

      action allow args none {
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	return
      }

      table rules {
      	key {
      		m.In_rules_ipv4_dstAddr exact
      		m.In_rules_l4_dstPort exact
      		m.In_rules_ipv4_protocol exact
      	}
      	actions {
      		allow
      		deny
      	}
      	default_action deny args none 
      	size 0x1000
      }


      apply {
      	rx m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_drop 0x0
      	extract h.ethernet
      	jmpeq INGRESSPARSE_IPV4 h.ethernet.etherType 0x800
      	jmp INGRESSPARSE_ACCEPT
      	INGRESSPARSE_IPV4 :	extract h.ipv4
      	jmpeq INGRESSPARSE_L4 h.ipv4.protocol 0x6
      	jmpeq INGRESSPARSE_L4 h.ipv4.protocol 0x11
      	jmp INGRESSPARSE_ACCEPT
      	INGRESSPARSE_L4 :	extract h.l4
      	INGRESSPARSE_ACCEPT :	jmpneq LABEL_FALSE h.ethernet.etherType 0x806
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp_0 m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp_0
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	jmp LABEL_END
      	LABEL_FALSE :	jmpnv LABEL_FALSE_0 h.l4
      	jmpeq LABEL_FALSE_1 h.ipv4.versionIhl 0x45
      	mov m.psa_ingress_output_metadata_drop 1
      	jmp LABEL_END
      	LABEL_FALSE_1 :	jmpeq LABEL_TRUE_2 h.ipv4.flagsFragOffset 0x0
      	jmpeq LABEL_TRUE_2 h.ipv4.flagsFragOffset 0x4000
      	mov m.psa_ingress_output_metadata_drop 1
      	jmp LABEL_END
      	LABEL_TRUE_2 :	mov m.In_rules_ipv4_dstAddr h.ipv4.dstAddr
      	mov m.In_rules_l4_dstPort h.l4.dstPort
      	mov m.In_rules_ipv4_protocol h.ipv4.protocol
      	table rules
      	jmp LABEL_END
      	LABEL_FALSE_0 :	mov m.psa_ingress_output_metadata_drop 1
      	LABEL_END :	jmpneq LABEL_DROP m.psa_ingress_output_metadata_drop 0x0
      	emit h.ethernet
      	emit h.ipv4
      	emit h.l4
      	tx m.psa_ingress_output_metadata_egress_port
      	LABEL_DROP :	drop
      }
