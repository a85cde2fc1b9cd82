/* What an entry does: a call of an action, or options from an action profile.
 *
 * A CALL is "ACTION PARAMETER...", each parameter in hex, as t4p4s holds it in memory. OPTIONS are a list with commas,
 * of "WEIGHT CALL" and "WEIGHT @TABLE/NAME". The line "@ TABLE/NAME OPTIONS" defines a member or a group. p4c gives each
 * table actions of its own, so two tables that share a profile have a line each.
 */
#include <search.h>

enum { MAX_PARAMETERS = 64 };

typedef bool entry_maker(void *entry, p4_action_parameter_t **parameters, const char *action);
#define DECLARE(name) extern entry_maker name##_setup_entry;
FOR_EACH_TABLE(DECLARE)
#define LIST(name) [TABLE_##name] = name##_setup_entry,
static entry_maker *const make_entry[NB_TABLES + 1] = {FOR_EACH_TABLE(LIST)};

static bool read_call(int table, char *call, void *entry)
{
	static p4_action_parameter_t values[MAX_PARAMETERS];
	p4_action_parameter_t *parameters[MAX_PARAMETERS];
	const char *action = strsep(&call, " ");

	for (int n = 0; n < MAX_PARAMETERS; n++) {
		parameters[n] = &values[n];
		if (call)
			from_hex(strsep(&call, " "), values[n].bitmap, sizeof(values[n].bitmap));
	}
	return make_entry[table](entry, parameters, action);
}

struct options {
	struct options *next; /* Among those that are to be freed. */
	unsigned count;
	uint64_t total_weight;
	struct choice {
		unsigned weight;
		struct named *named;
		void *entry;
	} all[];
};

/* A member or a group. It lasts while its line is there, or anything refers to it. */
struct named {
	struct options *_Atomic options;
	unsigned users;
	char name[];
};
static void *all_named;

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

static struct named *use_named(const char *name)
{
	size_t length = strcspn(name, " ");
	struct named *fresh = calloc(1, sizeof(*fresh) + length + 1);

	memcpy(fresh->name, name, length);
	struct named *named = *(struct named **)tsearch(fresh, &all_named, compare_names);
	if (named != fresh)
		free(fresh);
	named->users++;
	return named;
}

static void free_options(struct options *options);

static void release_named(struct named *named)
{
	if (named && !--named->users) {
		tdelete(named, &all_named, compare_names);
		free_options(named->options);
		free(named);
	}
}

static void free_options(struct options *options)
{
	for (unsigned i = 0; options && i < options->count; i++) {
		release_named(options->all[i].named);
		free(options->all[i].entry);
	}
	free(options);
}

static struct options *read_options(int table, char *text)
{
	size_t room = 1;

	for (const char *comma = text; (comma = strchr(comma, ',')); comma++)
		room++;
	struct options *options = calloc(1, sizeof(*options) + room * sizeof(struct choice));
	while (text && *text) {
		struct choice *choice = &options->all[options->count++];
		char *call = strsep(&text, ",");
		options->total_weight += choice->weight = strtoul(call, &call, 10);
		if (*++call == '@') {
			choice->named = use_named(call + 1);
		} else if (!read_call(table, call, choice->entry = calloc(1, table_config[table].entry.action_size))) {
			free_options(options);
			return NULL;
		}
	}
	return options;
}

/* As on BMv2, each unit of weight has a place, and the hash picks a place by its remainder. */
static void *choose(const struct options *options, uint64_t hash)
{
	if (!options || !options->total_weight)
		return NULL;
	const struct choice *choice = options->all;
	uint64_t place = hash % options->total_weight;

	if (options->total_weight == options->count)
		choice += place;
	else
		while (place >= choice->weight)
			place -= choice++->weight;
	return choice->named ? choose(choice->named->options, hash) : choice->entry;
}

static int table_in(const char *name)
{
	size_t length = strcspn(name, "/");
	int table = 0;

	while (strncmp(table_config[table].name, name, length) || table_config[table].name[length])
		table++;
	return table;
}

/* Returns the options that these replace. The last line comes first, so that members are there before their groups. */
static struct options *define_options(struct lines added)
{
	struct lines lines = lines_of("@", added);
	struct options *replaced = NULL;

	while (lines.count--) {
		char *name = strdup(lines.line[lines.count] + 2);
		struct options *old = atomic_exchange(&use_named(name)->options, read_options(table_in(name), strchr(name, ' ') + 1));
		if (old) {
			old->next = replaced;
			replaced = old;
		}
		free(name);
	}
	return replaced;
}

/* Once no core can be using them. */
static void forget_options(struct lines removed, struct options *replaced)
{
	struct lines lines = lines_of("@", removed);

	for (struct options *next; replaced; replaced = next) {
		next = replaced->next;
		free_options(replaced);
	}
	for (size_t i = 0; i < lines.count; i++) {
		struct named *named = use_named(lines.line[i] + 2);
		named->users--;
		release_named(named);
	}
}
