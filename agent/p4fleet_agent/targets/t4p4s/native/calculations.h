/* What the code that calculations.py generates calls. Each algorithm gives what it gives on BMv2. */
#pragma once

enum algorithm {
	ALGORITHM_csum16,
	ALGORITHM_xor16,
	ALGORITHM_identity,
	ALGORITHM_random,
	ALGORITHM_crc16,
	ALGORITHM_crc32,
	ALGORITHM_crc16_custom = ALGORITHM_crc16, /* No controller can change their parameters. */
	ALGORITHM_crc32_custom = ALGORITHM_crc32,
};

struct calculation {
	enum algorithm algorithm;
	unsigned long long state, pending; /* Bits that do not make a byte yet are pending. */
	unsigned pending_bits, bytes;
};

struct calculation start_calculation(enum algorithm algorithm);
void calculate_over_number(struct calculation *sum, unsigned value, unsigned width);
void calculate_over_bits(struct calculation *sum, const void *bytes, unsigned offset, unsigned width);
void calculate_over_field(struct calculation *sum, void *packet, int field);
void calculate_over_header(struct calculation *sum, void *packet, int header);
void calculate_over_payload(struct calculation *sum, void *packet);
unsigned long long finish_calculation(struct calculation *sum);
void store_result(void *packet, int field, unsigned long long value);

static inline unsigned long long low_bits(unsigned long long value, unsigned width)
{
	return width < 64 ? value & ((1ull << width) - 1) : value;
}

static inline unsigned long long remainder_of(unsigned long long value, unsigned long long limit)
{
	return limit ? value % limit : 0;
}
