/* A switch on DPDK's SWX pipeline: p4fleet-swx EAL-OPTIONS -- PIPELINE.so DEVICE...
 *
 * Each core runs its own copy of the pipeline, on its own queue of every device.
 */
#include <err.h>
#include <poll.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include <rte_errno.h>
#include <rte_ethdev.h>
#include <rte_swx_ctl.h>
#include <rte_swx_pipeline.h>

#include "swx-tables.h"

enum {
	RING_SIZE = 512,
	BURST = 32,
	POOL_CACHE = 128,
	/* The pipeline does not check a port number, so the unused ones up to here discard.
	 * It drops by sending to the last. */
	OUTPUTS = 513,
	INSTRUCTIONS_PER_ROUND = 1024,
	IDLE_ROUNDS_BEFORE_REST = 16,
	REST_MICROSECONDS = 200,
	MAX_FDS = 2100, /* Room for 16 ports on 128 cores. */
};

static struct rte_swx_pipeline *pipelines[RTE_MAX_LCORE];
static struct {
	atomic_ulong rounds;
	atomic_bool busy;
} __rte_cache_aligned cores[RTE_MAX_LCORE];
static unsigned device_count;
static struct pollfd sockets[MAX_FDS];
static unsigned socket_count;

static void check(int status, const char *device, const char *action)
{
	if (status < 0)
		errx(1, "%s: cannot %s: %s", device, action, rte_strerror(-status));
}

static void start_device(const char *name, struct rte_mempool *pool)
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

static struct rte_swx_pipeline *build_pipeline(const char *library, char **devices, unsigned queue)
{
	char *text, name[RTE_RING_NAMESIZE];
	size_t size;
	FILE *io = open_memstream(&text, &size);

	snprintf(name, sizeof(name), "pipeline%u", queue);
	if (!rte_ring_create(name, 2, rte_socket_id(), 0))
		check(-rte_errno, name, "make a ring");
	fprintf(io, "mirroring slots 4 sessions 256\n");
	for (unsigned port = 0; port < rte_align32pow2(device_count); port++) { /* DPDK wants a power of two. */
		if (port < device_count)
			fprintf(io, "port in %u ethdev %s rxq %u bsz %u\n", port, devices[port], queue, BURST);
		else
			fprintf(io, "port in %u ring %s bsz 1\n", port, name);
	}
	for (unsigned port = 0; port < OUTPUTS; port++) {
		if (port < device_count)
			fprintf(io, "port out %u ethdev %s txq %u bsz %u\n", port, devices[port], queue, BURST);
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

/* The af_packet driver does not tell its sockets, and we want to sleep on them. */
static void find_sockets(void)
{
	for (int fd = 0; fd < MAX_FDS && socket_count < device_count * rte_lcore_count(); fd++) {
		int domain;
		socklen_t size = sizeof(domain);
		if (!getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &domain, &size) && domain == AF_PACKET)
			sockets[socket_count++] = (struct pollfd){.fd = fd, .events = POLLIN};
	}
}

static void rest(void)
{
	if (socket_count < device_count * rte_lcore_count()) { /* A PCI port cannot wake us. */
		usleep(REST_MICROSECONDS);
		return;
	}
	struct pollfd own[socket_count];
	memcpy(own, sockets, sizeof(own));
	poll(own, socket_count, -1);
	for (unsigned i = 0; i < socket_count; i++) {
		int error; /* A link that went down is reported until someone reads the error. */
		if (own[i].revents & POLLERR)
			getsockopt(own[i].fd, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof(error)});
	}
}

static uint64_t frames_received(struct rte_swx_pipeline *pipeline)
{
	uint64_t total = 0;

	for (unsigned port = 0; port < device_count; port++) {
		struct rte_swx_port_in_stats stats;
		rte_swx_ctl_pipeline_port_in_stats_read(pipeline, port, &stats);
		total += stats.n_pkts;
	}
	return total;
}

void wait_for_cores(void)
{
	for (unsigned core = 0; core < rte_lcore_count(); core++)
		for (unsigned long start = cores[core].rounds; cores[core].busy && cores[core].rounds - start < 3;)
			sched_yield();
}

static int forward(void *unused __rte_unused)
{
	unsigned core = rte_lcore_index(-1);
	struct rte_swx_pipeline *pipeline = pipelines[core];
	uint64_t received = 0;

	printf("p4fleet-swx: forwarding on lcore %u\n", rte_lcore_id());
	for (;;) {
		cores[core].busy = true;
		for (unsigned idle_rounds = 0; idle_rounds < IDLE_ROUNDS_BEFORE_REST; cores[core].rounds++) {
			rte_swx_pipeline_run(pipeline, INSTRUCTIONS_PER_ROUND);
			rte_swx_pipeline_flush(pipeline);
			uint64_t before = received;
			received = frames_received(pipeline);
			idle_rounds = received == before ? idle_rounds + 1 : 0;
		}
		cores[core].busy = false;
		rest();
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
	char **devices = argv + used + 2;
	device_count = argc - used - 2;

	unsigned buffers = rte_lcore_count() * (device_count * 2 * (RING_SIZE + BURST) + 2 * POOL_CACHE);
	struct rte_mempool *pool =
		rte_pktmbuf_pool_create("frames", buffers, POOL_CACHE, 0, RTE_MBUF_DEFAULT_BUF_SIZE, rte_socket_id());
	if (!pool)
		errx(1, "cannot allocate %u frame buffers: give the program more memory", buffers);
	for (unsigned port = 0; port < device_count; port++)
		start_device(devices[port], pool);

	for (unsigned core = 0; core < rte_lcore_count(); core++)
		pipelines[core] = build_pipeline(library, devices, core);
	follow_tables(pipelines, rte_lcore_count());
	find_sockets();
	return rte_eal_mp_remote_launch(forward, NULL, CALL_MAIN);
}
