/* What the code from expressions.py calls. A value is its bits, with no sign. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

typedef unsigned __int128 bits;
typedef __int128 signed_bits;

#define INLINE static inline __attribute__((always_inline))

INLINE bits low_bits(bits value, unsigned width)
{
	return width < 128 ? value & (((bits)1 << width) - 1) : value;
}

INLINE signed_bits with_sign(bits value, unsigned width)
{
	return (signed_bits)(value << (128 - width)) >> (128 - width);
}

INLINE bits with_slice(bits whole, unsigned low, unsigned width, bits value)
{
	return (whole & ~(low_bits(-1, width) << low)) | low_bits(value, width) << low;
}

INLINE bits shift_left(bits value, bits by, unsigned width, bool is_signed)
{
	return by < width ? low_bits(value << by, width) : 0;
}

INLINE bits shift_right(bits value, bits by, unsigned width, bool is_signed)
{
	if (is_signed)
		return low_bits(with_sign(value, width) >> (by < width ? by : width - 1), width);
	return by < width ? value >> by : 0;
}

/* A signed result has overflowed if its sign is not the one that it must have, which is that of `a`. */
INLINE bits saturated(bits a, bits result, bool sign_is_known, unsigned width)
{
	bits sign = (bits)1 << (width - 1);
	return sign_is_known && (a ^ result) & sign ? (a & sign ? sign : sign - 1) : result;
}

INLINE bits add_saturating(bits a, bits b, unsigned width, bool is_signed)
{
	bits sum = low_bits(a + b, width);
	return is_signed ? saturated(a, sum, !((a ^ b) >> (width - 1)), width) : sum < a ? low_bits(-1, width) : sum;
}

INLINE bits subtract_saturating(bits a, bits b, unsigned width, bool is_signed)
{
	return is_signed ? saturated(a, low_bits(a - b, width), (a ^ b) >> (width - 1), width) : a > b ? a - b : 0;
}

INLINE bits quotient(bits a, bits b, unsigned width, bool is_signed)
{
	return b ? a / b : 0;
}

INLINE bits modulo(bits a, bits b, unsigned width, bool is_signed)
{
	return b ? a % b : 0;
}

INLINE bits read_bits(const void *bytes, unsigned offset, unsigned width)
{
	const uint8_t *first = (const uint8_t *)bytes + offset / 8;
	unsigned last = (offset % 8 + width - 1) / 8, spare = -(offset + width) % 8;
	bits value = 0;
#pragma GCC unroll 16
	for (unsigned i = 0; i < last; i++)
		value = value << 8 | first[i];
	return low_bits(value << (8 - spare) | first[last] >> spare, width);
}

INLINE void write_bits(void *bytes, unsigned offset, unsigned width, bits value)
{
	uint8_t *first = (uint8_t *)bytes + offset / 8;
	unsigned last = (offset % 8 + width - 1) / 8, spare = -(offset + width) % 8;
	bits mask = low_bits(-1, width);
#pragma GCC unroll 17
	for (int i = last; i >= 0; i--) {
		unsigned shift = i == (int)last ? spare : 0;
		first[i] = (first[i] & ~(mask << shift)) | (value & mask) << shift;
		value >>= 8 - shift;
		mask >>= 8 - shift;
	}
}

/* As t4p4s lays out a key: up to 32 bits are little-endian. */
INLINE uint8_t *put_key(uint8_t *key, bits value, unsigned width)
{
	unsigned size = (width + 7) / 8;
#pragma GCC unroll 16
	for (unsigned i = 0; i < size; i++)
		key[width <= 32 ? i : size - 1 - i] = value >> 8 * i;
	return key + size;
}
