/* Sets of lines, in which the agent says what a switch is to hold. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct lines {
	char **line;
	size_t count;
};

void append_line(struct lines *lines, char *line);
void free_lines(struct lines lines);
void sort_lines(struct lines lines);

/* The rest take sorted lines, and share their text with the result. */

/* Those that begin with this word. The result is a part of `all`, and is not freed. */
struct lines lines_of(const char *word, struct lines all);

/* NULL if it is not there. */
char *find_line(const char *text, struct lines lines);

/* The caller frees the `line` of each of these results. */
struct lines lines_without(struct lines these, struct lines others);
struct lines lines_with(struct lines these, struct lines others);

/* Returns how many bytes there were. */
size_t from_hex(const char *hex, void *bytes, size_t room);
