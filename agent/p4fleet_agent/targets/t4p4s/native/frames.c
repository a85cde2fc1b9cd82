/* Between t4p4s's main loop and the ports: numbers them from firstPort, and counts what is dropped. */

extern struct rte_mempool *pktmbuf_pool[NB_SOCKETS];
extern int get_socketid(unsigned core);
extern uint8_t get_port_count(void);
extern void async_init_storage(void);
extern struct lcore_conf lcore_conf[RTE_MAX_LCORE];

static unsigned first, device_count;
static bool shares_cpu;

struct rte_mempool *frame_pool(unsigned core)
{
	return pktmbuf_pool[get_socketid(core)];
}

void add_other_drops(uint64_t drops[])
{
}

/* t4p4s would also fill two large pools that it never uses. */
void init_storage(void)
{
#if ASYNC_MODE != ASYNC_MODE_OFF
	async_init_storage();
#endif
}

void t4p4s_pre_launch(int launch)
{
	first = first_port();
	device_count = get_port_count();
	shares_cpu = getenv("P4FLEET_SHARES_CPU");
	pthread_mutex_lock(&changing_tables);
	cores_forward = true;
	pthread_mutex_unlock(&changing_tables);
	serve_channel();
}

bool core_is_working(LCPARAMS)
{
	atomic_ulong *rounds = &this_core()->rounds;

	atomic_store_explicit(rounds, *rounds + 1, memory_order_release);
	return true;
}

/* The CPU port is one more, after the devices'. */
unsigned get_queue_count(LCPARAMS)
{
	return lcdata->conf->hw.n_rx_queue + (cpu_port != NO_CPU_PORT);
}

void main_loop_rx_group(unsigned index, LCPARAMS)
{
	const struct lcore_rx_queue *queue = &lcdata->conf->hw.rx_queue_list[index];

	if (likely(index < lcdata->conf->hw.n_rx_queue))
		lcdata->nb_rx = rte_eth_rx_burst(queue->port_id, queue->queue_id, lcdata->pkts_burst, MAX_PKT_BURST);
	else
		lcdata->nb_rx = (lcdata->pkts_burst[0] = take_from_client()) != NULL;
}

uint32_t get_portid(unsigned index, LCPARAMS)
{
	return likely(index < lcdata->conf->hw.n_rx_queue) ? first + lcdata->conf->hw.rx_queue_list[index].port_id : cpu_port;
}

void discard(packet *frame, enum drop reason)
{
	count_drop(reason);
	rte_pktmbuf_free(frame);
}

/* t4p4s would not count the frames that a device refuses. */
static void send_waiting(struct lcore_conf *core, unsigned device)
{
	struct mbuf_table *waiting = &core->hw.tx_mbufs[device];
	unsigned sent = rte_eth_tx_burst(device, core->hw.tx_queue_id[device], waiting->m_table, waiting->len);

	while (sent < waiting->len)
		discard(waiting->m_table[sent++], DROP_PORT_REFUSED);
	waiting->len = 0;
}

static void send_all_waiting(struct lcore_conf *core)
{
	for (unsigned device = 0; device < device_count; device++)
		if (core->hw.tx_mbufs[device].len)
			send_waiting(core, device);
}

void tx_burst_queue_drain(LCPARAMS)
{
	uint64_t now = rte_rdtsc();

	if (likely(now - lcdata->prev_tsc <= lcdata->drain_tsc))
		return;
	send_all_waiting(lcdata->conf);
	lcdata->prev_tsc = now;
}

/* On a CPU of its own, it never sleeps. */
void main_loop_post_rx(bool got_frame, LCPARAMS)
{
	if (likely(got_frame || !shares_cpu))
		return;
	send_all_waiting(lcdata->conf);
	this_core()->resting = true;
	wait_for_frames();
	this_core()->resting = false;
}

static void send_in_burst(packet *frame, unsigned device)
{
	struct lcore_conf *core = &lcore_conf[rte_lcore_id()];
	struct mbuf_table *waiting = &core->hw.tx_mbufs[device];

	waiting->m_table[waiting->len++] = frame;
	if (unlikely(waiting->len == MAX_PKT_BURST))
		send_waiting(core, device);
}

/* t4p4s takes the port as an index into an array, unchecked. */
void send_to(unsigned port, packet *frame)
{
	debug(" " T4LIT(<<<<,outgoing) " Emitting packet on port " T4LIT(%d,port) "\n", port);
	if (likely(port - first < device_count)) {
		send_in_burst(frame, port - first);
	} else if (port == cpu_port && port != NO_CPU_PORT) {
		pass_to_client(rte_pktmbuf_mtod(frame, void *), rte_pktmbuf_data_len(frame));
		rte_pktmbuf_free(frame);
	} else {
		discard(frame, DROP_NO_SUCH_PORT);
	}
}

/* To every port but the one that it came in by. */
void flood(unsigned ingress_port, packet *frame)
{
	if (device_count == 1 && ingress_port == first)
		return discard(frame, DROP_NO_SUCH_PORT);
	for (unsigned port = first; port < first + device_count; port++) {
		if (port != ingress_port) {
			rte_pktmbuf_refcnt_update(frame, 1);
			send_to(port, frame);
		}
	}
	rte_pktmbuf_free(frame);
}

packet *copy_of(const packet *frame)
{
	packet *copy = rte_pktmbuf_alloc(frame->pool);

	if (!copy) {
		count_drop(DROP_RING_FULL);
		return NULL;
	}
	copy->data_off = frame->data_off;
	memcpy(rte_pktmbuf_append(copy, frame->data_len), rte_pktmbuf_mtod(frame, void *), frame->data_len);
	return copy;
}

/* The pipeline has variables and arrays of its own, and sends or discards each frame itself. */
void init_dataplane(SHORT_STDPARAMS)
{
}

void init_memories(void)
{
}

void do_handle_packet(unsigned port, int number, LCPARAMS)
{
	dbg_bytes(pd->data, packet_size(pd), "Handling packet " T4LIT(#%03d) " (port " T4LIT(%d,port) "): ", number, port);
#ifdef ATOMIC /* With an @atomic block anywhere, the cores take turns. */
	static rte_spinlock_t lock;
	rte_spinlock_lock(&lock);
	run_pipeline(pd->wrapper, port, lcdata->conf->state.tables);
	rte_spinlock_unlock(&lock);
#else
	run_pipeline(pd->wrapper, port, lcdata->conf->state.tables);
#endif
}
