/* The v1model pipeline as BMv2 runs it, after the generated blocks.
 *
 * Each constant USES_* says whether the program has that construct, so that one without it has none of its code.
 */
enum { DROP_PORT = BY_EGRESS_PORT ? T4P4S_DROP_PORT : 511 };
enum instance_type { NORMAL, INGRESS_CLONE, EGRESS_CLONE, COALESCED, RECIRCULATED, REPLICATION, RESUBMITTED };

#define STANDARD(f) (f)->variables.standard
#define CHOSEN_PORT(f) (BY_EGRESS_PORT ? STANDARD(f).egress_port : STANDARD(f).egress_spec)

static void reset_metadata(struct frame *copy, const struct frame *f, unsigned field_list, enum instance_type type)
{
	copy->variables = (struct variables){.headers = copy->variables.headers, .standard.instance_type = type};
	p4_preserve(copy, f, field_list);
}

static void go_round_again(const struct frame *f, enum instance_type type)
{
	struct frame next = {f->buffer, f->tables, .port = f->port};

	reset_metadata(&next, f, f->again.field_list, type);
	enqueue_frame(&next, NULL);
}

static void run_egress(struct frame *f, unsigned port)
{
	struct frame clone;
	const struct group *session;

	if (USES_TIME) {
		STANDARD(f).egress_global_timestamp = low_bits(microseconds(), 48);
		STANDARD(f).enq_timestamp = STANDARD(f).egress_global_timestamp; /* No frame waits in a queue. */
	}
	STANDARD(f).egress_port = port;
	STANDARD(f).egress_spec = 0;
	STANDARD(f).packet_length = f->length;
	p4_egress(f);
	if (USES_CLONE && f->clone.is_made && (session = find_session(f->clone.session)) && copy_frame(&clone, f)) {
		reset_metadata(&clone, f, f->clone.field_list, EGRESS_CLONE);
		enqueue_frame(&clone, session);
	}
	if (CHOSEN_PORT(f) == DROP_PORT)
		return discard(f->buffer, DROP_PROGRAM);
	p4_compute_checksum(f);
	if (!deparse(f, p4_deparser))
		return;
	if (USES_AGAIN && f->again.is_made)
		return go_round_again(f, RECIRCULATED);
	if ((USES_TRUNCATE || USES_CLONE) && f->buffer->data_len > MAX_LENGTH - f->cut_bytes)
		f->buffer->pkt_len = f->buffer->data_len = MAX_LENGTH - f->cut_bytes;
	transmit(f, BY_EGRESS_PORT ? STANDARD(f).egress_port : port);
}

static __attribute__((noinline)) void replicate(struct frame *f, const struct group *group)
{
	struct frame copy;

	for (const struct replica *each = group->replicas; each < group->replicas + group->count; each++) {
		if (copy_frame(&copy, f)) {
			STANDARD(&copy).egress_rid = each->instance;
			truncate_to(&copy, group->max_bytes ?: MAX_LENGTH);
			run_egress(&copy, each->port);
		}
	}
	rte_pktmbuf_free(f->buffer);
}

/* It has the headers as they came in, so it is parsed again. */
static void clone_from_ingress(const struct frame *f)
{
	const struct group *session = find_session(f->clone.session);
	struct frame clone = {NULL, f->tables, .port = f->port, .ingress_length = f->ingress_length, .length = f->ingress_length};

	if (!session || !(clone.buffer = copy_of(f->buffer)))
		return;
	STANDARD(&clone).ingress_port = f->port;
	p4_parser(&clone);
	reset_metadata(&clone, f, f->clone.field_list, INGRESS_CLONE);
	replicate(&clone, session);
}

static void run_ingress(struct frame *f)
{
	STANDARD(f).packet_length = f->ingress_length = f->length = f->buffer->data_len;
	if (!p4_parser(f) && BY_EGRESS_PORT)
		return discard(f->buffer, DROP_PROGRAM);
	STANDARD(f).parser_error = f->error;
	p4_verify_checksum(f);
	p4_ingress(f);
	if (USES_CLONE && f->clone.is_made) {
		clone_from_ingress(f);
		f->clone.is_made = false;
	}
	if (USES_AGAIN && f->again.is_made)
		return go_round_again(f, RESUBMITTED);

	const struct group *group = STANDARD(f).mcast_grp ? find_group(STANDARD(f).mcast_grp) : NULL;
	STANDARD(f).instance_type = group ? REPLICATION : NORMAL;
	if (group && group->count)
		replicate(f, group);
	else if (STANDARD(f).mcast_grp || CHOSEN_PORT(f) == DROP_PORT)
		discard(f->buffer, DROP_PROGRAM);
	else
		run_egress(f, CHOSEN_PORT(f));
}

static void resume_frame(struct frame *f, const struct group *session)
{
	if (session)
		replicate(f, session);
	else
		run_ingress(f);
}

void run_pipeline(packet *buffer, unsigned port, lookup_table_t **tables)
{
	struct frame frame;

	start_frame(&frame, buffer, port, tables);
	STANDARD(&frame).ingress_port = port;
	if (USES_TIME)
		STANDARD(&frame).ingress_global_timestamp = low_bits(microseconds(), 48);
	run_ingress(&frame);
	if (USES_CLONE || USES_AGAIN)
		run_waiting_frames(resume_frame);
}
