#include "lines.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>

static char **room_for(char **line, size_t count)
{
	if (!(line = reallocarray(line, count + 1, sizeof(char *))))
		err(1, "keeping the entries");
	return line;
}

void append_line(struct lines *lines, char *line)
{
	if (!(lines->count & (lines->count - 1))) /* The room doubles at each power of two. */
		lines->line = room_for(lines->line, 2 * lines->count);
	lines->line[lines->count++] = line;
}

void free_lines(struct lines lines)
{
	while (lines.count)
		free(lines.line[--lines.count]);
	free(lines.line);
}

static int compare_lines(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void sort_lines(struct lines lines)
{
	qsort(lines.line, lines.count, sizeof(char *), compare_lines);
}

static size_t count_before(const char *text, struct lines lines)
{
	size_t low = 0, high = lines.count;

	while (low < high) {
		size_t middle = (low + high) / 2;
		if (strcmp(lines.line[middle], text) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

struct lines lines_of(const char *word, struct lines all)
{
	size_t length = strlen(word);
	char bound[length + 2];

	strcpy(stpcpy(bound, word), " ");
	size_t first = count_before(bound, all);
	bound[length]++;
	return (struct lines){all.line + first, count_before(bound, all) - first};
}

/* It searches for each of `others`, so a small change of a large set compares few lines. */
static struct lines merged(struct lines these, struct lines others, bool with_others)
{
	struct lines result = {room_for(NULL, these.count + others.count), 0};

	for (size_t i = 0; i < others.count; i++) {
		size_t before = count_before(others.line[i], these);
		memcpy(result.line + result.count, these.line, before * sizeof(char *));
		result.count += before;
		before += before < these.count && !strcmp(these.line[before], others.line[i]);
		these = (struct lines){these.line + before, these.count - before};
		if (with_others)
			result.line[result.count++] = others.line[i];
	}
	memcpy(result.line + result.count, these.line, these.count * sizeof(char *));
	result.count += these.count;
	return result;
}

struct lines lines_without(struct lines these, struct lines others)
{
	return merged(these, others, false);
}

struct lines lines_with(struct lines these, struct lines others)
{
	return merged(these, others, true);
}

char *find_line(const char *text, struct lines lines)
{
	size_t at = count_before(text, lines);

	return at < lines.count && !strcmp(lines.line[at], text) ? lines.line[at] : NULL;
}

size_t from_hex(const char *hex, void *bytes, size_t room)
{
	uint8_t *byte = bytes;

	for (; room-- && hex[0] > ' ' && hex[1]; hex += 2)
		*byte++ = (hex[0] % 16 + (hex[0] > '9') * 9) << 4 | (hex[1] % 16 + (hex[1] > '9') * 9);
	return byte - (uint8_t *)bytes;
}
