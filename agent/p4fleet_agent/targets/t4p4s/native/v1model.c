/* The v1model pipeline as BMv2 runs it. t4p4s itself reads only egress_port, and runs egress once.
 *
 * Each frame is sent or discarded here, so t4p4s's main loop is told that none is left.
 */
#include <rte_spinlock.h>

enum { DROP_PORT = 511, INSTANCE_REPLICATION = 5 };

#define STANDARD(field) FLD(all_metadatas, field)

extern void PARSER(STDPARAMS), VERIFY_CHECKSUM(STDPARAMS), INGRESS(STDPARAMS), EGRESS(STDPARAMS),
	COMPUTE_CHECKSUM(STDPARAMS), DEPARSER(STDPARAMS);

void skip_stage(STDPARAMS)
{
}

bool is_packet_dropped(packet_descriptor_t *pd)
{
	return true;
}

void free_packet(LCPARAMS)
{
}

void deparse_packet(SHORT_STDPARAMS)
{
}

void mark_to_drop(SHORT_STDPARAMS)
{
	set_fld(pd, STANDARD(egress_spec), DROP_PORT);
	set_fld(pd, STANDARD(mcast_grp), 0);
}

/* `frame` holds the payload. */
static void leave_by(unsigned port, packet *frame, STDPARAMS)
{
	set_fld(pd, STANDARD(egress_port), port);
	set_fld(pd, STANDARD(egress_spec), 0);
	EGRESS(STDPARAMS_IN);
	if (GET32(src_pkt(pd), STANDARD(egress_spec)) == DROP_PORT)
		return discard(frame, DROP_PROGRAM);
	COMPUTE_CHECKSUM(STDPARAMS_IN);
	pd->deparse_size = 0;
	DEPARSER(STDPARAMS_IN);
	if (!prepend_emitted(frame, pd->deparse_size))
		return discard(frame, DROP_TOO_LONG);
	send_to(port, frame, pd);
}

static packet *copy_of_payload(const packet_descriptor_t *pd)
{
	packet *copy = rte_pktmbuf_alloc(pd->wrapper->pool);

	if (copy) {
		copy->data_off = pd->wrapper->data_off;
		memcpy(rte_pktmbuf_append(copy, pd->payload_size), pd->extract_ptr, pd->payload_size);
	}
	return copy;
}

/* Each copy starts egress from what ingress left: headers in the frame and outside it, and metadata. */
static void multicast(const struct group *group, STDPARAMS)
{
	const struct variables after_ingress = variables;
	header_descriptor_t headers[HEADER_COUNT + 1];
	uint8_t parsed[pd->parsed_size + 1], standard[hdr_infos[HDR(all_metadatas)].byte_width];

	set_fld(pd, STANDARD(instance_type), INSTANCE_REPLICATION);
	memcpy(headers, pd->headers, sizeof(headers));
	memcpy(parsed, pd->data, pd->parsed_size);
	memcpy(standard, pd->headers[HDR(all_metadatas)].pointer, sizeof(standard));
	for (const struct replica *each = group->replicas; each < group->replicas + group->count; each++) {
		variables = after_ingress;
		memcpy(pd->headers, headers, sizeof(headers));
		memcpy(pd->data, parsed, pd->parsed_size);
		memcpy(pd->headers[HDR(all_metadatas)].pointer, standard, sizeof(standard));
		set_fld(pd, STANDARD(egress_rid), each->instance);
		packet *copy = copy_of_payload(pd);
		if (copy)
			leave_by(each->port, copy, STDPARAMS_IN);
		else
			count_drop(DROP_RING_FULL);
	}
	rte_pktmbuf_free(pd->wrapper);
}

static void run_pipeline(STDPARAMS)
{
	variables = (struct variables){0};
	set_fld(pd, STANDARD(packet_length), packet_size(pd));
	PARSER(STDPARAMS_IN);
	pd->payload_size = packet_size(pd) - pd->parsed_size;
	rte_pktmbuf_adj(pd->wrapper, pd->parsed_size);
	VERIFY_CHECKSUM(STDPARAMS_IN);
	INGRESS(STDPARAMS_IN);

	unsigned group_id = GET32(src_pkt(pd), STANDARD(mcast_grp)), port = GET32(src_pkt(pd), STANDARD(egress_spec));
	const struct group *group = group_id ? find_group(group_id) : NULL;
	if (group && group->count)
		multicast(group, STDPARAMS_IN);
	else if (group_id || port == DROP_PORT)
		discard(pd->wrapper, DROP_PROGRAM);
	else
		leave_by(port, pd->wrapper, STDPARAMS_IN);
}

void process_packet(STDPARAMS)
{
#ifdef ATOMIC /* With an @atomic block anywhere, the cores take turns. */
	static rte_spinlock_t lock;
	rte_spinlock_lock(&lock);
	run_pipeline(STDPARAMS_IN);
	rte_spinlock_unlock(&lock);
#else
	run_pipeline(STDPARAMS_IN);
#endif
}
