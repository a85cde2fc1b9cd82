/* Applies the agent's entries to t4p4s's tables, of which each NUMA node has two copies.
 *
 * A change is made in the copy that no core uses, the cores turn to that, and it is made again in the other. So
 * a refusal changes nothing. A line is "TABLE PLACE KEY CALL", the key in hex, as t4p4s holds it in memory. A default
 * has "-" for a key. PLACE is the length of a prefix. In a ternary table it is what the rows are sorted by, and the
 * mask follows the key at once. In place of the call may stand "=OPTIONS". calls.c has the form of both.
 */
extern struct socket_state state[NB_SOCKETS];

static bool set_default(lookup_table_t *table, char *call)
{
	uint64_t entry[UINT8_MAX / sizeof(uint64_t) + 1] = {0};

	if (!read_call(table->id, call, entry))
		return false;
	table_set_default_action(table, (ENTRYBASE *)entry);
	return true;
}

static bool apply_line(lookup_table_t *table, const char *line, bool adding)
{
	char words[strlen(line) + 1], *rest = strcpy(words, line) + strlen(table->name) + 1;
	struct row_key key = {.place = strsep(&rest, " ")};
	const char *hex_key = strsep(&rest, " ");

	if (*hex_key == '-')
		return !adding || set_default(table, rest);
	from_hex(hex_key, key.bytes, sizeof(key.bytes));
	if (!adding)
		remove_row(table, &key);
	return !adding || add_row(table, &key, rest, line);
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

static const char *make_change(struct change change)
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
	struct options *old_options = define_options(change.added);
	struct groups *old_groups = is_touched("+", change) ? replace_groups(&groups, lines_of("+", change.result)) : NULL;
	struct groups *old_sessions = is_touched("+session", change) ? replace_groups(&sessions, lines_of("+session", change.result)) : NULL;
	change_meters(change.added, true);
	for (int table = 0; table < NB_TABLES; table++)
		if (is_touched(table_config[table].name, change))
			turn_to_spare_copies(table);
	if (is_touched("@cpu", change))
		set_cpu_port(change.result);
	if (is_touched("%digest", change))
		set_wanted_digests(change.result);
	if (cores_forward)
		wait_for_cores();
	for (int table = 0; table < NB_TABLES; table++)
		if (!edit_spare_copies(table, change.removed, change.added))
			rte_exit(1, "no memory for the second copy of table %s\n", table_config[table].canonical_name);
	change_meters(change.removed, false);
	forget_options(change.removed, old_options);
	free_groups(old_groups);
	free_groups(old_sessions);
	return NULL;
}

const char *change_entries(struct change change)
{
	pthread_mutex_lock(&changing_tables);
	const char *failure = make_change(change);
	pthread_mutex_unlock(&changing_tables);
	return failure;
}

/* Gives each table the program's default, unless a controller was quicker. t4p4s would make all its parameters 0. */
void init_table_default_actions(void)
{
	static char *defaults[NB_TABLES + 1] = {DEFAULT_LINES};

	pthread_mutex_lock(&changing_tables);
	for (int table = 0; table < NB_TABLES; table++)
		if (!spare_copy(rte_socket_id(), table)->default_val)
			make_change((struct change){.added = {&defaults[table], 1}});
	pthread_mutex_unlock(&changing_tables);
}
