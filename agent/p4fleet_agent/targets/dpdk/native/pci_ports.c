#include "pci_ports.h"

#include <err.h>
#include <inttypes.h>

#include <rte_ethdev.h>

#include "cores.h"
#include "hold.h"
#include "ports.h"

static char addresses[RTE_MAX_ETHPORTS][RTE_ETH_NAME_MAX_LEN]; /* Empty for any other device. */
static atomic_bool are_open;

#define FOR_EACH_PCI_PORT(id) \
	for (uint16_t id = 0; id < RTE_MAX_ETHPORTS; id++) \
		if (*addresses[id])

static uint16_t discard_until_open(uint16_t id __rte_unused, uint16_t core __rte_unused, struct rte_mbuf *frames[],
				   uint16_t count, uint16_t room __rte_unused, void *own __rte_unused)
{
	if (likely(are_open && !is_held()))
		return count;
	rte_pktmbuf_free_bulk(frames, count);
	return 0;
}

void close_pci_ports(void)
{
	uint16_t id;

	RTE_ETH_FOREACH_DEV(id) {
		if (is_kernel_port(id))
			continue;
		rte_eth_dev_get_name_by_port(id, addresses[id]);
		for (unsigned core = 0; core < rte_lcore_count(); core++)
			if (!rte_eth_add_rx_callback(id, core, discard_until_open, NULL))
				errx(1, "%s: cannot keep it closed: give the program more memory", addresses[id]);
	}
}

void open_pci_ports(void)
{
	if (are_open)
		return;
	FOR_EACH_PCI_PORT(id)
		rte_eth_stats_reset(id);
	are_open = true;
}

void print_pci_counts(FILE *out, uint64_t drops[])
{
	uint64_t errors = 0;

	FOR_EACH_PCI_PORT(id) {
		struct rte_eth_stats stats;
		if (rte_eth_stats_get(id, &stats))
			continue;
		drops[DROP_RING_FULL] += stats.imissed;
		drops[DROP_PORT_REFUSED] += stats.oerrors;
		errors += stats.ierrors;
		fprintf(out, "pci %s %" PRIu64 " %" PRIu64 "\n", addresses[id], stats.ipackets + stats.imissed + stats.ierrors,
			stats.opackets);
	}
	if (errors)
		fprintf(out, "drop receiveError %" PRIu64 "\n", errors);
}

void print_pci_ports_without_carrier(FILE *out)
{
	FOR_EACH_PCI_PORT(id) {
		struct rte_eth_link link;
		if (!rte_eth_link_get_nowait(id, &link) && link.link_status == RTE_ETH_LINK_DOWN)
			fprintf(out, "%s\n", addresses[id]);
	}
}
