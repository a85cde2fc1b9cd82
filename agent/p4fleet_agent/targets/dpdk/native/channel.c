#include "channel.h"

#include <err.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "cores.h"
#include "ports.h"

static const char *const drop_names[DROP_REASONS] = {
	[DROP_PROGRAM] = "program",    [DROP_NO_SUCH_PORT] = "noSuchPort", [DROP_RING_FULL] = "ringFull",
	[DROP_TOO_LONG] = "tooLong",   [DROP_TOO_SHORT] = "tooShort",      [DROP_PORT_REFUSED] = "portRefused",
};
static struct lines entries;
static bool is_open;

unsigned first_port(void)
{
	const char *given = getenv("P4FLEET_FIRST_PORT");
	return given ? atoi(given) : 0;
}

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Returns whether they came whole. */
static bool read_lines(FILE *in, struct lines *lines)
{
	char *line = NULL;

	for (size_t size = 0; getline(&line, &size, in) > 0; line = NULL, size = 0) {
		if (!strcmp(line, "end\n")) {
			free(line);
			qsort(lines->line, lines->count, sizeof(char *), compare);
			return true;
		}
		line[strcspn(line, "\n")] = 0;
		if (!(lines->line = reallocarray(lines->line, lines->count + 1, sizeof(char *))))
			err(1, "reading a request");
		lines->line[lines->count++] = line;
	}
	free(line);
	return false;
}

static void free_lines(struct lines lines)
{
	while (lines.count)
		free(lines.line[--lines.count]);
	free(lines.line);
}

static const char *on_write(struct lines *wanted)
{
	const char *failure = replace_entries(entries, *wanted);

	if (!failure) {
		struct lines old = entries;
		entries = *wanted;
		*wanted = old;
	}
	return failure;
}

static const char *on_open(struct lines ports)
{
	static char failure[256];

	for (size_t i = 0; i < ports.count; i++) {
		char interface[64] = "";
		unsigned port = 0, mtu = 0, ring_frames = 0, bypass = 0;
		sscanf(ports.line[i], "%u %63s %u %u %u", &port, interface, &mtu, &ring_frames, &bypass);
		const char *why = open_port(port, interface, mtu, ring_frames, bypass);
		if (why) {
			snprintf(failure, sizeof(failure), "cannot open %s: %s", interface, why);
			return failure;
		}
	}
	wait_for_cores();
	start_receiving();
	is_open = true;
	return NULL;
}

static void print_counters(FILE *out)
{
	uint64_t drops[DROP_REASONS] = {[DROP_RING_FULL] = print_port_counts(out)};

	add_other_drops(drops);
	for (int reason = 0; reason < DROP_REASONS; reason++) {
		for (unsigned core = 0; core < rte_lcore_count(); core++)
			drops[reason] += cores[core].drops[reason];
		fprintf(out, "drop %s %" PRIu64 "\n", drop_names[reason], drops[reason]);
	}
}

static const char *carry_out(const char *request, struct lines *lines, FILE *out)
{
	if (!strcmp(request, "write\n"))
		return on_write(lines);
	if (!strcmp(request, "open\n"))
		return on_open(*lines);
	if (!strcmp(request, "alive\n")) {
		wait_for_cores();
		fputs(is_open ? "open\n" : "closed\n", out);
	} else if (!strcmp(request, "read\n")) {
		for (size_t i = 0; i < entries.count; i++)
			fprintf(out, "%s\n", entries.line[i]);
	} else if (!strcmp(request, "counters\n")) {
		print_counters(out);
	} else {
		return "unknown request";
	}
	return NULL;
}

static void answer(int connection)
{
	FILE *in = fdopen(connection, "r"), *out = fdopen(dup(connection), "w");
	struct lines lines = {0};
	char request[16];

	if (!in || !out)
		err(1, "answering the agent");
	if (fgets(request, sizeof(request), in) && read_lines(in, &lines)) {
		const char *failure = carry_out(request, &lines, out);
		fprintf(out, "%s%s\n", failure ? "refused: " : "ok", failure ? failure : "");
	}
	free_lines(lines);
	fclose(out);
	fclose(in);
}

static void *serve(void *listener)
{
	cpu_set_t anywhere;
	sigset_t broken_pipe; /* The agent may end before it has its answer. */

	sigemptyset(&broken_pipe);
	sigaddset(&broken_pipe, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
	if (!sched_getaffinity(getppid(), sizeof(anywhere), &anywhere)) /* We inherited a forwarding core's CPU. */
		sched_setaffinity(0, sizeof(anywhere), &anywhere);
	for (;;) {
		int connection = accept4((intptr_t)listener, NULL, NULL, SOCK_CLOEXEC);
		if (connection >= 0)
			answer(connection);
	}
	return NULL;
}

void serve_channel(void)
{
	const char *path = getenv("P4FLEET_CHANNEL");
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	pthread_t thread;

	if (!path)
		return;
	attach_ports();
	strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 16) ||
	    pthread_create(&thread, NULL, serve, (void *)(intptr_t)listener))
		err(1, "cannot serve %s", path);
}
