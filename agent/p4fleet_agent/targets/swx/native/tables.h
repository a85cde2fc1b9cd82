#pragma once
#include "../../dpdk/native/lines.h"

struct rte_swx_pipeline;

/* One for each core. */
extern struct rte_swx_pipeline **all_pipelines;

/* From now on, the channel changes these. */
void control_tables(struct rte_swx_pipeline **pipelines, unsigned count);

/* To the port that these lines give. */
void move_cpu_port(struct lines held);

/* The first returns NULL, or why the second must not be called. */
const char *check_meters(struct lines added);
void change_meters(struct lines removed, struct lines added);
