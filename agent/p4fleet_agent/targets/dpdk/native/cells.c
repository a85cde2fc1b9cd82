/* The channel's `get` and `set`. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "channel.h"

static unsigned __int128 wide_number(const char *hex)
{
	unsigned __int128 value = 0;

	for (; *hex; hex++)
		value = value << 4 | (*hex % 16 + (*hex > '9') * 9);
	return value;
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
			fprintf(out, "%" PRIx64 "%016" PRIx64 "\n", (uint64_t)(value >> 64), (uint64_t)value);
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
