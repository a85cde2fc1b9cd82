/* The switch's end of the agent's channel: a Unix socket, with one request and its answer a connection.
 *
 * A request is a word, its lines, and "end". An answer is its lines, then "ok" or "refused: WHY".
 *
 *   alive      answers "open" or "closed", once every core has gone round or rests
 *   write      its lines replace all entries; if that is refused, none has changed
 *   read       answers the lines last written
 *   open       a line is "PORT INTERFACE MTU RING-FRAMES BYPASS-QDISC"; frames flow from then on
 *   counters   answers "port PORT RECEIVED SENT" and "drop REASON FRAMES"; FRAMES may be "unknown"
 *
 * PORT counts the program's ports from 0, whatever its firstPort.
 */
#pragma once
#include <stddef.h>
#include <stdint.h>

struct lines {
	char **line; /* Sorted. */
	size_t count;
};

/* Of the switch: takes its tables from the one set of entries to the other. Returns NULL, or why not. */
const char *replace_entries(struct lines old, struct lines wanted);

/* Of the switch: adds the drops that it does not pass to count_drop. */
void add_other_drops(uint64_t drops[]);

/* Of the switch's first port, as its program knows it. */
unsigned first_port(void);

/* Attaches the ports and serves in a thread of its own, unless the switch was started by hand. */
void serve_channel(void);
