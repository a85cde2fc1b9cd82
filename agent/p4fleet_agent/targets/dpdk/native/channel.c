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

#include "cells.c"
#include "cores.h"
#include "cpu_port.h"
#include "hold.h"
#include "pci_ports.h"
#include "ports.h"

static const char *const drop_names[DROP_REASONS] = {
	[DROP_PROGRAM] = "program",    [DROP_NO_SUCH_PORT] = "noSuchPort", [DROP_RING_FULL] = "ringFull",
	[DROP_TOO_LONG] = "tooLong",   [DROP_TOO_SHORT] = "tooShort",      [DROP_PORT_REFUSED] = "portRefused",
};
static struct lines entries;
static atomic_bool is_open;

unsigned first_port(void)
{
	const char *given = getenv("P4FLEET_FIRST_PORT");
	return given ? atoi(given) : 0;
}

/* Returns whether they came whole. */
static bool read_lines(FILE *in, struct lines *lines)
{
	char *line = NULL;
	bool is_whole = false;

	for (size_t size = 0; !is_whole && getline(&line, &size, in) > 0;)
		if (!(is_whole = !strcmp(line, "end\n")))
			append_line(lines, strndup(line, strcspn(line, "\n")));
	free(line);
	return is_whole;
}

/* Neither set is changed, and a line that is already as wanted is passed over. */
static const char *apply(struct lines to_remove, struct lines to_add)
{
	struct change change = {0};
	char *line;

	for (size_t i = 0; i < to_remove.count; i++)
		if ((line = find_line(to_remove.line[i], entries)))
			append_line(&change.removed, line);
	for (size_t i = 0; i < to_add.count; i++)
		if (!find_line(to_add.line[i], entries) && !(i && !strcmp(to_add.line[i], to_add.line[i - 1])))
			append_line(&change.added, strdup(to_add.line[i]));
	struct lines kept = lines_without(entries, change.removed);
	change.result = lines_with(kept, change.added);
	free(kept.line);

	const char *failure = change.removed.count || change.added.count ? change_entries(change) : NULL;
	free((failure ? change.result : entries).line);
	free((failure ? change.removed : change.added).line);
	free_lines(failure ? change.added : change.removed);
	entries = failure ? entries : change.result;
	return failure;
}

static const char *on_write(struct lines wanted)
{
	sort_lines(wanted);
	struct lines others = lines_without(entries, wanted);
	const char *failure = apply(others, wanted);

	free(others.line);
	return failure;
}

static const char *on_change(struct lines lines)
{
	struct lines to_remove = {0}, to_add = {0};

	sort_lines(lines);
	for (size_t i = 0; i < lines.count; i++)
		append_line(*lines.line[i] == '+' ? &to_add : &to_remove, lines.line[i] + !!*lines.line[i]);
	const char *failure = apply(to_remove, to_add);
	free(to_remove.line);
	free(to_add.line);
	return failure;
}

static const char *on_read(FILE *out)
{
	for (size_t i = 0; i < entries.count; i++)
		fprintf(out, "%s\n", entries.line[i]);
	return NULL;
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
	open_pci_ports();
	is_open = true;
	return NULL;
}

static void print_counters(FILE *out)
{
	uint64_t drops[DROP_REASONS] = {[DROP_RING_FULL] = print_port_counts(out), [DROP_PORT_REFUSED] = frames_not_fetched()};

	print_pci_counts(out, drops);
	add_other_drops(drops);
	for (int reason = 0; reason < DROP_REASONS; reason++) {
		for (unsigned core = 0; core < rte_lcore_count(); core++)
			drops[reason] += cores[core].drops[reason];
		fprintf(out, "drop %s %" PRIu64 "\n", drop_names[reason], drops[reason]);
	}
}

static const char *carry_out(const char *request, struct lines lines, FILE *out)
{
	if (!strcmp(request, "write\n"))
		return on_write(lines);
	if (!strcmp(request, "change\n"))
		return on_change(lines);
	if (!strcmp(request, "read\n"))
		return on_read(out);
	if (!strcmp(request, "get\n") || !strcmp(request, "set\n"))
		return on_cells(lines, *request == 'g' ? out : NULL);
	if (!strcmp(request, "dump\n") || !strcmp(request, "changes\n"))
		return on_changes(lines, *request == 'd', out);
	if (!strcmp(request, "inherit\n"))
		return on_inherit(lines);
	if (!strcmp(request, "open\n"))
		return on_open(lines);
	if (!strcmp(request, "send\n"))
		return send_to_program(lines);
	if (!strcmp(request, "alive\n")) {
		wait_for_cores();
		fputs(is_open ? "open\n" : "closed\n", out);
	} else if (!strcmp(request, "hold\n")) {
		on_hold(lines, out);
	} else if (!strcmp(request, "go\n")) {
		on_go(out);
	} else if (!strcmp(request, "counters\n")) {
		print_counters(out);
	} else if (!strcmp(request, "carrier\n")) {
		print_pci_ports_without_carrier(out);
	} else if (!strcmp(request, "listen\n")) {
		print_frames_for_client(out);
	} else {
		return "unknown request";
	}
	return NULL;
}

/* A long write must not look like a stuck switch, so only requests about the same thing take turns. */
static pthread_mutex_t *lock_for(const char *request)
{
	static pthread_mutex_t of_entries = PTHREAD_MUTEX_INITIALIZER, of_ports = PTHREAD_MUTEX_INITIALIZER;

	return strstr("alive\n listen\n send\n", request) ? NULL : strstr("open\n counters\n carrier\n hold\n go\n", request) ? &of_ports : &of_entries;
}

static void *answer(void *connection)
{
	FILE *in = fdopen((intptr_t)connection, "r"), *out = fdopen(dup((intptr_t)connection), "w");
	struct lines lines = {0};
	char request[16];

	if (!in || !out)
		err(1, "answering the agent");
	if (fgets(request, sizeof(request), in) && read_lines(in, &lines)) {
		pthread_mutex_t *lock = lock_for(request);
		if (lock)
			pthread_mutex_lock(lock);
		const char *failure = carry_out(request, lines, out);
		fprintf(out, "%s%s\n", failure ? "refused: " : "ok", failure ? failure : "");
		if (lock)
			pthread_mutex_unlock(lock);
	}
	fclose(out);
	fclose(in);
	free_lines(lines);
	return NULL;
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
		pthread_t thread;
		if (connection < 0)
			continue;
		if (pthread_create(&thread, NULL, answer, (void *)(intptr_t)connection))
			close(connection);
		else
			pthread_detach(thread);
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
	close_pci_ports();
	make_cpu_port();
	strncpy(address.sun_path, path, sizeof(address.sun_path) - 1);
	int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) || listen(listener, 16) ||
	    pthread_create(&thread, NULL, serve, (void *)(intptr_t)listener))
		err(1, "cannot serve %s", path);
}
