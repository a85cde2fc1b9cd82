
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

struct forward_arg_t {
	bit<48> nextHop
	bit<16> port
}

struct metadata_t {
	bit<32> psa_ingress_input_metadata_ingress_port
	bit<8> psa_ingress_output_metadata_drop
	bit<32> psa_ingress_output_metadata_multicast_group
	bit<32> psa_ingress_output_metadata_egress_port
}
metadata instanceof metadata_t

header ethernet instanceof ethernet_t
header ipv4 instanceof ipv4_t

action discard args none {
	mov m.psa_ingress_output_metadata_drop 1
	return
}

action forward args instanceof forward_arg_t {
	mov h.ethernet.srcAddr h.ethernet.dstAddr
	mov h.ethernet.dstAddr t.nextHop
	mov m.psa_ingress_output_metadata_drop 0
	mov m.psa_ingress_output_metadata_multicast_group 0x0
	mov m.psa_ingress_output_metadata_egress_port t.port
	return
}

table routes {
	key {
		h.ipv4.dstAddr lpm
	}
	actions {
		forward
		discard
	}
	default_action discard args none 
	size 0x1000
}


apply {
	rx m.psa_ingress_input_metadata_ingress_port
	mov m.psa_ingress_output_metadata_drop 0x0
	extract h.ethernet
	jmpeq INGRESSPARSE_IPV4 h.ethernet.etherType 0x800
	jmp INGRESSPARSE_ACCEPT
	INGRESSPARSE_IPV4 :	extract h.ipv4
	INGRESSPARSE_ACCEPT :	jmpnv LABEL_FALSE h.ipv4
	jmpgt LABEL_FALSE_0 h.ipv4.ttl 0x1
	mov m.psa_ingress_output_metadata_drop 1
	jmp LABEL_END
	LABEL_FALSE_0 :	table routes
	add h.ipv4.ttl 0xff
	jmplt LABEL_FALSE_1 h.ipv4.hdrChecksum 0xfeff
	add h.ipv4.hdrChecksum 0x101
	jmp LABEL_END
	LABEL_FALSE_1 :	add h.ipv4.hdrChecksum 0x100
	jmp LABEL_END
	LABEL_FALSE :	mov m.psa_ingress_output_metadata_drop 1
	LABEL_END :	jmpneq LABEL_DROP m.psa_ingress_output_metadata_drop 0x0
	emit h.ethernet
	emit h.ipv4
	tx m.psa_ingress_output_metadata_egress_port
	LABEL_DROP :	drop
}


