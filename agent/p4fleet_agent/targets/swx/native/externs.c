/* Meters, and counters and registers, which to the SWX pipeline are both arrays of numbers.
 * Each core has meters and counters of its own, and all use the registers of the first.
 *
 * A counter's name is "PACKETS,BYTES": those of its two arrays, of which either may be empty.
 * The agent's line for a meter is "@meter ARRAY INDEX CIR,CBS,PIR,PBS".
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_lcore.h>
#include <rte_meter.h>
#include <rte_swx_ctl.h>

#include "../../dpdk/native/channel.h"
#include "../../dpdk/native/cores.h"
#include "tables.h"

static const char *const no_such_cell = "the pipeline has no such cell";

static bool access_sum(const char *array, unsigned index, uint64_t *sum, bool setting)
{
	uint64_t total = 0, own = 0;

	for (unsigned core = 0; *array && core < rte_lcore_count(); core++, total += own)
		if (setting ? rte_swx_ctl_pipeline_regarray_write(all_pipelines[core], array, index, core ? 0 : *sum) :
			      rte_swx_ctl_pipeline_regarray_read(all_pipelines[core], array, index, &own))
			return false;
	*sum = setting ? *sum : total;
	return true;
}

const char *access_counter(const char *name, unsigned index, struct counts *counts, bool setting)
{
	char *bytes = strdupa(name), *packets = strsep(&bytes, ",");

	return bytes && access_sum(packets, index, &counts->packets, setting) && access_sum(bytes, index, &counts->bytes, setting) ?
		       NULL : no_such_cell;
}

const char *access_hits(const char *line, struct counts *counts, bool setting)
{
	return "the SWX pipeline has no direct counters";
}

const char *access_register(const char *name, unsigned index, unsigned __int128 *value, bool setting)
{
	uint64_t own;

	if (setting ? rte_swx_ctl_pipeline_regarray_write(*all_pipelines, name, index, *value) :
		      rte_swx_ctl_pipeline_regarray_read(*all_pipelines, name, index, &own))
		return no_such_cell;
	*value = setting ? *value : own;
	return NULL;
}

const char *check_meters(struct lines added)
{
	bool has_several = lines_of("@meter", added).count && rte_lcore_count() > 1;

	return has_several ? "UNIMPLEMENTED: each core of an SWX pipeline has meters of its own, so they can be set only with one core" : NULL;
}

/* DPDK keeps rates in profiles. Ours are named by their rates, and one that is in use is not deleted. */
static void set_meters(struct lines lines, bool adding)
{
	for (size_t i = 0; i < lines.count; i++) {
		char array[RTE_SWX_CTL_NAME_SIZE] = "", profile[RTE_SWX_CTL_NAME_SIZE] = "";
		struct rte_meter_trtcm_params rates = {0};
		unsigned index = 0;
		sscanf(lines.line[i], "@meter %63s %u %63s", array, &index, profile);
		sscanf(profile, "%" SCNu64 ",%" SCNu64 ",%" SCNu64 ",%" SCNu64, &rates.cir, &rates.cbs, &rates.pir, &rates.pbs);
		if (adding) {
			rte_swx_ctl_meter_profile_add(*all_pipelines, profile, &rates);
			rte_swx_ctl_meter_set(*all_pipelines, array, index, profile);
		} else {
			rte_swx_ctl_meter_reset(*all_pipelines, array, index);
			wait_for_cores();
			rte_swx_ctl_meter_profile_delete(*all_pipelines, profile);
		}
	}
}

void change_meters(struct lines removed, struct lines added)
{
	set_meters(lines_of("@meter", removed), false);
	set_meters(lines_of("@meter", added), true);
}
