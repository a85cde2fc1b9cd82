#include <rte_random.h>

enum { CRC16_REFLECTED = 0xA001 };
static const uint32_t CRC32_REFLECTED = 0xEDB88320;

struct calculation start_calculation(enum algorithm algorithm)
{
	return (struct calculation){algorithm, .state = algorithm == ALGORITHM_crc32 ? UINT32_MAX : 0};
}

static inline void add_byte(struct calculation *sum, uint8_t byte)
{
	unsigned in_word = sum->bytes++ % 2 ? byte : byte << 8;

	if (sum->algorithm == ALGORITHM_csum16) {
		sum->state += in_word;
	} else if (sum->algorithm == ALGORITHM_xor16) {
		sum->state ^= in_word;
	} else if (sum->algorithm == ALGORITHM_identity) {
		sum->state = sum->bytes <= sizeof(sum->state) ? sum->state << 8 | byte : sum->state;
	} else {
		uint32_t polynomial = sum->algorithm == ALGORITHM_crc16 ? CRC16_REFLECTED : CRC32_REFLECTED;
		sum->state ^= byte;
		for (int bit = 0; bit < 8; bit++)
			sum->state = sum->state >> 1 ^ (sum->state & 1 ? polynomial : 0);
	}
}

void calculate_over(struct calculation *sum, bits value, unsigned width)
{
	for (unsigned taken; width; width -= taken) {
		taken = RTE_MIN(width, 32u);
		sum->pending = sum->pending << taken | low_bits(value >> (width - taken), taken);
		for (sum->pending_bits += taken; sum->pending_bits >= 8;)
			add_byte(sum, sum->pending >> (sum->pending_bits -= 8));
	}
}

void calculate_over_bytes(struct calculation *sum, const void *bytes, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		calculate_over(sum, ((const uint8_t *)bytes)[i], 8);
}

static void fill_last_byte(struct calculation *sum)
{
	calculate_over(sum, 0, -sum->pending_bits % 8);
}

void calculate_over_payload(struct calculation *sum, const void *bytes, unsigned count)
{
	fill_last_byte(sum);
	calculate_over_bytes(sum, bytes, count);
}

uint64_t finish_calculation(struct calculation *sum)
{
	fill_last_byte(sum);
	switch (sum->algorithm) {
	case ALGORITHM_csum16:
		while (sum->state >> 16)
			sum->state = (sum->state >> 16) + (uint16_t)sum->state;
		return (uint16_t)~sum->state;
	case ALGORITHM_crc32:
		return (uint32_t)~sum->state;
	case ALGORITHM_random:
		return rte_rand();
	default:
		return sum->state;
	}
}

bits random_between(bits low, bits high)
{
	return high < low ? low : low + ((bits)rte_rand() << 64 | rte_rand()) % (high - low + 1 ?: 1);
}
