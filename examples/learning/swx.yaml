apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: learning
  annotations:
    p4fleet.io/metrics: asked
spec:
  compilerCommand: p4fleet-swxc
  portCount: 3
  cpuPort: 255
  source:
    inline: | # psa.spec, by `make examples`
      struct packet_in_t {
      	bit<16> came_in
      }

      struct packet_out_t {
      	bit<48> zeros
      	bit<16> go_out
      }

      struct ethernet_t {
      	bit<48> dstAddr
      	bit<48> srcAddr
      	bit<16> etherType
      }

      struct lookahead_tmp_hdr {
      	bit<48> f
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

      struct comes_from_arg_t {
      	bit<16> port
      }

      struct goes_to_arg_t {
      	bit<16> port
      }

      struct metadata_t {
      	bit<32> psa_ingress_input_metadata_ingress_port
      	bit<8> psa_ingress_output_metadata_drop
      	bit<32> psa_ingress_output_metadata_multicast_group
      	bit<32> psa_ingress_output_metadata_egress_port
      	bit<16> local_metadata_source_port
      	bit<16> local_metadata_destination_port
      	bit<48> IngressParser_parser_tmp
      	bit<32> Ingress_tmp
      	bit<32> Ingress_tmp_0
      	bit<32> Ingress_tmp_1
      	bit<16> Ingress_tmp_2
      	bit<32> Ingress_tmp_3
      	bit<32> Ingress_tmp_4
      	bit<16> Ingress_tmp_5
      	bit<32> Ingress_tmp_6
      	bit<32> Ingress_tmp_7
      	bit<32> Ingress_tmp_8
      	bit<32> Ingress_tmp_9
      	bit<16> Ingress_port
      }
      metadata instanceof metadata_t

      header packet_in instanceof packet_in_t
      header packet_out instanceof packet_out_t
      header ethernet instanceof ethernet_t
      ;oldname:IngressParser_parser_lookahead_tmp
      header IngressParser_parser_lookahea0 instanceof lookahead_tmp_hdr

      regarray asked_0 size 0x10 initval 0x0

      action comes_from args instanceof comes_from_arg_t {
      	mov m.local_metadata_source_port t.port
      	return
      }

      action goes_to args instanceof goes_to_arg_t {
      	mov m.local_metadata_destination_port t.port
      	return
      }

      table sources {
      	key {
      		h.ethernet.srcAddr exact
      	}
      	actions {
      		comes_from
      	}
      	default_action comes_from args port 0xffff 
      	size 0x1000
      }


      table destinations {
      	key {
      		h.ethernet.dstAddr exact
      	}
      	actions {
      		goes_to
      	}
      	default_action goes_to args port 0xffff 
      	size 0x1000
      }


      apply {
      	rx m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_drop 0x0
      	lookahead h.IngressParser_parser_lookahea0
      	mov m.IngressParser_parser_tmp h.IngressParser_parser_lookahea0.f
      	jmpeq INGRESSPARSE_FROM_CONTROLLER m.IngressParser_parser_tmp 0x0
      	jmp INGRESSPARSE_ETHERNET
      	INGRESSPARSE_FROM_CONTROLLER :	extract h.packet_out
      	INGRESSPARSE_ETHERNET :	extract h.ethernet
      	mov m.Ingress_tmp_6 m.psa_ingress_input_metadata_ingress_port
      	mov m.Ingress_tmp_7 m.Ingress_tmp_6
      	and m.Ingress_tmp_7 0xffff
      	mov m.Ingress_port m.Ingress_tmp_7
      	jmpnv LABEL_FALSE h.packet_out
      	mov m.Ingress_tmp m.psa_ingress_input_metadata_ingress_port
      	jmpneq LABEL_FALSE_0 m.Ingress_tmp 0xff
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.psa_ingress_output_metadata_egress_port h.packet_out.go_out
      	jmp LABEL_END
      	LABEL_FALSE_0 :	mov m.psa_ingress_output_metadata_drop 1
      	jmp LABEL_END
      	LABEL_FALSE :	table sources
      	table destinations
      	mov m.Ingress_tmp_3 m.psa_ingress_input_metadata_ingress_port
      	mov m.Ingress_tmp_4 m.Ingress_tmp_3
      	and m.Ingress_tmp_4 0xffff
      	mov m.Ingress_tmp_5 m.Ingress_tmp_4
      	jmpneq LABEL_TRUE_1 m.local_metadata_source_port m.Ingress_tmp_5
      	jmpeq LABEL_TRUE_1 m.local_metadata_destination_port 0xffff
      	mov m.Ingress_tmp_0 m.psa_ingress_input_metadata_ingress_port
      	mov m.Ingress_tmp_1 m.Ingress_tmp_0
      	and m.Ingress_tmp_1 0xffff
      	mov m.Ingress_tmp_2 m.Ingress_tmp_1
      	jmpneq LABEL_FALSE_2 m.local_metadata_destination_port m.Ingress_tmp_2
      	mov m.psa_ingress_output_metadata_drop 1
      	jmp LABEL_END
      	LABEL_FALSE_2 :	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.psa_ingress_output_metadata_egress_port m.local_metadata_destination_port
      	jmp LABEL_END
      	LABEL_TRUE_1 :	regadd asked_0 m.Ingress_port 1
      	validate h.packet_in
      	mov m.Ingress_tmp_8 m.psa_ingress_input_metadata_ingress_port
      	mov m.Ingress_tmp_9 m.Ingress_tmp_8
      	and m.Ingress_tmp_9 0xffff
      	mov h.packet_in.came_in m.Ingress_tmp_9
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.psa_ingress_output_metadata_egress_port 0xff
      	LABEL_END :	jmpneq LABEL_DROP m.psa_ingress_output_metadata_drop 0x0
      	emit h.packet_in
      	emit h.ethernet
      	tx m.psa_ingress_output_metadata_egress_port
      	LABEL_DROP :	drop
      }
