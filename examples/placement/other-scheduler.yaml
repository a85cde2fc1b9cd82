# kube-scheduler picks this program's node, among those that can run it.
apiVersion: p4fleet.io/v1alpha1
kind: P4Program
metadata:
  name: guest
spec:
  schedulerName: default-scheduler
  compilerCommand: p4fleet-swxc
  source:
    inline: | # ../stamp/psa.spec, by `make examples`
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
      }
      metadata instanceof metadata_t

      header ethernet instanceof ethernet_t

      apply {
      	rx m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_drop 0x0
      	extract h.ethernet
      	mov h.ethernet.srcAddr 0x20000c0ffee
      	mov m.psa_ingress_output_metadata_drop 0
      	mov m.psa_ingress_output_metadata_multicast_group 0x0
      	mov m.Ingress_tmp m.psa_ingress_input_metadata_ingress_port
      	mov m.psa_ingress_output_metadata_egress_port m.Ingress_tmp
      	xor m.psa_ingress_output_metadata_egress_port 0x1
      	jmpneq LABEL_DROP m.psa_ingress_output_metadata_drop 0x0
      	emit h.ethernet
      	tx m.psa_ingress_output_metadata_egress_port
      	LABEL_DROP :	drop
      }
