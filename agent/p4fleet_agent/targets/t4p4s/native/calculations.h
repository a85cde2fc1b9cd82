/* Checksums and hashes, of which t4p4s stores none. Each algorithm gives what it gives on BMv2. */
#pragma once
#include "values.h"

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
	uint64_t state, pending; /* Bits that do not make a byte yet are pending. */
	unsigned pending_bits, bytes;
};

struct calculation start_calculation(enum algorithm algorithm);
void calculate_over(struct calculation *sum, bits value, unsigned width);
void calculate_over_bytes(struct calculation *sum, const void *bytes, unsigned count);
void calculate_over_payload(struct calculation *sum, const void *bytes, unsigned count);
uint64_t finish_calculation(struct calculation *sum);

bits random_between(bits low, bits high);
