/* DPDK matches only by masks. An entry with a range, LOW..HIGH, becomes one for each prefix that covers a part of it.
 *
 * Such a key has its most significant byte first, or DPDK's trie takes minutes to build. DPDK reads a line's numbers in
 * the host's order, so their bytes are swapped here. LOW has two digits for each byte of the key.
 */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tables.h"

enum { MAX_ADDED = 1 << 18 };

/* Takes the line over. */
static bool add(struct lines *result, size_t most, char *line)
{
	char *dots = strstr(line, ".."), *action = strstr(line, " action "), *rest;
	bool fits = result->count < most;

	if (fits && (!dots || dots > action)) {
		append_line(result, line);
		return true;
	}
	if (fits) {
		char *start = (char *)memrchr(line, ' ', dots - line) + 1, *part;
		unsigned __int128 low = strtoull(start, NULL, 16), high = strtoull(dots + 2, &rest, 16), size;
		unsigned unused_bits = 64 - 4 * (dots - start - 2);
		for (; low <= high && fits; low += size) {
			for (size = 1; !(low & size) && low + 2 * size - 1 <= high;)
				size *= 2;
			fits = asprintf(&part, "%.*s0x%" PRIx64 "/0x%" PRIx64 "%s", (int)(start - line), line,
					__builtin_bswap64(low << unused_bits), __builtin_bswap64(-size << unused_bits), rest) > 0 &&
			       add(result, most, part);
		}
	}
	free(line);
	return fits;
}

bool without_ranges(struct lines lines, struct lines *result)
{
	*result = (struct lines){0};
	for (size_t i = 0; i < lines.count; i++)
		if (!add(result, lines.count + MAX_ADDED, strdup(lines.line[i])))
			return false;
	return true;
}
