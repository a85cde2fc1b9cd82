/* What the C of a translated P4 program calls. It comes before the C that DPDK generates from the program's .spec. */
#pragma once
#include <pthread.h>
#include <stdbool.h>
#include <time.h>

#include <rte_lcore.h>
#include <rte_mbuf.h>
#include <rte_random.h>

typedef uint8_t u8;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;

/* Their sizes and offsets are mostly constants, so that little is left of each. */
#define INLINE static inline __attribute__((always_inline))

/* No SWX instruction calls C. The .spec has one `recircid`, and DPDK's C for that is made to. */
static void run_program(struct rte_swx_pipeline *p, struct thread *t);
#define __instr_recircid_exec(p, t, ip) run_program(p, t)

/* Numbers in memory. Offsets and sizes are in bits, the most significant first. */

typedef uint16_t __attribute__((may_alias, aligned(1))) any16;
typedef uint32_t __attribute__((may_alias, aligned(1))) any32;
typedef uint64_t __attribute__((may_alias, aligned(1))) any64;

/* In the host's order, as DPDK keeps a key or a parameter. It touches no other byte. */
INLINE u64 get_host(const u8 *at, unsigned bytes)
{
	return bytes == 8 ? *(any64 *)at :
			    (bytes & 4 ? *(any32 *)at : 0) | (bytes & 2 ? (u64)*(any16 *)(at + (bytes & 4)) << 8 * (bytes & 4) : 0) |
				    (bytes & 1 ? (u64)at[bytes & 6] << 8 * (bytes & 6) : 0);
}

INLINE void put_host(u8 *at, unsigned bytes, u64 value)
{
	if (bytes == 8)
		*(any64 *)at = value;
	if (bytes & 4)
		*(any32 *)at = value;
	if (bytes & 2)
		*(any16 *)(at + (bytes & 4)) = value >> 8 * (bytes & 4);
	if (bytes & 1)
		at[bytes & 6] = value >> 8 * (bytes & 6);
}

/* The bits lie within eight bytes. */
INLINE u64 get(const u8 *base, unsigned offset, unsigned size)
{
	return __builtin_bswap64(get_host(base + offset / 8, (offset % 8 + size + 7) / 8)) << offset % 8 >> (64 - size);
}

INLINE void put(u8 *base, unsigned offset, unsigned size, u64 value)
{
	unsigned bytes = (offset % 8 + size + 7) / 8;
	u64 kept = ~__builtin_bswap64(~0UL << (64 - size) >> offset % 8);
	u64 others = size == 8 * bytes ? 0 : get_host(base + offset / 8, bytes) & kept;

	put_host(base + offset / 8, bytes, others | __builtin_bswap64(value << (64 - size) >> offset % 8));
}

enum { PIECE = 56 }; /* So many bits lie within eight bytes wherever they begin. */

static inline u128 get_wide(const u8 *base, unsigned offset, unsigned size)
{
	u128 value = 0;

	for (unsigned piece; size; offset += piece, size -= piece) {
		piece = size < PIECE ? size : PIECE;
		value = value << piece | get(base, offset, piece);
	}
	return value;
}

static inline void put_wide(u8 *base, unsigned offset, unsigned size, u128 value)
{
	for (unsigned piece; size; value >>= piece) {
		piece = size < PIECE ? size : PIECE;
		size -= piece;
		put(base, offset + size, piece, value);
	}
}

static void copy_odd_bits(u8 *to, unsigned to_offset, const u8 *from, unsigned from_offset, unsigned size)
{
	u8 held[size / 8 + 2]; /* The two may overlap. */

	memcpy(held, from + from_offset / 8, (from_offset % 8 + size + 7) / 8);
	for (unsigned done = 0, piece; done < size; done += piece) {
		piece = size - done < PIECE ? size - done : PIECE;
		put(to, to_offset + done, piece, get(held, from_offset % 8 + done, piece));
	}
}

INLINE void copy_bits(u8 *to, unsigned to_offset, const u8 *from, unsigned from_offset, unsigned size)
{
	if ((to_offset | from_offset | size) % 8)
		copy_odd_bits(to, to_offset, from, from_offset, size);
	else
		memmove(to + to_offset / 8, from + from_offset / 8, size / 8);
}

static inline bool same_bits(const u8 *a, unsigned a_offset, const u8 *b, unsigned b_offset, unsigned size)
{
	for (unsigned done = 0, piece; done < size; done += piece) {
		piece = size - done < PIECE ? size - done : PIECE;
		if (get(a, a_offset + done, piece) != get(b, b_offset + done, piece))
			return false;
	}
	return true;
}

/* Arithmetic on numbers of `size` bits. The caller cuts the result to that size. */

INLINE u128 ones(unsigned size)
{
	return size ? ~(u128)0 >> (128 - size) : 0;
}

INLINE u128 add_saturating(u128 a, u128 b, unsigned size)
{
	return b > ones(size) - a ? ones(size) : a + b;
}

INLINE u128 subtract_saturating(u128 a, u128 b, unsigned size __rte_unused)
{
	return a > b ? a - b : 0;
}

INLINE u128 add_saturating_signed(u128 a, u128 b, unsigned size)
{
	u128 sign = (u128)1 << (size - 1);

	return ~(a ^ b) & (a ^ (a + b)) & sign ? sign - !(a & sign) : a + b;
}

INLINE u128 subtract_saturating_signed(u128 a, u128 b, unsigned size)
{
	u128 sign = (u128)1 << (size - 1);

	return (a ^ b) & (a ^ (a - b)) & sign ? sign - !(a & sign) : a - b;
}

INLINE u128 shift_left(u128 a, u128 by, unsigned size)
{
	return by >= size ? 0 : size <= 64 ? (u64)a << (unsigned)by : a << (unsigned)by;
}

INLINE u128 shift_right(u128 a, u128 by, unsigned size)
{
	return by >= size ? 0 : size <= 64 ? (u64)a >> (unsigned)by : a >> (unsigned)by;
}

INLINE u128 shift_right_signed(u128 a, u128 by, unsigned size)
{
	return a >> (size - 1) ? ~shift_right(a ^ ones(size), by, size) : shift_right(a, by, size);
}

static inline u128 quotient(u128 a, u128 b)
{
	return b ? a / b : 0;
}

static inline u128 modulo(u128 a, u128 b)
{
	return !b ? 0 : (a | b) >> 64 ? a % b : (u64)a % (u64)b;
}

static inline u128 random_up_to(u128 most)
{
	u128 any = (u128)rte_rand() << 64 | rte_rand();

	return ~most ? any % (most + 1) : any;
}

static inline u64 now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000UL + time.tv_nsec;
}

/* Hashes and checksums. Each begins with a sum of zeros, and its data is whole bytes. */

struct sum {
	u128 value;
	bool is_odd; /* The next byte is the lower half of a word. */
};

static u32 crc32_steps[256], crc16_steps[256];

__attribute__((constructor)) static void make_crc_steps(void)
{
	for (unsigned byte = 0; byte < 256; byte++) {
		u32 wide = byte, narrow = byte;
		for (unsigned bit = 0; bit < 8; bit++) {
			wide = wide >> 1 ^ (wide & 1) * 0xedb88320;
			narrow = narrow >> 1 ^ (narrow & 1) * 0xa001;
		}
		crc32_steps[byte] = wide;
		crc16_steps[byte] = narrow;
	}
}

static inline u32 crc(const u32 *steps, u32 value, const u8 *data, unsigned size)
{
	for (unsigned i = 0; 8 * i < size; i++)
		value = value >> 8 ^ steps[(u8)(value ^ data[i])];
	return value;
}

static inline struct sum crc32_update(struct sum sum, const u8 *data, unsigned size)
{
	return (struct sum){(u32)~crc(crc32_steps, ~sum.value, data, size)};
}

static inline struct sum crc16_update(struct sum sum, const u8 *data, unsigned size)
{
	return (struct sum){crc(crc16_steps, sum.value, data, size)};
}

static inline struct sum identity_update(struct sum sum, const u8 *data, unsigned size)
{
	return (struct sum){shift_left(sum.value, size, 128) | get_wide(data, 0, size)};
}

static inline struct sum sum_words(struct sum sum, const u8 *data, unsigned size, u8 inverted)
{
	u64 total = sum.value;

	for (unsigned i = 0; 8 * i < size; i++, sum.is_odd ^= 1)
		total += (data[i] ^ inverted) << (sum.is_odd ? 0 : 8);
	while (total >> 16)
		total = (total >> 16) + (total & 0xffff);
	return (struct sum){total, sum.is_odd};
}

#define ones_complement_update(...) sum_words(__VA_ARGS__, 0)
#define ones_complement_subtract(...) sum_words(__VA_ARGS__, 0xff)
#define ones_complement_result(sum) ((sum).value ^ 0xffff)
#define crc32_result(sum) (sum).value
#define crc16_result(sum) (sum).value
#define identity_result(sum) (sum).value

/* A header stack is its next index, and then `count` headers of so many bytes. */

static inline void push_front(u8 *stack, unsigned count, unsigned bytes, unsigned by)
{
	memmove(stack + 4 + by * bytes, stack + 4, (count - by) * bytes);
	memset(stack + 4, 0, by * bytes);
	put(stack, 0, 32, RTE_MIN(get(stack, 0, 32) + by, (u64)count));
}

static inline void pop_front(u8 *stack, unsigned count, unsigned bytes, unsigned by)
{
	memmove(stack + 4, stack + 4 + by * bytes, (count - by) * bytes);
	memset(stack + 4 + (count - by) * bytes, 0, by * bytes);
	put(stack, 0, 32, subtract_saturating(get(stack, 0, 32), by, 32));
}

/* What DPDK keeps: tables and arrays, by their positions in the .spec. */

struct found {
	u64 action;
	u8 *data;
	int hit;
};

static inline struct found look_up(struct thread *t, unsigned id)
{
	const struct rte_swx_table_state *state = &t->table_state[id];
	const struct table_runtime *table = &t->tables[id];
	struct found found;
	size_t entry;

	while (!table->func(state->obj, table->mailbox, table->key, &found.action, &found.data, &entry, &found.hit))
		;
	return found.hit ? found : (struct found){state->default_action_id, state->default_action_data, 0};
}

/* Each core counts in an array of its own, and externs.c adds them up. */
INLINE void count(struct rte_swx_pipeline *p, unsigned id, u64 size, u128 index, u64 amount)
{
	if (index < size)
		p->regarray_runtime[id].regarray[index] += amount;
}

/* The registers are those of the first core's pipeline. A frame keeps them to itself from its first use to its end. */
static pthread_mutex_t registers_lock = PTHREAD_MUTEX_INITIALIZER;

static inline u64 *register_cells(bool *has_registers, unsigned id, u64 size, unsigned cells_each, u128 index)
{
	static struct rte_swx_pipeline *first;

	if (!*has_registers && rte_lcore_count() > 1) {
		pthread_mutex_lock(&registers_lock);
		*has_registers = true;
	}
	if (!first)
		first = rte_swx_pipeline_find("pipeline0");
	return index < size ? &first->regarray_runtime[id].regarray[index * cells_each] : NULL;
}

/* A frame's way in and out. The metadata begins with the port, and whether to drop it. */

INLINE u32 received_on(const struct thread *t)
{
	return get_host(t->metadata, 4);
}

/* Returns false if the frame would outgrow its buffer. */
INLINE bool replace_headers(struct rte_swx_pkt *frame, u32 parsed, const u8 *headers, u32 emitted)
{
	u32 payload = frame->offset + parsed, rest = frame->length - parsed;

	if (emitted > payload) {
		if (emitted + rest > ((struct rte_mbuf *)frame->handle)->buf_len)
			return false;
		memmove(frame->pkt + emitted, frame->pkt + payload, rest);
		payload = emitted;
	}
	frame->offset = payload - emitted;
	frame->length = emitted + rest;
	memcpy(frame->pkt + frame->offset, headers, emitted);
	return true;
}

INLINE void finish(struct thread *t, const struct rte_swx_pkt *frame, u32 port, bool is_dropped, bool has_registers)
{
	if (has_registers)
		pthread_mutex_unlock(&registers_lock);
	t->pkt = *frame;
	put_host(t->metadata, 4, port);
	put_host(t->metadata + 4, 4, is_dropped);
}
