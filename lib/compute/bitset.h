/* Listing the members of a bit set. */
#ifndef PS_COMPUTE_BITSET_H
#define PS_COMPUTE_BITSET_H

#include <stdint.h>

#include "compute/simd.h"

enum {
	PS_BITSET_STRIDE =
	    4 /* members listed at a time; so many items past the last may be written */
};

/* Write the numbers of the set bits in ascending order, and return how many there are.  A loop for
 * each bit would be mispredicted in every word. */
PS_KERNEL_INLINE uint32_t
ps_bitset_list(const uint64_t *words, uint32_t word_count, uint16_t *members)
{
	uint32_t count = 0;

	for (uint32_t w = 0; w < word_count; w++) {
		uint64_t bits = words[w];
		uint16_t *next = members + count;

		count += (uint32_t)__builtin_popcountll(bits);
		do {
#pragma GCC unroll 4
			for (int i = 0; i < PS_BITSET_STRIDE; i++, bits &= bits - 1)
				*next++ = (uint16_t)(64 * w + (uint32_t)__builtin_ctzll(
				                                  bits | UINT64_C(1) << 63));
		} while (bits);
	}
	return count;
}

#endif
