/* Makes the registers of a bare .spec one for all cores. A translated P4 program does that itself, in runtime.h.
 *
 * A register is an array that some instruction reads or writes, and does not just add to. The instructions do not say
 * where an update begins and ends, so with registers the cores take turns.
 */
#include <dlfcn.h>
#include <sched.h>
#include <stdatomic.h>

#include <rte_lcore.h>

#include "rte_swx_pipeline_internal.h"
#include "rte_swx_pipeline_spec.h"
#include "tables.h"

static bool takes_turns;
static atomic_uint next_ticket, turn;

static void share(const char *name)
{
	struct regarray *array;

	TAILQ_FOREACH(array, &all_pipelines[0]->regarrays, node)
		for (unsigned core = 1; core < rte_lcore_count() && !strcmp(array->name, name); core++) {
			all_pipelines[core]->regarray_runtime[array->id] = all_pipelines[0]->regarray_runtime[array->id];
			takes_turns = true;
		}
}

static void share_those_of(const char **instructions, unsigned count)
{
	for (unsigned n = 0; n < count; n++) {
		const char *label_end = strstr(instructions[n], " : "), *text = label_end ? label_end + 3 : instructions[n];
		char name[RTE_SWX_INSTRUCTION_SIZE];
		if (sscanf(text, "regrd %*s %s", name) == 1 || sscanf(text, "regwr %s", name) == 1)
			share(name);
	}
}

void share_registers(void)
{
	const struct pipeline_spec *spec = dlsym(all_pipelines[0]->lib, "pipeline_spec");

	for (unsigned n = 0; n < spec->n_actions; n++)
		share_those_of(spec->actions[n].instructions, spec->actions[n].n_instructions);
	for (unsigned n = 0; n < spec->n_apply; n++)
		share_those_of(spec->apply[n].instructions, spec->apply[n].n_instructions);
}

void run_in_turn(struct rte_swx_pipeline *pipeline, unsigned instructions)
{
	if (!takes_turns)
		return rte_swx_pipeline_run(pipeline, instructions);
	for (unsigned ticket = next_ticket++; turn != ticket;)
		sched_yield();
	rte_swx_pipeline_run(pipeline, instructions);
	/* A turn ends only where one core, too, would go on with another frame. */
	for (unsigned thread = pipeline->thread_id; thread == pipeline->thread_id && instructions--;)
		rte_swx_pipeline_run(pipeline, 1);
	turn++;
}
