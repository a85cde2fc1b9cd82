/* What the generated pipeline and glue.c know of each other. */
#pragma once
#include <rte_spinlock.h>
#include <time.h>

#include "../../dpdk/native/channel.h"
#include "../../dpdk/native/cores.h"
#include "../../dpdk/native/cpu_port.h"
#include "calculations.h"
#include "values.h"

/* A multicast group, or a clone session. */
struct group {
	unsigned id, max_bytes, count;
	struct replica {
		unsigned port, instance;
	} *replicas;
};

struct meter {
	rte_spinlock_t lock;
	unsigned lines; /* That give it rates. During a change they are two. */
	uint64_t refilled;
	struct bucket {
		double rate, burst, tokens;
	} committed, peak;
};

/* A field of a key or of a digest. t4p4s's controllers have a header's as on the wire, and others as C has them. */
struct part {
	unsigned width;
	bool is_little_endian;
};

#include "p4fleet_program.h"

extern struct registers registers;
extern struct counters counters;
extern struct meters meters;

/* Of the pipeline. */
void run_pipeline(packet *buffer, unsigned port, lookup_table_t **tables);

/* Each of these three takes the frame. */
void send_to(unsigned port, packet *frame);
void flood(unsigned ingress_port, packet *frame);
void discard(packet *frame, enum drop reason);

/* NULL if no buffer is free, which is counted. */
packet *copy_of(const packet *frame);

const struct group *find_group(unsigned id);
const struct group *find_session(unsigned id);

/* Of an entry that a lookup has hit. An empty group of a selector chooses NULL. */
struct counts *counts_of(void *entry);
struct meter *meter_of(void *entry);
void note_hit(void *entry);
void *chosen_entry(void *entry, uint64_t hash);

/* 0 is green, 1 yellow and 2 red. */
unsigned colour_of(struct meter *meter, unsigned amount);

/* Each field takes whole bytes of the sample. The parts end with one of no width. */
void report_digest(unsigned number, const char *type, const struct part *parts, const uint8_t *sample, unsigned length);

/* Since the switch started. */
uint64_t microseconds(void);

static inline void count_frame(struct counts *counts, unsigned length)
{
	__atomic_fetch_add(&counts->packets, 1, __ATOMIC_RELAXED);
	__atomic_fetch_add(&counts->bytes, length, __ATOMIC_RELAXED);
}
