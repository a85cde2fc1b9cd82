/* The channel's requests about cells. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channel.h"
#include "hold.h"

enum { CELLS_A_PAUSE = 4096 };

static unsigned __int128 wide_number(const char *hex)
{
	unsigned __int128 value = 0;

	for (; *hex; hex++)
		value = value << 4 | (*hex % 16 + (*hex > '9') * 9);
	return value;
}

static void print_wide(FILE *out, unsigned __int128 value)
{
	if (value >> 64)
		fprintf(out, "%" PRIx64 "%016" PRIx64 "\n", (uint64_t)(value >> 64), (uint64_t)value);
	else
		fprintf(out, "%" PRIx64 "\n", (uint64_t)value);
}

/* With `out` it gets, and without it sets. */
static const char *access_cells(const char *line, FILE *out)
{
	char kind[16] = "", name[256] = "", hex[40] = "";
	unsigned first = 0, count = 1;
	struct counts counts = {0};
	const char *failure = NULL;
	int used = 0;

	sscanf(line, "%15s %n", kind, &used);
	line += used;
	bool is_hits = !strcmp(kind, "hits"), is_register = !strcmp(kind, "register");
	if (is_register)
		sscanf(line, "%255s %u %u %39s", name, &first, &count, hex);
	else if (!is_hits)
		sscanf(line, "%255s %u %u %" SCNu64 " %" SCNu64, name, &first, &count, &counts.packets, &counts.bytes);
	else if (!out && sscanf(line, "%" SCNu64 " %" SCNu64 " %n", &counts.packets, &counts.bytes, &used) == 2)
		line += used;

	unsigned __int128 value = wide_number(hex);
	for (unsigned index = first; index - first < count && !failure; index++) {
		failure = is_hits     ? access_hits(line, &counts, !out) :
			  is_register ? access_register(name, index, &value, !out) :
					access_counter(name, index, &counts, !out);
		if (out && is_register)
			print_wide(out, value);
		else if (out)
			fprintf(out, "%" PRIu64 " %" PRIu64 "\n", counts.packets, counts.bytes);
	}
	return failure;
}

static const char *on_cells(struct lines lines, FILE *out)
{
	const char *failure = NULL;

	for (size_t i = 0; i < lines.count && !failure; i++)
		failure = access_cells(lines.line[i], out);
	return failure;
}

/* Each register as it was last answered, by its position in the request. */
static unsigned __int128 **answered;
static size_t answered_count;

static const char *on_changes(struct lines registers, bool afresh, FILE *out)
{
	while (afresh && answered_count)
		free(answered[--answered_count]);
	if (afresh)
		answered = realloc(answered, (registers.count + 1) * sizeof(*answered));
	else if (registers.count != answered_count)
		return "FAILED_PRECONDITION: no dump came first";
	for (size_t position = 0; position < registers.count; position++) {
		char name[256] = "";
		unsigned size = 0;
		sscanf(registers.line[position], "%255s %u", name, &size);
		if (afresh && (!answered || !(answered[answered_count++] = calloc(size + 1, sizeof(**answered)))))
			return "RESOURCE_EXHAUSTED: there is no memory for a copy of the registers";
		for (unsigned index = 0; index < size; index++) {
			unsigned __int128 value = 0;
			const char *failure = access_register(name, index, &value, false);
			if (failure)
				return failure;
			if (value != answered[position][index]) {
				fprintf(out, "%zu %u ", position, index);
				print_wide(out, answered[position][index] = value);
			}
		}
	}
	return NULL;
}

static const char *add_counts(const char *line)
{
	char name[256] = "";
	unsigned index = 0;
	struct counts more = {0}, counts = {0};
	int used = 0;
	bool is_hits = sscanf(line, "hits %" SCNu64 " %" SCNu64 " %n", &more.packets, &more.bytes, &used) == 2;

	if (!is_hits)
		sscanf(line, "counter %255s %u 1 %" SCNu64 " %" SCNu64, name, &index, &more.packets, &more.bytes);
	const char *failure = is_hits ? access_hits(line + used, &counts, false) : access_counter(name, index, &counts, false);
	counts = (struct counts){counts.packets + more.packets, counts.bytes + more.bytes};
	return failure ?: is_hits ? access_hits(line + used, &counts, true) : access_counter(name, index, &counts, true);
}

static const char *on_inherit(struct lines lines)
{
	static bool has_inherited;
	const char *failure = NULL;

	for (size_t done = 0; !has_inherited && done < lines.count && !failure;) {
		pause_cores();
		do
			failure = add_counts(lines.line[done++]);
		while (done < lines.count && done % CELLS_A_PAUSE && !failure);
		resume_cores();
		usleep(1000); /* For the frames that have waited. */
	}
	has_inherited = true;
	return failure;
}
