/* Between t4p4s's main loop and the ports: numbers them from firstPort, and counts what is dropped. */

extern struct rte_mempool *pktmbuf_pool[NB_SOCKETS];
extern int get_socketid(unsigned core);
extern uint8_t get_port_count(void);
extern void async_init_storage(void);
extern struct lcore_conf lcore_conf[RTE_MAX_LCORE];

static unsigned first, device_count;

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

static void discard(packet *frame, enum drop reason)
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

void tx_burst_queue_drain(LCPARAMS)
{
	uint64_t now = rte_rdtsc();

	if (likely(now - lcdata->prev_tsc <= lcdata->drain_tsc))
		return;
	for (unsigned device = 0; device < device_count; device++)
		if (lcdata->conf->hw.tx_mbufs[device].len)
			send_waiting(lcdata->conf, device);
	lcdata->prev_tsc = now;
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
static void send_to(unsigned port, packet *frame, packet_descriptor_t *pd)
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

#ifndef REPAIRED
void free_packet(LCPARAMS)
{
	discard(pd->wrapper, DROP_PROGRAM);
}

void send_packet(int egress_port, int ingress_port, LCPARAMS)
{
	if (likely(egress_port != T4P4S_BROADCAST_PORT) || device_count == 1)
		return send_to(egress_port, pd->wrapper, pd);
	for (unsigned port = first; port < first + device_count; port++) {
		if (port != ingress_port) {
			rte_pktmbuf_refcnt_update(pd->wrapper, 1);
			send_to(port, pd->wrapper, pd);
		}
	}
	rte_pktmbuf_free(pd->wrapper);
}
#endif
