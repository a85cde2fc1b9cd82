#pragma once
#include <rte_swx_table.h>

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

/* Once, before any core forwards. Then every core runs its pipeline by the second. */
void share_registers(void);
void run_in_turn(struct rte_swx_pipeline *pipeline, unsigned instructions);

/* The lines with masks in place of each LOW..HIGH. The caller frees them. Returns false if they would be too many. */
bool without_ranges(struct lines lines, struct lines *result);

/* A table of prefixes that can be changed entry by entry. A new one is NULL if its key or its size is too large. */
extern const struct rte_swx_table_ops prefix_table_ops;
void *new_prefix_table(const struct rte_swx_table_params *params);
void free_prefix_table(void *table);
void look_up_prefixes_in(struct rte_swx_pipeline *pipeline, unsigned table);
