#pragma once
#include <rte_swx_pipeline.h>

/* Keeps the tables of these pipelines as the agent wants them. Each change is one commit. */
void follow_tables(struct rte_swx_pipeline **pipelines, unsigned count);

/* Of switch.c: returns once no core can still be using what it was using at the call. */
void wait_for_cores(void);
