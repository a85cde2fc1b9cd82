/* Counters, direct counters and registers, as the channel reaches them. All cores share each cell. */
#include <search.h>

struct counters counters;
struct registers registers;

/* An entry's direct counter, direct meter and timeout. Its rows share them, in both copies of their table, and so they
 * outlast a change of the action. */
struct hits {
	struct counts counts;
	struct meter meter;
	struct idle {
		bool was_hit;
		uint64_t timeout, due;
		char *report;
	} idle;
	unsigned rows;
	char entry[];
};
static void *all_hits;

#define HAS_CELLS(name) [TABLE_##name] = true,
static const bool has_cells[NB_TABLES + 1] = {FOR_EACH_TABLE_WITH_CELLS(HAS_CELLS)};

static int compare_hits(const void *a, const void *b)
{
	return strcmp(((const struct hits *)a)->entry, ((const struct hits *)b)->entry);
}

/* An entry is known by its line's table, place and key. A row of a ternary table has a place of over 3 digits, which is enough. */
static struct hits *use_hits(const char *line)
{
	const char *place = strchr(line, ' ') + 1, *key = strchr(place, ' ') + 1;
	size_t length = (key - place > 4 ? key : strchr(key, ' ')) - line;
	struct hits *fresh = calloc(1, sizeof(*fresh) + length + 1);

	memcpy(fresh->entry, line, length);
	struct hits *hits = *(struct hits **)tsearch(fresh, &all_hits, compare_hits);
	if (hits != fresh)
		free(fresh);
	hits->rows++;
	return hits;
}

static void release_hits(struct hits *hits)
{
	if (hits && !--hits->rows) {
		tdelete(hits, &all_hits, compare_hits);
		free(hits->idle.report);
		free(hits);
	}
}

static const char *access_cell(void *cell, void *value, size_t size, bool setting)
{
	memcpy(setting ? cell : value, setting ? value : cell, size);
	return NULL;
}

const char *access_hits(const char *line, struct counts *counts, bool setting)
{
	pthread_mutex_lock(&changing_tables);
	struct hits *hits = use_hits(line);
	access_cell(&hits->counts, counts, sizeof(*counts), setting);
	release_hits(hits);
	pthread_mutex_unlock(&changing_tables);
	return NULL;
}

#define ACCESS(array, symbol, value) \
	if (!strcmp(name, #symbol) && index < RTE_DIM(array.symbol)) \
		return access_cell(&array.symbol[index], value, sizeof(*array.symbol), setting);

const char *access_counter(const char *name, unsigned index, struct counts *counts, bool setting)
{
#define ACCESS_COUNTER(symbol) ACCESS(counters, symbol, counts)
	FOR_EACH_COUNTER(ACCESS_COUNTER)
	return "the switch has no such cell";
}

const char *access_register(const char *name, unsigned index, bits *value, bool setting)
{
	*value = setting ? *value : 0;
#define ACCESS_REGISTER(symbol) ACCESS(registers, symbol, value)
	FOR_EACH_REGISTER(ACCESS_REGISTER)
	return "the switch has no such cell";
}
