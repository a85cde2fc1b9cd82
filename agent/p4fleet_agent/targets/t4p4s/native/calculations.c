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

void calculate_over_number(struct calculation *sum, unsigned value, unsigned width)
{
	sum->pending = sum->pending << width | low_bits(value, width);
	for (sum->pending_bits += width; sum->pending_bits >= 8;)
		add_byte(sum, sum->pending >> (sum->pending_bits -= 8));
}

void calculate_over_bits(struct calculation *sum, const void *bytes, unsigned offset, unsigned width)
{
	for (unsigned taken; width; offset += taken, width -= taken) {
		taken = RTE_MIN(8 - offset % 8, width);
		calculate_over_number(sum, ((const uint8_t *)bytes)[offset / 8] >> (8 - offset % 8 - taken), taken);
	}
}

/* A field of an invalid header adds nothing. */
void calculate_over_field(struct calculation *sum, void *packet, int field)
{
	bitfield_handle_t at = get_handle_fld(packet, field, "read");

	if (at.is_ok && !at.is_t4p4s_byte_order)
		calculate_over_bits(sum, at.pointer, at.bitoffset, at.bitwidth);
	else if (at.is_ok && at.bitwidth > 32)
		calculate_over_bits(sum, at.pointer, -at.bitwidth & 7, at.bitwidth);
	else if (at.is_ok)
		calculate_over_number(sum, GET32(src_pkt(packet), field), at.bitwidth);
}

void calculate_over_header(struct calculation *sum, void *packet, int header)
{
	const header_descriptor_t *at = &((packet_descriptor_t *)packet)->headers[header];

	if (at->pointer)
		calculate_over_bits(sum, at->pointer, 0, 8 * at->size);
}

static void fill_last_byte(struct calculation *sum)
{
	calculate_over_number(sum, 0, -sum->pending_bits & 7);
}

void calculate_over_payload(struct calculation *sum, void *packet)
{
	packet_descriptor_t *pd = packet;

	fill_last_byte(sum);
	calculate_over_bits(sum, pd->extract_ptr, 0, 8 * pd->payload_size);
}

unsigned long long finish_calculation(struct calculation *sum)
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

void store_result(void *packet, int field, unsigned long long value)
{
	bitfield_handle_t at = get_handle_fld(packet, field, "write");

	if (at.is_ok && at.bitwidth <= 32)
		set_fld(packet, field, value);
	else if (at.is_ok)
		for (int byte = at.bytewidth; byte--; value >>= 8)
			at.pointer[byte] = value;
}
