/* Applies the agent's entries to t4p4s's tables, of which each NUMA node has two copies.
 *
 * A changed table is filled anew in the copy that no core uses, and the cores then turn to that. So
 * a refusal changes nothing. A line is "TABLE PREFIX KEY ACTION PARAMETER...", the key and the
 * parameters in hex, as t4p4s holds them in memory. A default has "-" for a key. In a ternary table
 * the mask follows the key at once, and PREFIX is the row's number, padded so that lines sort by it.
 */
#include <rte_hash.h>

enum { MAX_KEY = 128, MAX_PARAMETERS = 64, MAX_EXACT_ENTRIES = 100000 };

extern struct socket_state state[NB_SOCKETS];
extern struct lcore_conf lcore_conf[RTE_MAX_LCORE];
extern lookup_table_t table_config[NB_TABLES];
extern void table_set_default_action(lookup_table_t *table, ENTRYBASE *entry);

typedef bool entry_maker(void *entry, p4_action_parameter_t **parameters, const char *action);
#define DECLARE(name) extern entry_maker name##_setup_entry;
FOR_EACH_TABLE(DECLARE)
#define LIST(name) [TABLE_##name] = name##_setup_entry,
static entry_maker *const make_entry[NB_TABLES + 1] = {FOR_EACH_TABLE(LIST)};

/* t4p4s gives every exact table 1,024 slots, whatever its size. A cuckoo hash fails before it is full. */
struct rte_hash *hash_create(int socket, const char *name, uint32_t key_size, rte_hash_function function)
{
	int size = table_config[atoi(name)].max_size; /* The name begins with the table's number. */
	unsigned slots = 2 * (size == MAX_TABLE_SIZE ? HASH_ENTRIES : RTE_MIN(size, MAX_EXACT_ENTRIES));
	struct rte_hash *hash = rte_hash_create(&(struct rte_hash_parameters){
		.name = name, .entries = RTE_MAX(slots, HASH_ENTRIES), .key_len = key_size, .hash_func = function, .socket_id = socket});

	if (!hash)
		rte_exit_with_errno("create exact table", name);
	return hash;
}

static void from_hex(const char *hex, void *bytes, size_t room)
{
	for (uint8_t *byte = bytes; room-- && hex[0] && hex[1]; hex += 2)
		*byte++ = (hex[0] % 16 + (hex[0] > '9') * 9) << 4 | (hex[1] % 16 + (hex[1] > '9') * 9);
}

static bool has_short_prefixes(const lookup_table_t *table)
{
	return table->type == LOOKUP_lpm && table->entry.key_size <= sizeof(uint32_t);
}

static void clear(lookup_table_t *table)
{
	extended_table_t *held = table->table;

	if (!held->size) /* Clearing an LPM table writes 64 MiB. */
		return;
	while (held->size)
		rte_free(held->content[--held->size]);
	if (table->type == LOOKUP_exact)
		rte_hash_reset(held->rte_table);
	else if (has_short_prefixes(table))
		rte_lpm_delete_all(held->rte_table);
	else if (table->type == LOOKUP_lpm)
		rte_lpm6_delete_all(held->rte_table);
}

static bool insert(lookup_table_t *table, const char *hex_key, unsigned prefix, const void *entry)
{
	extended_table_t *held = table->table;
	union { uint8_t bytes[2 * MAX_KEY]; uint32_t number; } key = {0};
	unsigned beside = table->type == LOOKUP_ternary ? 2 * table->entry.key_size : 0;
	uint8_t *copy = held->size < table->max_size ? rte_malloc_socket(NULL, table->entry.action_size + beside, 0, table->socketid) : NULL;

	if (!copy)
		return false;
	unsigned index = held->size++;
	held->content[index] = memcpy(copy, entry, table->entry.action_size);
	from_hex(hex_key, key.bytes, sizeof(key.bytes));
	if (table->type == LOOKUP_ternary)
		return memcpy(copy + table->entry.action_size, key.bytes, beside);
	if (table->type == LOOKUP_exact) /* A hash that has seen no deletion numbers its keys in order. */
		return rte_hash_add_key(held->rte_table, key.bytes) == index;
	if (has_short_prefixes(table))
		return !rte_lpm_add(held->rte_table, key.number, prefix, index);
	return !rte_lpm6_add(held->rte_table, (void *)key.bytes, prefix, index);
}

static bool add(lookup_table_t *table, const char *line)
{
	static p4_action_parameter_t values[MAX_PARAMETERS];
	p4_action_parameter_t *parameters[MAX_PARAMETERS];
	uint64_t entry[MAX_PARAMETERS * sizeof(values->bitmap) / sizeof(uint64_t) + 1] = {0};
	char *words = strdup(line), *rest = words + strlen(table->name) + 1;
	const char *prefix = strsep(&rest, " "), *key = strsep(&rest, " "), *action = strsep(&rest, " ");

	for (int n = 0; rest && n < MAX_PARAMETERS; n++) {
		parameters[n] = &values[n];
		from_hex(strsep(&rest, " "), values[n].bitmap, sizeof(values[n].bitmap));
	}
	bool added = make_entry[table->id](entry, parameters, action);
	if (added && *key == '-')
		table_set_default_action(table, (ENTRYBASE *)entry);
	else if (added)
		added = insert(table, key, atoi(prefix), entry);
	free(words);
	return added;
}

static struct lines lines_of(const char *name, struct lines all)
{
	struct lines own = {0};
	size_t length = strlen(name);

	for (size_t i = 0; i < all.count; i++)
		if (!strncmp(all.line[i], name, length) && all.line[i][length] == ' ' && !own.count++)
			own.line = &all.line[i];
	return own;
}

static bool differ(struct lines these, struct lines those)
{
	for (size_t i = 0; i < these.count && these.count == those.count; i++)
		if (strcmp(these.line[i], those.line[i]))
			return true;
	return these.count != those.count;
}

static lookup_table_t *spare_copy(int socket, int table)
{
	return state[socket].tables[table][!state[socket].active_replica[table]];
}

static bool fill_spare_copies(int table, struct lines lines)
{
	static bool took_keys[NB_TABLES + 1]; /* Any other table may hold the program's const entries. */

	took_keys[table] |= lines.count > 1;
	for (int socket = 0; socket < NB_SOCKETS; socket++) {
		lookup_table_t *spare = spare_copy(socket, table);
		if (spare && took_keys[table])
			clear(spare);
		for (size_t i = 0; spare && i < lines.count; i++)
			if (!add(spare, lines.line[i]))
				return false;
	}
	return true;
}

static void turn_to_spare_copies(int table)
{
	unsigned core;

	RTE_LCORE_FOREACH(core)
		__atomic_store_n(&lcore_conf[core].state.tables[table], spare_copy(get_socketid(core), table), __ATOMIC_RELEASE);
	for (int socket = 0; socket < NB_SOCKETS; socket++)
		state[socket].active_replica[table] ^= 1;
}

const char *replace_entries(struct lines old, struct lines wanted)
{
	static char failure[256];
	bool changed[NB_TABLES + 1];

	for (int table = 0; table < NB_TABLES; table++) {
		struct lines lines = lines_of(table_config[table].name, wanted);
		changed[table] = differ(lines_of(table_config[table].name, old), lines);
		if (changed[table] && !fill_spare_copies(table, lines)) {
			snprintf(failure, sizeof(failure), "they do not fit table %s; give the program more memory, or the table a larger size",
				 table_config[table].canonical_name);
			return failure;
		}
	}
	for (int table = 0; table < NB_TABLES; table++)
		if (changed[table])
			turn_to_spare_copies(table);
	struct groups *old_groups = replace_groups(lines_of("+", wanted));
	wait_for_cores();
	free_groups(old_groups);
	return NULL;
}
