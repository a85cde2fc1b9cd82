#include "hold.h"

#include <stdlib.h>
#include <time.h>

#include "cores.h"

enum { WAITS_TO_FINISH_A_BURST = 16 };

static atomic_ullong held_until; /* In milliseconds, or 0. */
static atomic_bool is_paused;

static uint64_t milliseconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ull + now.tv_nsec / 1000000;
}

bool is_held(void)
{
	return is_paused || (held_until && milliseconds_now() < held_until);
}

static const char *state_of_hold(void)
{
	return !held_until ? "free" : milliseconds_now() < held_until ? "held" : "expired";
}

void on_hold(struct lines milliseconds, FILE *out)
{
	fprintf(out, "%s\n", state_of_hold());
	if (milliseconds.count)
		held_until = milliseconds_now() + strtoull(*milliseconds.line, NULL, 10);
}

void on_go(FILE *out)
{
	fprintf(out, "%s\n", state_of_hold());
	held_until = 0;
}

void pause_cores(void)
{
	is_paused = true;
	for (int waits = 0; waits < WAITS_TO_FINISH_A_BURST; waits++)
		wait_for_cores();
}

void resume_cores(void)
{
	is_paused = false;
}
