/* The v1model pipeline as BMv2 runs it. t4p4s itself reads only egress_port, and drops on 200. */

enum { DROP_PORT = 511 };

#define STANDARD(field) FLD(all_metadatas, field)

extern void PARSER(STDPARAMS), VERIFY_CHECKSUM(STDPARAMS), INGRESS(STDPARAMS), EGRESS(STDPARAMS),
	COMPUTE_CHECKSUM(STDPARAMS), DEPARSER(STDPARAMS);

void skip_stage(STDPARAMS)
{
}

bool is_packet_dropped(packet_descriptor_t *pd)
{
	return GET32(src_pkt(pd), STANDARD(egress_port)) == DROP_PORT;
}

void drop_packet(STDPARAMS)
{
	set_fld(pd, STANDARD(egress_port), DROP_PORT);
}

void EXTERNIMPL0(mark_to_drop)(SHORT_STDPARAMS)
{
	set_fld(pd, STANDARD(egress_spec), DROP_PORT);
	set_fld(pd, STANDARD(mcast_grp), 0);
}

void mark_to_drop(SHORT_STDPARAMS)
{
	EXTERNIMPL0(mark_to_drop)(SHORT_STDPARAMS_IN);
}

void process_packet(STDPARAMS)
{
	set_fld(pd, STANDARD(packet_length), packet_size(pd));
	PARSER(STDPARAMS_IN);
	if (is_packet_dropped(pd))
		return;
	VERIFY_CHECKSUM(STDPARAMS_IN);
	INGRESS(STDPARAMS_IN);
	set_fld(pd, STANDARD(egress_port), GET32(src_pkt(pd), STANDARD(egress_spec)));
	if (is_packet_dropped(pd))
		return;
	set_fld(pd, STANDARD(egress_spec), 0);
	EGRESS(STDPARAMS_IN);
	if (GET32(src_pkt(pd), STANDARD(egress_spec)) == DROP_PORT)
		return drop_packet(STDPARAMS_IN);
	COMPUTE_CHECKSUM(STDPARAMS_IN);
	DEPARSER(STDPARAMS_IN);
}
