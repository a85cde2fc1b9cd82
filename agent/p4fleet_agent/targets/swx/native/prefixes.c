/* A table with one lpm key, and otherwise exact ones. DPDK would build it anew for each change, as it does a ternary one.
 *
 * Here it is one of DPDK's exact tables, whose key ends in the prefix's rank: how many bits shorter than its field it
 * is. A lookup tries each rank that is in use, the longest prefix first.
 */
#include <stdlib.h>
#include <string.h>

#include <rte_lcore.h>
#include <rte_swx_table_em.h>

#include "rte_swx_pipeline_internal.h"
#include "tables.h"

#define EXACT rte_swx_table_exact_match_unoptimized_ops /* Its lookup ends in one call. */

enum { MAX_KEY = 63, RANKS = 256 };

struct prefixes {
	void *exact;
	unsigned key_offset, key_size, used_count;
	uint8_t used[RANKS], masks[RANKS][MAX_KEY];
	unsigned entries[RANKS];
};

static void make_key(const struct prefixes *table, unsigned rank, const uint8_t *from, uint8_t *key)
{
	for (unsigned i = 0; i < table->key_size; i++)
		key[i] = from[i] & table->masks[rank][i];
	key[table->key_size] = rank;
}

static int look_up(void *object, void *mailbox, uint8_t **fields, uint64_t *action, uint8_t **data, size_t *id, int *hit)
{
	const struct prefixes *table = object;
	uint8_t bytes[MAX_KEY + 1], *key = bytes;

	*hit = 0;
	for (unsigned n = 0; n < table->used_count && !*hit; n++) {
		make_key(table, table->used[n], *fields + table->key_offset, key);
		EXACT.lkp(table->exact, mailbox, &key, action, data, id, hit);
	}
	return 1;
}

static int change(struct prefixes *table, const struct rte_swx_table_entry *given, bool adding)
{
	struct rte_swx_table_entry entry = *given;
	uint8_t bytes[MAX_KEY + 1], rank = given->key_priority;
	int was_there;

	memcpy(table->masks[rank], given->key_mask, table->key_size);
	make_key(table, rank, given->key, entry.key = bytes);
	EXACT.lkp(table->exact, NULL, &entry.key, &(uint64_t){0}, &(uint8_t *){NULL}, &(size_t){0}, &was_there);
	int status = (adding ? EXACT.add : EXACT.del)(table->exact, &entry);
	if (!status && (table->entries[rank] += adding - was_there) <= 1) {
		table->used_count = 0;
		for (unsigned each = 0; each < RANKS; each++)
			if (table->entries[each])
				table->used[table->used_count++] = each;
	}
	return status;
}

static int add(void *table, struct rte_swx_table_entry *entry)
{
	return change(table, entry, true);
}

static int delete(void *table, struct rte_swx_table_entry *entry)
{
	return change(table, entry, false);
}

const struct rte_swx_table_ops prefix_table_ops = {.add = add, .del = delete, .lkp = look_up};

void *new_prefix_table(const struct rte_swx_table_params *params)
{
	struct rte_swx_table_params exact = {
		.match_type = RTE_SWX_TABLE_MATCH_EXACT,
		.key_size = params->key_size + 1,
		.action_data_size = params->action_data_size,
		.n_keys_max = params->n_keys_max,
	};
	struct prefixes *table = params->key_size <= MAX_KEY ? calloc(1, sizeof(*table)) : NULL;

	if (table && (table->exact = EXACT.create(&exact, NULL, NULL, rte_socket_id()))) {
		table->key_offset = params->key_offset;
		table->key_size = params->key_size;
		return table;
	}
	free(table);
	return NULL;
}

void free_prefix_table(void *object)
{
	struct prefixes *table = object;

	if (table)
		EXACT.free(table->exact);
	free(table);
}

void look_up_prefixes_in(struct rte_swx_pipeline *pipeline, unsigned table)
{
	for (unsigned thread = 0; thread < RTE_SWX_PIPELINE_THREADS_MAX; thread++)
		pipeline->threads[thread].tables[table].func = look_up;
}
