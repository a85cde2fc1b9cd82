/* Adds a row to one copy of a table, or removes it. No core may be using that copy. */
#include <rte_hash.h>
#include <rte_lpm.h>
#include <rte_lpm6.h>

enum { MAX_KEY = 128, MAX_PLACE = 32, MAX_EXACT_ENTRIES = 100000 };

extern void create_ext_table(lookup_table_t *table, void *own, int socket);

/* t4p4s's `content` points at the entry. In a ternary table, the value and the mask follow it. */
struct row {
	struct hits *hits;
	struct options *options; /* In place of the entry, if an action profile gives the action. */
	char place[MAX_PLACE];
	uint8_t entry[] __rte_aligned(16);
};

struct row_key {
	const char *place; /* The length of a prefix, or what the rows of a ternary table are sorted by. */
	union {
		uint8_t bytes[2 * MAX_KEY];
		uint32_t number;
	};
};

/* What t4p4s's LPM table lacks. */
static struct extras {
	uint8_t *catch_all; /* DPDK has no /0. */
	unsigned *free_indexes, free_count;
} all_extras[NB_TABLES + 1][NB_SOCKETS][NB_REPLICA];

static inline struct extras *extras_of(const lookup_table_t *table)
{
	return &all_extras[table->id][table->socketid][table->instance];
}

static inline struct row *row_of(void *entry)
{
	return (struct row *)((uint8_t *)entry - offsetof(struct row, entry));
}

struct counts *counts_of(void *entry)
{
	return &row_of(entry)->hits->counts;
}

struct meter *meter_of(void *entry)
{
	return &row_of(entry)->hits->meter;
}

void note_hit(void *entry)
{
	__atomic_store_n(&row_of(entry)->hits->idle.was_hit, true, __ATOMIC_RELAXED);
}

void *chosen_entry(void *entry, uint64_t hash)
{
	return row_of(entry)->options ? choose(row_of(entry)->options, hash) : entry;
}

/* t4p4s gives every exact table 1,024 slots, whatever its size. A cuckoo hash fails before it is full. */
void exact_create(lookup_table_t *table, int socket)
{
	char name[RTE_HASH_NAMESIZE];
	int size = table->max_size == MAX_TABLE_SIZE ? HASH_ENTRIES : RTE_MIN(table->max_size, MAX_EXACT_ENTRIES);

	snprintf(name, sizeof(name), "%d_exact_%d_%d", table->id, socket, table->instance);
	table->max_size = RTE_MAX(2 * size, HASH_ENTRIES); /* A key may get any slot's number. */
	struct rte_hash *hash = rte_hash_create(&(struct rte_hash_parameters){
		.name = name, .entries = table->max_size, .key_len = table->entry.key_size, .socket_id = socket});
	if (!hash)
		rte_exit_with_errno("create exact table", name);
	create_ext_table(table, hash, socket);
}

static bool has_short_prefixes(const lookup_table_t *table)
{
	return table->entry.key_size <= sizeof(uint32_t);
}

static bool link_prefix(lookup_table_t *table, struct row_key *key, uint8_t *entry)
{
	extended_table_t *held = table->table;
	struct extras *extras = extras_of(table);
	unsigned length = atoi(key->place), index = extras->free_count ? extras->free_indexes[extras->free_count - 1] : held->size;

	if (!length)
		return (extras->catch_all = entry);
	if (index >= table->max_size || (has_short_prefixes(table) ? rte_lpm_add(held->rte_table, key->number, length, index) :
								     rte_lpm6_add(held->rte_table, (void *)key->bytes, length, index)))
		return false;
	if (extras->free_count)
		extras->free_count--;
	else
		held->size++;
	return (held->content[index] = entry);
}

static uint8_t *unlink_prefix(lookup_table_t *table, struct row_key *key)
{
	extended_table_t *held = table->table;
	struct extras *extras = extras_of(table);
	unsigned length = atoi(key->place);
	uint32_t index;

	if (!length)
		return __atomic_exchange_n(&extras->catch_all, NULL, __ATOMIC_RELAXED);
	if (has_short_prefixes(table) ? rte_lpm_is_rule_present(held->rte_table, key->number, length, &index) != 1 ||
						rte_lpm_delete(held->rte_table, key->number, length) :
					rte_lpm6_is_rule_present(held->rte_table, (void *)key->bytes, length, &index) != 1 ||
						rte_lpm6_delete(held->rte_table, (void *)key->bytes, length))
		return NULL;
	extras->free_indexes = extras->free_indexes ?: calloc(table->max_size, sizeof(unsigned));
	extras->free_indexes[extras->free_count++] = index;
	return held->content[index];
}

static unsigned rows_before(const extended_table_t *held, const char *place)
{
	unsigned low = 0, high = held->size;

	while (low < high) {
		unsigned middle = (low + high) / 2;
		if (strcmp(row_of(held->content[middle])->place, place) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static bool link_ternary(lookup_table_t *table, struct row_key *key, uint8_t *entry)
{
	extended_table_t *held = table->table;
	unsigned at = rows_before(held, key->place);

	if (held->size == table->max_size)
		return false;
	memcpy(entry + table->entry.action_size, key->bytes, 2 * table->entry.key_size);
	memmove(&held->content[at + 1], &held->content[at], (held->size++ - at) * sizeof(entry));
	return (held->content[at] = entry);
}

static uint8_t *unlink_ternary(lookup_table_t *table, struct row_key *key)
{
	extended_table_t *held = table->table;

	for (unsigned at = rows_before(held, key->place); at < held->size; at++) {
		uint8_t *entry = held->content[at];
		if (strcmp(row_of(entry)->place, key->place))
			break;
		if (!memcmp(entry + table->entry.action_size, key->bytes, 2 * table->entry.key_size)) {
			memmove(&held->content[at], &held->content[at + 1], (--held->size - at) * sizeof(entry));
			return entry;
		}
	}
	return NULL;
}

static bool link_exact(lookup_table_t *table, struct row_key *key, uint8_t *entry)
{
	extended_table_t *held = table->table;
	int index = rte_hash_add_key(held->rte_table, key->bytes);

	return index >= 0 && (held->content[index] = entry);
}

static uint8_t *unlink_exact(lookup_table_t *table, struct row_key *key)
{
	extended_table_t *held = table->table;
	int index = rte_hash_del_key(held->rte_table, key->bytes);

	return index < 0 ? NULL : held->content[index];
}

static void free_row(uint8_t *entry)
{
	if (entry) {
		release_hits(row_of(entry)->hits);
		free_options(row_of(entry)->options);
		free(row_of(entry));
	}
}

static bool add_row(lookup_table_t *table, struct row_key *key, char *call, const char *line)
{
	bool is_ternary = table->type == LOOKUP_ternary;
	struct row *row = calloc(1, sizeof(*row) + table->entry.action_size + (is_ternary ? 2 * table->entry.key_size : 0));

	if (!row)
		return false;
	row->hits = has_cells[table->id] ? use_hits(line) : NULL;
	call = row->hits ? set_timeout(&row->hits->idle, call, line) : call;
	strncpy(row->place, key->place, sizeof(row->place) - 1);
	bool is_read = *call == '=' ? !!(row->options = read_options(table->id, call + 1)) : read_call(table->id, call, row->entry);
	if (is_read && (is_ternary ? link_ternary : table->type == LOOKUP_lpm ? link_prefix : link_exact)(table, key, row->entry))
		return true;
	free_row(row->entry);
	return false;
}

/* The row need not be there. */
static void remove_row(lookup_table_t *table, struct row_key *key)
{
	free_row((table->type == LOOKUP_ternary ? unlink_ternary : table->type == LOOKUP_lpm ? unlink_prefix : unlink_exact)(table, key));
}
