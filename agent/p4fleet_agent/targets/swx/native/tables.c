/* Applies the agent's entries to SWX pipelines. A line is a table's name, then DPDK's own syntax. */
#include "tables.h"

#include <err.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <rte_swx_ctl.h>

#include "../../dpdk/native/channel.h"
#include "../../dpdk/native/cores.h"

static struct rte_swx_ctl_pipeline *controls[RTE_MAX_LCORE];
static unsigned control_count;
static __thread bool committing;

/* A commit swaps the tables, sleeps 100 us in the hope that every core has noticed, and frees the
 * old ones. On a busy machine that is not enough, so this stands in for that sleep. */
int usleep(useconds_t microseconds)
{
	if (committing)
		wait_for_cores();
	return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L}, NULL);
}

static const char *change(const char *line, bool adding)
{
	static char failure[256];
	char table[256];
	int skip = 0;

	sscanf(line, "%255s %n", table, &skip);
	bool is_default = !strncmp(line + skip, "action", 6);
	if (is_default && !adding) /* Another default always follows. */
		return NULL;
	for (unsigned i = 0; i < control_count; i++) {
		struct rte_swx_table_entry *entry = rte_swx_ctl_pipeline_table_entry_read(controls[i], table, line + skip, NULL);
		int status = !entry     ? -1 :
			     is_default ? rte_swx_ctl_pipeline_table_default_entry_add(controls[i], table, entry) :
			     adding     ? rte_swx_ctl_pipeline_table_entry_add(controls[i], table, entry) :
					  rte_swx_ctl_pipeline_table_entry_delete(controls[i], table, entry);
		if (entry) {
			free(entry->key);
			free(entry->key_mask);
			free(entry->action_data);
			free(entry);
		}
		if (status) {
			snprintf(failure, sizeof(failure), "DPDK does not take: %s", line);
			return failure;
		}
	}
	return NULL;
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static const char *change_each_only_in(struct lines these, struct lines others, bool adding)
{
	const char *failure = NULL;

	for (size_t i = 0; i < these.count && !failure; i++)
		if (!bsearch(&these.line[i], others.line, others.count, sizeof(char *), compare))
			failure = change(these.line[i], adding);
	return failure;
}

const char *replace_entries(struct lines old, struct lines wanted)
{
	const char *failure = change_each_only_in(old, wanted, false);

	failure = failure ? failure : change_each_only_in(wanted, old, true);
	committing = true;
	for (unsigned i = 0; i < control_count; i++) {
		if (failure) {
			rte_swx_ctl_pipeline_abort(controls[i]);
		} else if (rte_swx_ctl_pipeline_commit(controls[i], 1)) {
			failure = "they do not fit; give the program more memory, or its tables a larger size";
			if (i) /* The cores would disagree. */
				errx(1, "entries: %s", failure);
		}
	}
	committing = false;
	return failure;
}

void control_tables(struct rte_swx_pipeline **pipelines, unsigned count)
{
	for (control_count = 0; control_count < count; control_count++)
		if (!(controls[control_count] = rte_swx_ctl_pipeline_create(pipelines[control_count])))
			errx(1, "cannot set up the tables: give the program more memory");
}
