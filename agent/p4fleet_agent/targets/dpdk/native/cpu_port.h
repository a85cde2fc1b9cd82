/* The port between the program and a P4Runtime client. The agent's line for it is "@cpu PORT".
 *
 * Frames wait in a ring each way. A core never waits: a frame that the agent does not fetch in time is dropped.
 */
#pragma once
#include <stdbool.h>
#include <stdio.h>

#include "lines.h"

struct rte_mbuf;

enum { NO_CPU_PORT = 1 << 16 };
extern volatile unsigned cpu_port;

/* For the channel's threads. */
void make_cpu_port(void);
void set_cpu_port(struct lines held);
const char *send_to_program(struct lines frames);
void print_frames_for_client(FILE *out);
uint64_t frames_not_fetched(void);

/* For the cores. Only the first takes frames from the client, so that they keep their order. */
void pass_to_client(const void *frame, unsigned length);
struct rte_mbuf *take_from_client(void);

/* For any thread: a digest or an idle entry, as `listen` answers it. Returns whether there was room. Such lines take
 * at most half of the ring, so that they cannot crowd out frames. */
bool pass_line_to_client(const char *line);

/* An eventfd that this core waits on beside its ports, or -1. */
int cpu_port_wakeup(void);

/* Whether a frame from the client waits, or was taken since the last call. */
bool is_client_sending(void);
