# Numbers its frames in their source address, and goes on numbering through edits and moves.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: sequence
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
      	bit<32> Ingress_tmp_0
      	bit<32> Ingress_tmp_1
      	bit<48> Ingress_tmp_2
      	bit<32> Ingress_tmp_3
      	bit<32> Ingress_tmp_4
      	bit<32> Ingress_number
      	bit<32> Ingress_tmp_5
      }
      metadata instanceof metadata_t

      header ethernet instanceof ethernet_t

      regarray last_0 size 0x1 initval 0

      regarray latest_0 size 0x10000 initval 0

      regarray frames_0 size 0x10 initval 0x0

      action NoAction args none {
      	return
      }

      action deny args none {
      	mov m.psa_ingress_output_metadata_drop 1
      	return
      }

      table barred {
      	key {
      		h.ethernet.dstAddr exact
      	}
      	actions {
      		deny
      		NoAction
      	}
      	default_action NoAction args none 
      	size 0x400
      }


      apply {
      	rx m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_drop 0x0
      	extract h.ethernet
      	regrd m.Ingress_tmp_0 last_0 0x0
      	mov m.Ingress_tmp_5 m.Ingress_tmp_0
      	add m.Ingress_tmp_5 0x1
      	regwr last_0 0x0 m.Ingress_tmp_5
      	regrd m.Ingress_number last_0 0x0
      	mov m.Ingress_tmp_3 m.Ingress_number
      	and m.Ingress_tmp_3 0xffff
      	regwr latest_0 m.Ingress_tmp_3 m.Ingress_number
      	mov m.Ingress_tmp_4 m.psa_ingress_input_metadata_ingress_port
      	regadd frames_0 m.Ingress_tmp_4 1
      	regrd m.Ingress_tmp_1 last_0 0x0
      	mov m.Ingress_tmp_2 m.Ingress_tmp_1
      	mov h.ethernet.srcAddr 0x20000000000
      	or h.ethernet.srcAddr m.Ingress_tmp_2
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	table barred
      	jmpneq LABEL_DROP m.psa_ingress_output_metadata_drop 0x0
      	emit h.ethernet
      	tx m.psa_ingress_output_metadata_egress_port
      	LABEL_DROP :	drop
      }
