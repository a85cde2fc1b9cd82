/* Follows the table entries that the agent puts in /control.
 *
 * The file `current` holds "FILE TICKET"; that FILE holds all entries, one a line. The switch says
 * "p4fleet: entries TICKET applied" or "... refused: WHY", which the agent waits for in its log.
 */
#pragma once

/* Each returns NULL, or why it failed. */
struct entry_sink {
	const char *(*remove)(const char *line);
	const char *(*add)(const char *line);
	const char *(*finish)(const char *failure); /* Commits the changes, or after a failure drops them. */
};

/* Applies the present entries or exits; then applies each change, in a thread of its own. */
void follow_entries(const struct entry_sink *sink);

/* For a thread that inherited its CPU from one that DPDK has pinned, and would compete with it. */
void leave_forwarding_cpu(void);
