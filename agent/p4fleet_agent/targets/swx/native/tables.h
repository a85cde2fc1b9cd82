#pragma once
#include <rte_swx_pipeline.h>

/* From now on, what the agent writes goes to the tables of these pipelines. Each write is one commit. */
void control_tables(struct rte_swx_pipeline **pipelines, unsigned count);
