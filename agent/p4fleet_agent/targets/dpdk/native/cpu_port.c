#include "cpu_port.h"

#include <err.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include <rte_mbuf.h>
#include <rte_ring.h>

#include "cores.h"
#include "ports.h"

enum { WAITING_FRAMES = 4096, FRAMES_PER_ANSWER = 512, LISTEN_MILLISECONDS = 500, STALE_SECONDS = 2 };

struct waiting_frame {
	time_t since;
	unsigned length;
	bool is_line; /* Of text, and no frame. */
	uint8_t data[];
};

static struct way {
	struct rte_ring *ring;
	int wakeup;
} to_client, from_client;
static atomic_ulong stale_frames;
static bool has_taken;
volatile unsigned cpu_port = NO_CPU_PORT;

static time_t seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return now.tv_sec;
}

static void make_way(struct way *way)
{
	way->ring = aligned_alloc(RTE_CACHE_LINE_SIZE, rte_ring_get_memsize(WAITING_FRAMES));
	way->wakeup = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
	if (!way->ring || way->wakeup < 0 || rte_ring_init(way->ring, "cpu port", WAITING_FRAMES, 0))
		err(1, "cannot make the CPU port");
}

void make_cpu_port(void)
{
	make_way(&to_client);
	make_way(&from_client);
}

void set_cpu_port(struct lines held)
{
	struct lines given = lines_of("@cpu", held);

	cpu_port = given.count ? (unsigned)atoi(given.line[0] + strlen("@cpu")) : NO_CPU_PORT;
}

static struct waiting_frame *new_waiting_frame(unsigned length)
{
	struct waiting_frame *frame = malloc(sizeof(*frame) + length);

	if (frame)
		*frame = (struct waiting_frame){seconds_now(), length, false};
	return frame;
}

const char *send_to_program(struct lines frames)
{
	for (size_t i = 0; i < frames.count; i++) {
		struct waiting_frame *frame = new_waiting_frame(strlen(frames.line[i]) / 2);
		if (!frame)
			return "it has no memory left";
		from_hex(frames.line[i], frame->data, frame->length);
		while (rte_ring_enqueue(from_client.ring, frame))
			usleep(100);
		eventfd_write(from_client.wakeup, 1);
	}
	return NULL;
}

struct rte_mbuf *take_from_client(void)
{
	struct waiting_frame *waiting;

	if (cpu_port == NO_CPU_PORT || rte_lcore_id() || rte_ring_dequeue(from_client.ring, (void **)&waiting))
		return NULL;
	struct rte_mbuf *frame = new_frame(waiting->length, frame_pool(0));
	if (frame)
		memcpy(rte_pktmbuf_mtod(frame, void *), waiting->data, waiting->length);
	else
		count_drop(DROP_RING_FULL);
	free(waiting);
	has_taken = true;
	return frame;
}

int cpu_port_wakeup(void)
{
	return rte_lcore_id() || !from_client.ring ? -1 : from_client.wakeup;
}

bool is_client_sending(void)
{
	if (cpu_port_wakeup() < 0)
		return false;
	bool had_taken = has_taken;
	has_taken = false;
	return had_taken || (cpu_port != NO_CPU_PORT && !rte_ring_empty(from_client.ring));
}

static bool enqueue_for_client(bool is_line, const void *data, unsigned length)
{
	struct waiting_frame *frame = rte_ring_full(to_client.ring) ? NULL : new_waiting_frame(length);

	if (!frame)
		return false;
	frame->is_line = is_line;
	memcpy(frame->data, data, length);
	if (rte_ring_enqueue(to_client.ring, frame)) {
		free(frame);
		return false;
	}
	eventfd_write(to_client.wakeup, 1);
	return true;
}

void pass_to_client(const void *data, unsigned length)
{
	if (!enqueue_for_client(false, data, length))
		count_drop(DROP_PORT_REFUSED);
}

bool pass_line_to_client(const char *line)
{
	return rte_ring_count(to_client.ring) < WAITING_FRAMES / 2 && enqueue_for_client(true, line, strlen(line) + 1);
}

static void print_frame(const struct waiting_frame *frame, FILE *out)
{
	if (frame->is_line) {
		fprintf(out, "%s\n", frame->data);
		return;
	}
	fputs("frame ", out);
	for (const uint8_t *byte = frame->data; byte < frame->data + frame->length; byte++) {
		putc_unlocked("0123456789abcdef"[*byte >> 4], out);
		putc_unlocked("0123456789abcdef"[*byte & 15], out);
	}
	putc('\n', out);
}

void print_frames_for_client(FILE *out)
{
	/* An agent that has stopped listening must not take frames from the next. */
	struct pollfd watched[] = {{.fd = to_client.wakeup, .events = POLLIN}, {.fd = fileno(out)}};
	struct waiting_frame *frame;

	eventfd_read(to_client.wakeup, &(eventfd_t){0});
	poll(watched, RTE_DIM(watched), rte_ring_empty(to_client.ring) ? LISTEN_MILLISECONDS : 0);
	for (int count = 0; !watched[1].revents && count < FRAMES_PER_ANSWER; free(frame)) {
		if (rte_ring_dequeue(to_client.ring, (void **)&frame))
			break;
		if (seconds_now() - frame->since > STALE_SECONDS) {
			stale_frames += !frame->is_line;
		} else {
			print_frame(frame, out);
			count++;
		}
	}
}

uint64_t frames_not_fetched(void)
{
	return stale_frames;
}
