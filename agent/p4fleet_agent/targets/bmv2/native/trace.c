/* Part of ports.c. While tracing.py asks for it, simple_switch logs each step of each frame into a pipe.
 *
 * Its command line can set the level of its log only for good, so the function behind that option is called here.
 * Nothing waits for the pipe: once that is full, the log is off again until tracing.py has emptied it.
 *
 * Each record ends with a NUL. It is a line of the log from its level on, or one of these:
 *
 *   in FRAME-ID PORT-INDEX MICROSECONDS LENGTH FIRST-BYTES
 *   out OUTCOME FIRST-BYTES        of the frame that the log has last said to be transmitted
 */
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>

enum { LEVEL_TRACE = 0, LEVEL_INFO = 2, LEVEL_AT = sizeof("[00:00:00.000] [bmv2] ") - 1, TRACED_BYTES = 128 };

static void (*set_log_level)(int);
static volatile bool is_tracing;
static int trace_pipe = -1;

static void record(const char *text, size_t length)
{
	struct iovec parts[] = {{(void *)text, length < PIPE_BUF ? length : PIPE_BUF - 1}, {"", 1}};

	if (is_tracing && !shared->trace_has_gap && writev(trace_pipe, parts, 2) < 0)
		shared->trace_has_gap = true;
}

static void record_frame(char *text, size_t used, const uint8_t *frame, unsigned length)
{
	for (unsigned i = 0; i < length && i < TRACED_BYTES; i++) {
		text[used++] = "0123456789abcdef"[frame[i] >> 4];
		text[used++] = "0123456789abcdef"[frame[i] & 15];
	}
	record(text, used);
}

/* Only the thread that receives calls this. */
static void follow_trace(void)
{
	bool wanted = !shared->trace_has_gap && is_before(shared->traced_until);

	if (wanted == is_tracing)
		return;
	if (trace_pipe < 0)
		trace_pipe = open("/tmp/trace", O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	set_log_level(wanted ? LEVEL_TRACE : LEVEL_INFO);
	is_tracing = wanted;
}

/* simple_switch numbers its frames in the same way. */
static void trace_arrival(volatile struct port *port, const uint8_t *frame, unsigned length)
{
	static unsigned long long frames;
	unsigned long long id = frames++;
	char text[100 + 2 * TRACED_BYTES];
	struct timespec now;

	follow_trace();
	if (!is_tracing || clock_gettime(CLOCK_REALTIME, &now))
		return;
	unsigned long long microseconds = now.tv_sec * 1000000ull + now.tv_nsec / 1000;
	int used = snprintf(text, sizeof(text), "in %llu %d %llu %u ", id, (int)(port - shared->ports), microseconds, length);
	record_frame(text, used, frame, length);
}

static void trace_departure(const char *outcome, const uint8_t *frame, unsigned length)
{
	char text[100 + 2 * TRACED_BYTES];

	if (is_tracing)
		record_frame(text, snprintf(text, sizeof(text), "out %s ", outcome), frame, length);
}

/* The log comes by here, a message at a time. Its two lowest levels never reach `p4fleet logs`. */
size_t fwrite(const void *restrict data, size_t size, size_t count, FILE *restrict stream)
{
	ORIGINAL(fwrite);
	const char *text = data;

	if (stream != stdout || size * count < LEVEL_AT + 3 || strncmp(text + LEVEL_AT - 7, "[bmv2] [", 8))
		return original(data, size, count, stream);
	record(text + LEVEL_AT, size * count - LEVEL_AT);
	return text[LEVEL_AT + 1] == 'T' || text[LEVEL_AT + 1] == 'D' ? count : original(data, size, count, stream);
}

static void find_log_level(void)
{
	set_log_level = dlsym(RTLD_DEFAULT, "_ZN2bm6Logger13set_log_levelENS0_8LogLevelE");
	shared->can_trace = set_log_level != NULL;
}
