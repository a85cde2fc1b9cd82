/* A frame on its way through the pipeline, and what the generated parsers and deparsers do with it.
 *
 * Headers are copied out of the buffer, which stays as it came until a deparser has run. The generated code defines
 * `struct variables` and EMITTED_BYTES before this.
 */
#pragma once

/* Of a clone, a resubmit or a recirculation. */
struct request {
	bool is_made;
	unsigned session, field_list;
};

struct frame {
	packet *buffer;
	lookup_table_t **tables;
	uint8_t *emitted; /* Where the deparser goes on. */
	unsigned port;    /* That it came in by. */
	unsigned parsed, error;
	unsigned ingress_length; /* What counters and meters count. */
	unsigned length;         /* With the headers that setValid and setInvalid have added and removed. */
	unsigned cut_bytes;      /* MAX_LENGTH less the length that it is truncated to. */
	struct request clone, again;
	struct variables variables;
};

enum { MAX_LENGTH = UINT16_MAX };

struct applied {
	bool hit;
	int action_run;
};

#ifdef T4P4S_STATS
#define NOTE(...) (t4p4s_stats_global.T4STAT(__VA_ARGS__) = t4p4s_stats_per_packet.T4STAT(__VA_ARGS__) = true)
#else
#define NOTE(...) (void)0
#endif

/* In pieces, as gcc would clear it with `rep stos`, which takes longer to start than a small program to run. */
INLINE void start_frame(struct frame *f, packet *buffer, unsigned port, lookup_table_t **tables)
{
	enum { PIECE = 64 };

#pragma GCC unroll 8
	for (size_t at = 0; at < sizeof(*f); at += PIECE)
		memset((char *)f + at, 0, RTE_MIN(sizeof(*f) - at, (size_t)PIECE));
	f->buffer = buffer;
	f->port = port;
	f->tables = tables;
}

INLINE uint8_t *unparsed(const struct frame *f)
{
	return rte_pktmbuf_mtod_offset(f->buffer, uint8_t *, f->parsed);
}

INLINE unsigned bytes_left(const struct frame *f)
{
	return f->buffer->data_len - f->parsed;
}

INLINE bool end_parsing(struct frame *f, unsigned error)
{
	f->error = error;
	return false;
}

INLINE void extract_bytes(struct frame *f, void *bytes, unsigned count)
{
	memcpy(bytes, unparsed(f), count);
	f->parsed += count;
}

INLINE void emit_bytes(struct frame *f, const void *bytes, unsigned count)
{
	memcpy(f->emitted, bytes, count);
	f->emitted += count;
}

INLINE void truncate_to(struct frame *f, bits length)
{
	if (length < MAX_LENGTH - f->cut_bytes)
		f->cut_bytes = MAX_LENGTH - length;
}

INLINE void push_elements(void *elements, unsigned *next, unsigned count, unsigned size, size_t each)
{
	memmove((char *)elements + count * each, elements, (size - count) * each);
	memset(elements, 0, count * each);
	*next = RTE_MIN(*next + count, size);
}

INLINE void pop_elements(void *elements, unsigned *next, unsigned count, unsigned size, size_t each)
{
	memmove(elements, (char *)elements + count * each, (size - count) * each);
	memset((char *)elements + (size - count) * each, 0, count * each);
	*next -= RTE_MIN(*next, count);
}

/* Puts the emitted headers in place of the parsed ones. If they do not fit, it discards the frame and returns false. */
INLINE bool deparse(struct frame *f, void deparser(struct frame *))
{
	uint8_t headers[EMITTED_BYTES + 1];

	f->emitted = headers;
	deparser(f);
	unsigned size = f->emitted - headers;
	rte_pktmbuf_adj(f->buffer, f->parsed);
	f->parsed = 0;
	char *start = rte_pktmbuf_prepend(f->buffer, size);
	if (start)
		memcpy(start, headers, size);
	else
		discard(f->buffer, DROP_TOO_LONG);
	return start;
}

/* As on BMv2, a copy has none of the original's requests, and is not truncated with it. */
static inline bool copy_frame(struct frame *copy, const struct frame *f)
{
	*copy = *f;
	copy->cut_bytes = 0;
	copy->clone = copy->again = (struct request){0};
	return (copy->buffer = copy_of(f->buffer));
}

/* Of one frame that came in: how often it and its copies may go round again. */
enum { MAX_PASSES = 1000 };

/* They wait their turn, as in BMv2's queues. */
static __thread struct waiting_frame {
	struct waiting_frame *next;
	const struct group *session; /* For a clone. The others start at the parser. */
	struct frame frame;
} *first_waiting, *last_waiting;
static __thread unsigned passes;

static inline void enqueue_frame(struct frame *f, const struct group *session)
{
	static bool has_told;

	if (++passes > MAX_PASSES) {
		if (!__atomic_exchange_n(&has_told, true, __ATOMIC_RELAXED))
			fprintf(stderr, "A frame went round more than %d times. Such frames are dropped.\n", MAX_PASSES);
		return discard(f->buffer, DROP_PROGRAM);
	}
	struct waiting_frame *new = malloc(sizeof(*new));
	if (!new)
		return discard(f->buffer, DROP_RING_FULL);
	*new = (struct waiting_frame){.session = session, .frame = *f};
	*(first_waiting ? &last_waiting->next : &first_waiting) = new;
	last_waiting = new;
}

INLINE void run_waiting_frames(void resume(struct frame *, const struct group *))
{
	for (struct waiting_frame *each; (each = first_waiting); free(each)) {
		first_waiting = each->next;
		resume(&each->frame, each->session);
	}
	passes = 0;
}

/* Where the program assigns egress_port itself, two ports mean what they do in t4p4s. */
enum { FLOOD_PORT = 100, T4P4S_DROP_PORT = 200 };

INLINE void transmit(struct frame *f, unsigned port)
{
	if (BY_EGRESS_PORT && port == FLOOD_PORT)
		flood(f->port, f->buffer);
	else
		send_to(port, f->buffer);
}

static inline void log_text(const char *text)
{
	fputs(text, stderr);
}

static inline void log_number(bits value, bool is_signed)
{
	if (is_signed && (signed_bits)value < 0) {
		log_text("-");
		value = -value;
	}
	if (value >= 10)
		log_number(value / 10, false);
	putc('0' + value % 10, stderr);
}
