/* Up to four factors at once, each with a sum of its own, so every CPU gives the same bits. */
#ifndef PS_LEARN_MODEL_FM_QUAD_H
#define PS_LEARN_MODEL_FM_QUAD_H

#include <string.h>

#include "base/util.h"
#include "compute/simd.h"

typedef float ps_quad __attribute__((vector_size(4 * sizeof(float))));

/* Quad q of a tile, whose size is a power of two. */
PS_KERNEL_INLINE ps_quad
ps_quad_load(const float *tile, size_t q, size_t size)
{
	ps_quad loaded = { tile[0], size > 1 ? tile[1] : 0 };

	if (size >= 4)
		memcpy(&loaded, tile + 4 * q, sizeof loaded);
	return loaded;
}

PS_KERNEL_INLINE void
ps_quad_store(float *tile, size_t q, size_t size, ps_quad stored)
{
	memcpy(tile + 4 * q, &stored, PS_MIN(size, 4) * sizeof *tile);
}

PS_KERNEL_INLINE float
ps_quad_sum(ps_quad quad)
{
	return (quad[0] + quad[1]) + (quad[2] + quad[3]);
}

#endif
