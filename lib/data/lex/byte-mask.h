/* Testing many bytes of text at once. */
#ifndef PS_DATA_LEX_BYTE_MASK_H
#define PS_DATA_LEX_BYTE_MASK_H

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "data/lex/str.h"

#define PS_STRIDE 64 /* bytes to a mask */

_Static_assert(PS_STRIDE <= PS_LINE_PADDING, "the last stride runs past the line");

/* A comparison of these gives -1 in each byte where it holds, and else 0. */
typedef signed char ps_chars __attribute__((vector_size(16)));

static inline ps_chars
ps_load_chars(const char *at)
{
	ps_chars chars;

	memcpy(&chars, at, sizeof chars);
	return chars;
}

static inline ps_chars
ps_chars_between(ps_chars chars, char low, char high)
{
	typedef unsigned char wrapping __attribute__((vector_size(sizeof chars)));

	/* Moving the range to the top leaves one comparison. */
	return (ps_chars)((wrapping)chars + (unsigned char)(127 - high)) >
	       (signed char)(126 - (high - low));
}

static inline unsigned
ps_top_bits_portable(ps_chars chars)
{
	const uint64_t tops = PS_EACH_BYTE(0x80), gather = UINT64_C(0x0002040810204081);
	uint64_t halves[2];

	memcpy(halves, &chars, sizeof halves);
	return (unsigned)((halves[0] & tops) * gather >> 56 |
	                  (halves[1] & tops) * gather >> 56 << 8);
}

/* Bit i is the top bit of byte i. */
static inline unsigned
ps_top_bits(ps_chars chars)
{
#ifdef __SSE2__
	return (unsigned)_mm_movemask_epi8((__m128i)chars);
#else
	return ps_top_bits_portable(chars);
#endif
}

/* Bit i says whether byte i of the next PS_STRIDE is one of the two. */
static inline uint64_t
ps_match_bytes(const char *at, char one, char other)
{
	uint64_t found = 0;

#pragma GCC unroll 4
	for (size_t i = 0; i < PS_STRIDE; i += sizeof(ps_chars)) {
		ps_chars chars = ps_load_chars(at + i);

		found |= (uint64_t)ps_top_bits((chars == (signed char)one) |
		                               (chars == (signed char)other))
		         << i;
	}
	return found;
}

/* A mask of the first count bytes, or of a whole stride. */
static inline uint64_t
ps_first_bytes(size_t count)
{
	return count < PS_STRIDE ? (UINT64_C(1) << count) - 1 : UINT64_MAX;
}

#endif
