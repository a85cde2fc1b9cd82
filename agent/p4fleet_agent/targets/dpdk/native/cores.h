/* What each forwarding core tells the thread that serves the channel. Only the core itself writes it. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include <rte_common.h>
#include <rte_lcore.h>

enum drop {
	DROP_PROGRAM,
	DROP_NO_SUCH_PORT,
	DROP_RING_FULL,
	DROP_TOO_LONG,
	DROP_TOO_SHORT,
	DROP_PORT_REFUSED,
	DROP_REASONS,
};

extern struct core {
	atomic_ulong rounds; /* Of the forwarding loop. */
	atomic_bool resting;
	volatile uint64_t drops[DROP_REASONS];
} __rte_cache_aligned cores[RTE_MAX_LCORE];

static inline struct core *this_core(void)
{
	return &cores[rte_lcore_id()];
}

static inline void count_drop(enum drop reason)
{
	this_core()->drops[reason]++;
}

/* Returns once no core can still be using what it was using at the call. */
void wait_for_cores(void);
