/* Reports the entries that no frame has hit for their timeout. A line gives one as "~MILLISECONDS" before its call. */

/* BMv2 too repeats a report until the entry is hit or deleted. */
enum { IDLE_LOOK_MICROSECONDS = 250000, IDLE_REPEAT_MICROSECONDS = 2000000 };

static void report_if_idle(const void *node, VISIT visit, int depth)
{
	struct idle *idle = &(*(struct hits *const *)node)->idle;

	if ((visit != postorder && visit != leaf) || !idle->report)
		return;
	uint64_t now = microseconds();
	if (__atomic_exchange_n(&idle->was_hit, false, __ATOMIC_RELAXED))
		idle->due = now + idle->timeout;
	else if (now >= idle->due && pass_line_to_client(idle->report))
		idle->due = now + IDLE_REPEAT_MICROSECONDS;
}

static void *watch_entries(void *unused)
{
	for (;;) {
		usleep(IDLE_LOOK_MICROSECONDS);
		pthread_mutex_lock(&changing_tables);
		twalk(all_hits, report_if_idle);
		pthread_mutex_unlock(&changing_tables);
	}
	return NULL;
}

/* Starts the entry's time anew, or ends it if the call has no timeout before it. Returns the call. */
static char *set_timeout(struct idle *idle, char *call, const char *line)
{
	static pthread_t watcher;

	free(idle->report);
	idle->report = NULL;
	if (*call != '~')
		return call;
	idle->timeout = 1000 * strtoull(call + 1, &call, 10);
	idle->due = microseconds() + idle->timeout;
	sprintf(idle->report = malloc(sizeof("idle ") + strlen(line)), "idle %s", line);
	if (!watcher && pthread_create(&watcher, NULL, watch_entries, NULL))
		rte_exit(1, "cannot start a thread to watch for idle entries\n");
	return call + 1;
}
