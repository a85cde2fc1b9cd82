/* The switch's end of the agent's channel: a Unix socket, with one request and its answer a connection.
 *
 * A request is a word, its lines, and "end". An answer is its lines, then "ok" or "refused: WHY".
 * WHY begins with one of gRPC's codes and a colon, as in "RESOURCE_EXHAUSTED: ", where the cause is known.
 *
 *   alive      answers "open" or "closed", once every core has gone round or rests
 *   open       a line is "PORT INTERFACE MTU RING-FRAMES BYPASS-QDISC"; frames flow from then on
 *   counters   answers "port PORT RECEIVED SENT", "pci ADDRESS RECEIVED SENT" and "drop REASON FRAMES";
 *              FRAMES may be "unknown"
 *   carrier    answers the address of each PCI port whose link is down
 *   hold       with a line "MILLISECONDS", frames wait in their rings for that long, or until `go`
 *   go         both answer how it was before: "free", "held", or "expired" if no `go` came in time
 *
 * PORT counts the program's ports from 0, whatever its firstPort.
 *
 * A switch holds a set of lines, in its target's own syntax. If a change of them is refused, none has changed.
 *
 *   change     a line is "+LINE" to add, or "-LINE" to remove
 *   write      the change that leaves just these lines
 *   read       answers the lines held
 *
 * What frames change is in cells. Numbers are decimal, but for a register's VALUE, which is hex.
 *
 *   get        "counter NAME FIRST COUNT" answers "PACKETS BYTES" for each cell, and so does "hits LINE" for an
 *              entry's direct counter; "register NAME FIRST COUNT" answers each VALUE
 *   set        "counter NAME FIRST COUNT PACKETS BYTES", "hits PACKETS BYTES LINE", "register NAME FIRST COUNT VALUE"
 *   dump       a line is a register's "NAME SIZE"; answers "POSITION INDEX VALUE" for each cell that is not 0, where
 *              POSITION is that of the line
 *   changes    the same lines again; answers the cells that have changed since they were last answered
 *   inherit    adds to counters, with the lines of `set` and a COUNT of 1. Only the first such request counts
 *
 * What passes between the program and a client is in hex.
 *
 *   send       each line is a frame that enters by the CPU port
 *   listen     waits up to half a second for "frame FRAME", "digest NAME SAMPLE" or "idle LINE"
 */
#pragma once
#include <stdint.h>

#include "lines.h"

struct change {
	struct lines removed, added;
	struct lines result; /* All that is held afterwards. */
};

struct counts {
	uint64_t packets, bytes;
};

/* Of the switch: returns NULL, or why not. A removed default always has another among the added. */
const char *change_entries(struct change change);

/* Of the switch: each reads the cell, or with `setting` writes it. They return NULL, or why not. */
const char *access_counter(const char *name, unsigned index, struct counts *counts, bool setting);
const char *access_hits(const char *line, struct counts *counts, bool setting);
const char *access_register(const char *name, unsigned index, unsigned __int128 *value, bool setting);

/* Of the switch: adds the drops that it does not pass to count_drop. */
void add_other_drops(uint64_t drops[]);

/* Of the switch's first port, as its program knows it. */
unsigned first_port(void);

/* Attaches the ports and serves in threads of its own, unless the switch was started by hand. */
void serve_channel(void);
