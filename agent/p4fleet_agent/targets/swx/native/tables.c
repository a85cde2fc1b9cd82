/* Applies the agent's entries to SWX pipelines. A line is a table's name, then DPDK's own syntax.
 *
 * DPDK keeps two copies of a pipeline's tables, and a commit turns the pipeline to the other. Its own way of adding
 * an entry first searches a list of all, so here keyed entries go into the spare copy directly.
 */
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

struct table {
	struct rte_swx_ctl_table_info info;
	struct rte_swx_table_ops ops; /* Without `add`, it must be built anew for each change. */
	struct rte_swx_table_params params;
	char keyed[RTE_SWX_CTL_NAME_SIZE + 8], unkeyed[RTE_SWX_CTL_NAME_SIZE + 8]; /* How its lines begin. */
};

static struct control {
	struct rte_swx_ctl_pipeline *dpdk;
	struct rte_swx_table_state *in_use, *spare;
} controls[RTE_MAX_LCORE];
static struct table *tables;
static unsigned table_count;
static char failure[256];
static __thread bool committing;
struct rte_swx_pipeline **all_pipelines;

/* A commit swaps the tables, sleeps 100 us in the hope that every core has noticed, and changes the
 * old ones. On a busy machine that is not enough, so this stands in for that sleep. */
int usleep(useconds_t microseconds)
{
	if (committing) {
		wait_for_cores();
		return 0;
	}
	return nanosleep(&(struct timespec){microseconds / 1000000, microseconds % 1000000 * 1000L}, NULL);
}

static void free_entry(struct rte_swx_table_entry *entry)
{
	if (entry) {
		free(entry->key);
		free(entry->key_mask);
		free(entry->action_data);
		free(entry);
	}
}

static struct rte_swx_table_entry *parse(const struct table *table, const char *line)
{
	const char *name = table->info.name;
	struct rte_swx_table_entry *entry = rte_swx_ctl_pipeline_table_entry_read(controls->dpdk, name, line + strlen(name), NULL);

	if (!entry)
		snprintf(failure, sizeof(failure), "INVALID_ARGUMENT: DPDK does not take: %s", line);
	return entry;
}

static bool no_room(const struct table *table)
{
	snprintf(failure, sizeof(failure), "RESOURCE_EXHAUSTED: they do not fit table %s; give the program more memory, or the table a larger size",
		 table->info.name);
	return false;
}

/* Returns how many it has done. */
static size_t for_each_entry(const struct table *table, struct lines lines, rte_swx_table_add_t operation, void *object)
{
	for (size_t done = 0; done < lines.count; done++) {
		struct rte_swx_table_entry *entry = parse(table, lines.line[done]);
		bool is_done = entry && (!operation(object, entry) || no_room(table));
		free_entry(entry);
		if (!is_done)
			return done;
	}
	return lines.count;
}

static bool edit(const struct table *table, void *object, struct lines removed, struct lines added)
{
	removed = lines_of(table->keyed, removed);
	added = lines_of(table->keyed, added);
	for_each_entry(table, removed, table->ops.del, object);
	return for_each_entry(table, added, table->ops.add, object) == added.count;
}

static int compare_priorities(const void *a, const void *b)
{
	uint32_t first = (*(struct rte_swx_table_entry *const *)a)->key_priority;
	uint32_t second = (*(struct rte_swx_table_entry *const *)b)->key_priority;

	return (first > second) - (first < second);
}

/* Returns NULL if it cannot be built. */
static void *build(struct table *table, struct lines lines)
{
	struct rte_swx_table_entry **entries = calloc(lines.count + 1, sizeof(*entries));
	struct rte_swx_table_entry_list list = TAILQ_HEAD_INITIALIZER(list);
	void *object = NULL;
	size_t count = 0;

	for (; count < lines.count && (entries[count] = parse(table, lines.line[count])); count++) {
		const char *priority = strstr(lines.line[count] + strlen(table->keyed), " priority ");
		if (priority && priority < strstr(lines.line[count], " action ")) /* Beside an lpm key, DPDK has ignored it. */
			entries[count]->key_priority = strtoul(priority + strlen(" priority "), NULL, 10);
	}
	if (count == lines.count) {
		qsort(entries, count, sizeof(*entries), compare_priorities);
		for (uint32_t i = 0, rank = 0, last = 0; i < count; i++) { /* DPDK's priorities have only 29 bits. */
			rank += entries[i]->key_priority != last;
			last = entries[i]->key_priority;
			entries[i]->key_priority = rank;
			TAILQ_INSERT_TAIL(&list, entries[i], node);
		}
		if (!(object = table->ops.create(&table->params, &list, table->info.args, rte_socket_id())))
			no_room(table);
	}
	while (count)
		free_entry(entries[--count]);
	free(entries);
	return object;
}

static bool is_touched(const struct table *table, struct change change)
{
	return lines_of(table->keyed, change.removed).count || lines_of(table->keyed, change.added).count;
}

static bool prepare(struct control *control, unsigned id, struct change change)
{
	struct table *table = &tables[id];
	struct lines defaults = lines_of(table->unkeyed, change.added);

	if (defaults.count) {
		struct rte_swx_table_entry *entry = parse(table, defaults.line[0]);
		bool is_taken = entry && !rte_swx_ctl_pipeline_table_default_entry_add(control->dpdk, table->info.name, entry);
		free_entry(entry);
		if (!is_taken) {
			snprintf(failure, sizeof(failure), "INVALID_ARGUMENT: DPDK does not take: %s", defaults.line[0]);
			return false;
		}
	}
	if (!is_touched(table, change))
		return true;
	if (table->ops.add)
		return edit(table, control->spare[id].obj, change.removed, change.added);

	struct lines lines;
	control->spare[id].obj = NULL;
	if (without_ranges(lines_of(table->keyed, change.result), &lines) || no_room(table))
		control->spare[id].obj = build(table, lines);
	free_lines(lines);
	return control->spare[id].obj;
}

/* Makes the spare copy like the one in use, from which it differs by these lines. */
static void catch_up(struct control *control, struct change change)
{
	for (unsigned id = 0; id < table_count; id++) {
		void **object = &control->spare[id].obj;
		if (!is_touched(&tables[id], change))
			continue;
		if (tables[id].ops.add) {
			edit(&tables[id], *object, change.removed, change.added);
		} else if (*object != control->in_use[id].obj) {
			tables[id].ops.free(*object);
			*object = control->in_use[id].obj;
		}
	}
}

static void commit(unsigned core)
{
	struct control *control = &controls[core];

	control->spare = control->in_use;
	rte_swx_ctl_pipeline_commit(control->dpdk, 1);
	rte_swx_pipeline_table_state_get(all_pipelines[core], &control->in_use);
}

const char *change_entries(struct change change)
{
	const char *refusal = check_meters(change.added);
	bool fits = true;

	if (refusal)
		return refusal;
	for (unsigned core = 0; core < rte_lcore_count(); core++)
		for (unsigned id = 0; id < table_count && fits; id++)
			fits = prepare(&controls[core], id, change);
	committing = true;
	for (unsigned core = 0; core < rte_lcore_count(); core++) {
		if (fits)
			commit(core);
		else
			rte_swx_ctl_pipeline_abort(controls[core].dpdk);
		catch_up(&controls[core], fits ? change : (struct change){.removed = change.added, .added = change.removed});
	}
	committing = false;
	if (!fits)
		return failure;
	change_meters(change.removed, change.added);
	move_cpu_port(change.result);
	return NULL;
}

/* What DPDK worked out when it built the table, but does not tell. */
static struct rte_swx_table_params params_of(struct rte_swx_pipeline *pipeline, unsigned id, const struct rte_swx_ctl_table_info *info)
{
	struct rte_swx_ctl_table_match_field_info fields[info->n_match_fields + 1];
	struct rte_swx_table_params params = {.match_type = RTE_SWX_TABLE_MATCH_WILDCARD, .key_offset = UINT32_MAX, .n_keys_max = info->size};
	unsigned end = 0;

	for (unsigned n = 0; n < info->n_match_fields; n++) {
		rte_swx_ctl_table_match_field_info_get(pipeline, id, n, &fields[n]);
		params.key_offset = RTE_MIN(params.key_offset, fields[n].offset / 8);
		end = RTE_MAX(end, (fields[n].offset + fields[n].n_bits) / 8);
	}
	params.key_size = end ? end - params.key_offset : 0;
	params.key_mask0 = calloc(1, params.key_size + 1);
	for (unsigned n = 0; n < info->n_match_fields; n++)
		memset(params.key_mask0 + fields[n].offset / 8 - params.key_offset, 0xff, fields[n].n_bits / 8);
	for (unsigned n = 0; n < info->n_actions; n++) {
		struct rte_swx_ctl_table_action_info use;
		struct rte_swx_ctl_action_info action;
		struct rte_swx_ctl_action_arg_info argument;
		unsigned size = 0;
		rte_swx_ctl_table_action_info_get(pipeline, id, n, &use);
		rte_swx_ctl_action_info_get(pipeline, use.action_id, &action);
		for (unsigned each = 0; each < action.n_args; each++, size += argument.n_bits / 8)
			rte_swx_ctl_action_arg_info_get(pipeline, use.action_id, each, &argument);
		params.action_data_size = RTE_MAX(params.action_data_size, size);
	}
	return params;
}

static bool has_one_prefix(unsigned id)
{
	unsigned prefixes = 0, others = 0;

	for (unsigned n = 0; n < tables[id].info.n_match_fields; n++) {
		struct rte_swx_ctl_table_match_field_info field;
		rte_swx_ctl_table_match_field_info_get(*all_pipelines, id, n, &field);
		if (field.match_type == RTE_SWX_TABLE_MATCH_LPM && field.n_bits <= UINT8_MAX)
			prefixes++;
		else if (field.match_type != RTE_SWX_TABLE_MATCH_EXACT)
			others++;
	}
	return prefixes == 1 && !others;
}

/* It takes its memory for all of its size at once. A table for which that is too much stays DPDK's own. */
static void make_prefix_table(unsigned id)
{
	void *copies[2 * RTE_MAX_LCORE];
	unsigned made = 0;

	while (made < 2 * rte_lcore_count() && (copies[made] = new_prefix_table(&tables[id].params)))
		made++;
	if (made < 2 * rte_lcore_count()) {
		while (made)
			free_prefix_table(copies[--made]);
		return;
	}
	for (unsigned core = 0; core < rte_lcore_count(); core++) {
		tables[id].ops.free(controls[core].in_use[id].obj);
		controls[core].in_use[id].obj = copies[--made];
		controls[core].spare[id].obj = copies[--made];
		look_up_prefixes_in(all_pipelines[core], id);
	}
	tables[id].ops = prefix_table_ops;
}

void control_tables(struct rte_swx_pipeline **pipelines, unsigned count)
{
	struct rte_swx_ctl_pipeline_info info;

	all_pipelines = pipelines;
	for (unsigned core = 0; core < count; core++) {
		if (!(controls[core].dpdk = rte_swx_ctl_pipeline_create(pipelines[core])))
			errx(1, "cannot set up the tables: give the program more memory");
		rte_swx_pipeline_table_state_get(pipelines[core], &controls[core].in_use);
		commit(core); /* Only so can both copies be found. */
	}
	rte_swx_ctl_pipeline_info_get(*pipelines, &info);
	tables = calloc(info.n_tables + 1, sizeof(*tables));
	for (; table_count < info.n_tables; table_count++) {
		struct table *table = &tables[table_count];
		rte_swx_ctl_table_info_get(*pipelines, table_count, &table->info);
		rte_swx_ctl_table_ops_get(*pipelines, table_count, &table->ops, &(int){0});
		table->params = params_of(*pipelines, table_count, &table->info);
		snprintf(table->keyed, sizeof(table->keyed), "%s match", table->info.name);
		snprintf(table->unkeyed, sizeof(table->unkeyed), "%s action", table->info.name);
		if (has_one_prefix(table_count))
			make_prefix_table(table_count);
	}
}
