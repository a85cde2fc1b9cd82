#define _GNU_SOURCE
#include "entries.h"

#include <err.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <unistd.h>

struct lines {
	char **line; /* Sorted. */
	size_t count;
};

static const struct entry_sink *sink;
static struct lines applied;
static char last_ticket[65];
static int changes;

static int compare(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static struct lines read_lines(FILE *file)
{
	struct lines lines = {0};
	char *line = NULL;

	for (size_t size = 0; getline(&line, &size, file) > 1; line = NULL, size = 0) {
		line[strcspn(line, "\n")] = 0;
		if (!(lines.line = reallocarray(lines.line, lines.count + 1, sizeof(char *))))
			err(1, "reading entries");
		lines.line[lines.count++] = line;
	}
	free(line);
	qsort(lines.line, lines.count, sizeof(char *), compare);
	return lines;
}

static void free_lines(struct lines lines)
{
	while (lines.count)
		free(lines.line[--lines.count]);
	free(lines.line);
}

static const char *for_each_only_in(struct lines these, struct lines others, const char *(*change)(const char *))
{
	const char *failure = NULL;

	for (size_t i = 0; i < these.count && !failure; i++)
		if (!bsearch(&these.line[i], others.line, others.count, sizeof(char *), compare))
			failure = change(these.line[i]);
	return failure;
}

static const char *apply_current(void)
{
	char path[128] = "/control/", ticket[sizeof(last_ticket)];
	FILE *file = fopen("/control/current", "r");

	if (!file)
		return NULL;
	int fields = fscanf(file, "%64[0-9a-f] %64[0-9a-f]", path + strlen(path), ticket);
	fclose(file);
	if (fields != 2 || !strcmp(ticket, last_ticket) || !(file = fopen(path, "r")))
		return NULL;
	struct lines wanted = read_lines(file);
	fclose(file);
	strcpy(last_ticket, ticket);

	const char *failure = for_each_only_in(applied, wanted, sink->remove);
	failure = sink->finish(failure ? failure : for_each_only_in(wanted, applied, sink->add));
	if (failure) {
		free_lines(wanted);
		fprintf(stderr, "p4fleet: entries %s refused: %s\n", ticket, failure);
		return failure;
	}
	free_lines(applied);
	applied = wanted;
	fprintf(stderr, "p4fleet: entries %s applied\n", ticket);
	return NULL;
}

void leave_forwarding_cpu(void)
{
	static __thread bool left;
	cpu_set_t anywhere;

	if (!left && !sched_getaffinity(getppid(), sizeof(anywhere), &anywhere))
		sched_setaffinity(0, sizeof(anywhere), &anywhere);
	left = true;
}

static void *follow(void *unused)
{
	char events[4096];

	leave_forwarding_cpu();
	while (read(changes, events, sizeof(events)) > 0)
		apply_current();
	return unused;
}

void follow_entries(const struct entry_sink *chosen)
{
	pthread_t thread;

	sink = chosen;
	if (access("/control", F_OK)) /* It was started by hand. */
		return;
	changes = inotify_init1(IN_CLOEXEC);
	if (changes < 0 || inotify_add_watch(changes, "/control", IN_MOVED_TO) < 0)
		err(1, "cannot watch for entries (see fs.inotify.max_user_instances)");
	if (apply_current())
		exit(1);
	if (pthread_create(&thread, NULL, follow, NULL))
		errx(1, "cannot start a thread");
}
