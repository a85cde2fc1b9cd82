/* Applies the agent's entries to t4p4s's tables, of which each NUMA node has two copies.
 *
 * A change is made in the copy that no core uses, the cores turn to that, and it is made again in the other. So
 * a refusal changes nothing. A line is "TABLE PLACE KEY ACTION PARAMETER...", the key and the parameters in hex,
 * as t4p4s holds them in memory. A default has "-" for a key. PLACE is the length of a prefix. In a ternary table
 * it is what the rows are sorted by, and the mask follows the key at once.
 */
enum { MAX_PARAMETERS = 64 };

extern struct socket_state state[NB_SOCKETS];
extern lookup_table_t table_config[NB_TABLES];
extern void table_set_default_action(lookup_table_t *table, ENTRYBASE *entry);

typedef bool entry_maker(void *entry, p4_action_parameter_t **parameters, const char *action);
#define DECLARE(name) extern entry_maker name##_setup_entry;
FOR_EACH_TABLE(DECLARE)
#define LIST(name) [TABLE_##name] = name##_setup_entry,
static entry_maker *const make_entry[NB_TABLES + 1] = {FOR_EACH_TABLE(LIST)};

static bool apply_line(lookup_table_t *table, const char *line, bool adding)
{
	static p4_action_parameter_t values[MAX_PARAMETERS];
	p4_action_parameter_t *parameters[MAX_PARAMETERS];
	uint64_t entry[UINT8_MAX / sizeof(uint64_t) + MAX_PARAMETERS] = {0};
	char words[strlen(line) + 1], *rest = strcpy(words, line) + strlen(table->name) + 1;
	struct row_key key = {.place = strsep(&rest, " ")};
	const char *hex_key = strsep(&rest, " "), *action = strsep(&rest, " ");
	bool is_default = *hex_key == '-';

	from_hex(hex_key, key.bytes, sizeof(key.bytes));
	if (!adding) {
		if (!is_default)
			remove_row(table, &key);
		return true;
	}
	for (int n = 0; rest && n < MAX_PARAMETERS; n++) {
		parameters[n] = &values[n];
		from_hex(strsep(&rest, " "), values[n].bitmap, sizeof(values[n].bitmap));
	}
	if (!make_entry[table->id](entry, parameters, action))
		return false;
	if (is_default)
		table_set_default_action(table, (ENTRYBASE *)entry);
	return is_default || add_row(table, &key, entry, line);
}

static lookup_table_t *spare_copy(int socket, int table)
{
	return state[socket].tables[table][!state[socket].active_replica[table]];
}

static bool edit_spare_copies(int table, struct lines removed, struct lines added)
{
	bool fits = true;

	removed = lines_of(table_config[table].name, removed);
	added = lines_of(table_config[table].name, added);
	for (int socket = 0; socket < NB_SOCKETS; socket++) {
		lookup_table_t *spare = spare_copy(socket, table);
		for (size_t i = 0; spare && i < removed.count; i++)
			apply_line(spare, removed.line[i], false);
		for (size_t i = 0; spare && i < added.count && fits; i++)
			fits = apply_line(spare, added.line[i], true);
	}
	return fits;
}

static void turn_to_spare_copies(int table)
{
	unsigned core;

	RTE_LCORE_FOREACH(core)
		__atomic_store_n(&lcore_conf[core].state.tables[table], spare_copy(get_socketid(core), table), __ATOMIC_RELEASE);
	for (int socket = 0; socket < NB_SOCKETS; socket++)
		state[socket].active_replica[table] ^= 1;
}

static bool is_touched(const char *name, struct change change)
{
	return lines_of(name, change.removed).count || lines_of(name, change.added).count;
}

const char *change_entries(struct change change)
{
	static char failure[256];

	for (int table = 0; table < NB_TABLES; table++) {
		if (edit_spare_copies(table, change.removed, change.added))
			continue;
		snprintf(failure, sizeof(failure), "RESOURCE_EXHAUSTED: they do not fit table %s; give the program more memory, or the table a larger size%s",
			 table_config[table].canonical_name,
			 table_config[table].type == LOOKUP_lpm ? ". t4p4s has room for prefixes over /24 in only 256 networks" : "");
		for (; table >= 0; table--)
			edit_spare_copies(table, change.added, change.removed);
		return failure;
	}
	for (int table = 0; table < NB_TABLES; table++)
		if (is_touched(table_config[table].name, change))
			turn_to_spare_copies(table);
	struct groups *old_groups = is_touched("+", change) ? replace_groups(lines_of("+", change.result)) : NULL;
	set_cpu_port(change.result);
	wait_for_cores();
	free_groups(old_groups);
	for (int table = 0; table < NB_TABLES; table++)
		if (!edit_spare_copies(table, change.removed, change.added))
			rte_exit(1, "no memory for the second copy of table %s\n", table_config[table].canonical_name);
	return NULL;
}
