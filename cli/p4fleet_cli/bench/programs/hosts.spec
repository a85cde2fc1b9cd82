; hosts.p4, written by hand for the SWX pipeline.
struct ethernet_t {
	bit<16> vendor
	bit<32> host
	bit<48> srcAddr
	bit<16> etherType
}

struct forward_arg_t {
	bit<16> port
}

struct metadata_t {
	bit<32> port
}
metadata instanceof metadata_t

header ethernet instanceof ethernet_t

action forward args instanceof forward_arg_t {
	mov m.port t.port
	return
}

action discard args none {
	drop
}

table hosts {
	key {
		h.ethernet.host $match
	}
	actions {
		forward
		discard
	}
	default_action discard args none
	size $size
}

apply {
	rx m.port
	extract h.ethernet
	table hosts
	emit h.ethernet
	tx m.port
}
