/* A switch on DPDK's SWX pipeline: p4fleet-swx EAL-OPTIONS -- PIPELINE.so DEVICE...
 *
 * Each core runs its own copy of the pipeline, on its own queue of every device.
 */
#include <err.h>
#include <stdio.h>

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_swx_ctl.h>
#include <rte_swx_pipeline.h>

#include "../../dpdk/native/channel.h"
#include "../../dpdk/native/cores.h"
#include "../../dpdk/native/ports.h"
#include "../../dpdk/native/spare.h"
#include "tables.h"

enum {
	RING_SIZE = 512,
	BURST = 32,
	POOL_CACHE = 128,
	/* Outputs that are no device discard. guard-ports.awk sends every port from 512 up to 512,
	 * and DPDK adds one more, to which the pipeline drops. */
	DROP_OUTPUT = 513,
	INSTRUCTIONS_PER_ROUND = 1024,
	IDLE_ROUNDS_BEFORE_REST = 16,
};

static struct rte_swx_pipeline *pipelines[RTE_MAX_LCORE];
static struct rte_mempool *pool;
static char **devices;
static unsigned first, device_count;

static const char *device_at(unsigned port)
{
	return port - first < device_count ? devices[port - first] : NULL;
}

struct rte_mempool *frame_pool(unsigned core __rte_unused)
{
	return pool;
}

void add_other_drops(uint64_t drops[])
{
	for (unsigned core = 0; core < rte_lcore_count(); core++) {
		for (unsigned port = 0; port <= DROP_OUTPUT; port++) {
			struct rte_swx_port_out_stats stats = {0};
			rte_swx_ctl_pipeline_port_out_stats_read(pipelines[core], port, &stats);
			drops[port == DROP_OUTPUT ? DROP_PROGRAM : device_at(port) ? DROP_PORT_REFUSED : DROP_NO_SUCH_PORT] += stats.n_pkts_drop;
		}
	}
}

static void check(int status, const char *device, const char *action)
{
	if (status < 0)
		errx(1, "%s: cannot %s: %s", device, action, rte_strerror(-status));
}

static void start_device(const char *name)
{
	uint16_t port, queues = rte_lcore_count();
	struct rte_eth_dev_info info;
	struct rte_eth_conf conf = {0};

	check(rte_eth_dev_get_port_by_name(name, &port), name, "find it");
	check(rte_eth_dev_info_get(port, &info), name, "read its abilities");
	if (queues > 1 && info.flow_type_rss_offloads) {
		conf.rxmode.mq_mode = RTE_ETH_MQ_RX_RSS;
		conf.rx_adv_conf.rss_conf.rss_hf =
			info.flow_type_rss_offloads & (RTE_ETH_RSS_IP | RTE_ETH_RSS_TCP | RTE_ETH_RSS_UDP);
	}
	check(rte_eth_dev_configure(port, queues, queues, &conf), name, "configure it");
	for (uint16_t queue = 0; queue < queues; queue++) {
		check(rte_eth_rx_queue_setup(port, queue, RING_SIZE, rte_socket_id(), NULL, pool), name, "receive");
		check(rte_eth_tx_queue_setup(port, queue, RING_SIZE, rte_socket_id(), NULL), name, "send");
	}
	check(rte_eth_dev_start(port), name, "start it");
	rte_eth_promiscuous_enable(port); /* A virtual function may refuse, and still work. */
}

static struct rte_swx_pipeline *build_pipeline(const char *library, unsigned queue)
{
	char *text, name[RTE_RING_NAMESIZE];
	size_t size;
	FILE *io = open_memstream(&text, &size);

	snprintf(name, sizeof(name), "pipeline%u", queue); /* runtime.h finds the first by this name. */
	if (!rte_ring_create(name, 2, rte_socket_id(), 0))
		check(-rte_errno, name, "make a ring");
	fprintf(io, "mirroring slots 4 sessions 256\n");
	for (unsigned port = 0; port < rte_align32pow2(first + device_count); port++) { /* DPDK wants a power of two. */
		if (device_at(port))
			fprintf(io, "port in %u ethdev %s rxq %u bsz %u\n", port, device_at(port), queue, BURST);
		else
			fprintf(io, "port in %u ring %s bsz 1\n", port, name);
	}
	for (unsigned port = 0; port < DROP_OUTPUT; port++) {
		if (device_at(port))
			fprintf(io, "port out %u ethdev %s txq %u bsz %u\n", port, device_at(port), queue, BURST);
		else
			fprintf(io, "port out %u sink file none\n", port);
	}
	fclose(io);

	struct rte_swx_pipeline *pipeline;
	io = fmemopen(text, size, "r");
	check(rte_swx_pipeline_build_from_lib(&pipeline, name, library, io, rte_socket_id()), library,
	      "build the pipeline (large tables need more memory)");
	fclose(io);
	free(text);
	return pipeline;
}

static uint64_t frames_received(struct rte_swx_pipeline *pipeline)
{
	uint64_t total = 0;

	for (unsigned port = first; device_at(port); port++) {
		struct rte_swx_port_in_stats stats;
		rte_swx_ctl_pipeline_port_in_stats_read(pipeline, port, &stats);
		total += stats.n_pkts;
	}
	return total;
}

static int forward(void *unused __rte_unused)
{
	struct core *core = this_core();
	struct rte_swx_pipeline *pipeline = pipelines[rte_lcore_index(-1)];
	uint64_t received = 0;

	printf("p4fleet-swx: forwarding on lcore %u\n", rte_lcore_id());
	for (;;) {
		core->resting = false;
		for (unsigned idle_rounds = 0; idle_rounds < IDLE_ROUNDS_BEFORE_REST; core->rounds++) {
			run_in_turn(pipeline, INSTRUCTIONS_PER_ROUND);
			rte_swx_pipeline_flush(pipeline);
			uint64_t before = received;
			received = frames_received(pipeline);
			idle_rounds = received == before ? idle_rounds + 1 : 0;
		}
		core->resting = true;
		wait_for_frames();
	}
	return 0;
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	int used = rte_eal_init(argc, argv);
	if (used < 0)
		errx(1, "cannot start DPDK: %s", rte_strerror(rte_errno));
	if (argc - used < 3)
		errx(2, "usage: p4fleet-swx EAL-OPTIONS -- PIPELINE.so DEVICE...");
	const char *library = argv[used + 1];
	devices = argv + used + 2;
	device_count = argc - used - 2;

	unsigned buffers = rte_lcore_count() * (device_count * 2 * (RING_SIZE + BURST) + 2 * POOL_CACHE);
	pool = rte_pktmbuf_pool_create("frames", buffers, POOL_CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE, rte_socket_id());
	if (!pool)
		errx(1, "cannot allocate %u frame buffers: give the program more memory", buffers);
	for (unsigned port = 0; port < device_count; port++)
		start_device(devices[port]);

	wait_for_program();
	first = first_port();
	for (unsigned core = 0; core < rte_lcore_count(); core++)
		pipelines[core] = build_pipeline(library, core);
	control_tables(pipelines, rte_lcore_count());
	share_registers();
	serve_channel();
	return rte_eal_mp_remote_launch(forward, NULL, CALL_MAIN);
}
