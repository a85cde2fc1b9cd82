/* Joins the CPU port to the pipelines.
 *
 * A pipeline polls every input up to its highest in turn, so an input numbered 510 would slow all others. Frames from
 * the client come in on the first input's turn instead, which takes a reach into the pipeline's insides.
 */
#include "../../dpdk/native/cpu_port.h"

#include <rte_mbuf.h>

#include "rte_swx_pipeline_internal.h"
#include "tables.h"

static rte_swx_port_in_pkt_rx_t first_input;
static rte_swx_port_out_pkt_tx_t discard;

static int from_client_or_first_input(void *port, struct rte_swx_pkt *packet)
{
	struct rte_mbuf *frame = take_from_client();

	if (!frame)
		return first_input(port, packet);
	*packet = (struct rte_swx_pkt){.handle = frame, .pkt = frame->buf_addr, .offset = frame->data_off, .length = frame->pkt_len};
	all_pipelines[0]->port_id = cpu_port; /* `rx` is about to give this to the program. */
	return 1;
}

static void to_client(void *port __rte_unused, struct rte_swx_pkt *packet)
{
	pass_to_client(packet->pkt + packet->offset, packet->length);
	rte_pktmbuf_free(packet->handle);
}

void move_cpu_port(struct lines held)
{
	unsigned old = cpu_port;

	set_cpu_port(held);
	if (cpu_port == old)
		return;
	if (!first_input) {
		first_input = all_pipelines[0]->in[0].pkt_rx;
		discard = all_pipelines[0]->out[cpu_port].pkt_tx;
		__atomic_store_n(&all_pipelines[0]->in[0].pkt_rx, from_client_or_first_input, __ATOMIC_RELEASE);
	}
	for (unsigned core = 0; core < rte_lcore_count(); core++) {
		if (old != NO_CPU_PORT)
			all_pipelines[core]->out[old].pkt_tx = discard;
		if (cpu_port != NO_CPU_PORT)
			all_pipelines[core]->out[cpu_port].pkt_tx = to_client;
	}
}
