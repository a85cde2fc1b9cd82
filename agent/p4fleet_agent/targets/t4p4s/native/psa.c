/* The pipeline of the PSA, after the generated blocks. A program that clones or resubmits is refused. */
enum packet_path { PATH_NORMAL, PATH_UNICAST, PATH_MULTICAST, PATH_RECIRCULATE = 6 };
static const uint32_t PORT_RECIRCULATE = 0xfffffffa, PORT_CPU = 0xfffffffd;

static void recirculate_frame(struct frame *f)
{
	struct frame next = {f->buffer, f->tables, .port = f->port, .variables.recirculated = f->variables.recirculated};

	enqueue_frame(&next, NULL);
}

static void run_egress(struct frame *f, struct replica to, enum packet_path path)
{
	struct variables *v = &f->variables;

	f->error = 0;
	f->ingress_length = f->buffer->data_len;
	v->egress_parser_input.egress_port = v->egress_input.egress_port = v->egress_deparser_input.egress_port = to.port;
	v->egress_parser_input.packet_path = v->egress_input.packet_path = path;
	v->egress_input.instance = to.instance;
	v->egress_input.class_of_service = v->ingress_output.class_of_service;
	v->egress_input.egress_timestamp = USES_TIME ? microseconds() : 0;
	p4_egress_parser(f);
	v->egress_input.parser_error = f->error;
	p4_egress(f);
	if (!deparse(f, p4_egress_deparser))
		return;
	if (v->egress_output.drop)
		discard(f->buffer, DROP_PROGRAM);
	else if (to.port == PORT_RECIRCULATE)
		recirculate_frame(f);
	else
		transmit(f, to.port == PORT_CPU ? cpu_port : to.port);
}

static __attribute__((noinline)) void replicate(struct frame *f, const struct group *group)
{
	struct frame copy;

	for (unsigned i = 0; i < group->count; i++)
		if (copy_frame(&copy, f))
			run_egress(&copy, group->replicas[i], PATH_MULTICAST);
	rte_pktmbuf_free(f->buffer);
}

static void run_ingress(struct frame *f, unsigned port, enum packet_path path)
{
	struct variables *v = &f->variables;

	f->ingress_length = f->buffer->data_len;
	v->ingress_parser_input.ingress_port = v->ingress_input.ingress_port = port;
	v->ingress_parser_input.packet_path = v->ingress_input.packet_path = path;
	v->ingress_input.ingress_timestamp = USES_TIME ? microseconds() : 0;
	v->ingress_output.drop = !BY_EGRESS_PORT;
	if (!p4_ingress_parser(f) && BY_EGRESS_PORT)
		return discard(f->buffer, DROP_PROGRAM);
	v->ingress_input.parser_error = f->error;
	p4_ingress(f);
	if (!deparse(f, p4_ingress_deparser))
		return;

	unsigned group_id = v->ingress_output.multicast_group, egress_port = v->ingress_output.egress_port;
	const struct group *group = group_id ? find_group(group_id) : NULL;
	bool has_nowhere = group_id ? !group || !group->count : BY_EGRESS_PORT && egress_port == T4P4S_DROP_PORT;
	if (v->ingress_output.drop || has_nowhere)
		discard(f->buffer, DROP_PROGRAM);
	else if (group)
		replicate(f, group);
	else
		run_egress(f, (struct replica){egress_port}, PATH_UNICAST);
}

static void resume_frame(struct frame *f, const struct group *session)
{
	run_ingress(f, PORT_RECIRCULATE, PATH_RECIRCULATE);
}

void run_pipeline(packet *buffer, unsigned port, lookup_table_t **tables)
{
	struct frame frame;

	start_frame(&frame, buffer, port, tables);
	run_ingress(&frame, port, PATH_NORMAL);
	run_waiting_frames(resume_frame);
}
