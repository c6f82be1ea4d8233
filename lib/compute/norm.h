/* Dot products and unit vectors, for kernels. */
#ifndef PS_COMPUTE_NORM_H
#define PS_COMPUTE_NORM_H

#include <math.h>

#include "compute/simd.h"

PS_KERNEL_INLINE float
ps_dot(const float *a, const float *b, size_t count)
{
	enum {
		SUMS = 8
	};
	float sums[SUMS] = { 0 }, product = 0;
	size_t k = 0;

	for (; k + SUMS <= count; k += SUMS)
		PS_FOR_TILE(i, SUMS)
			sums[i] += a[k + i] * b[k + i];
	for (; k < count; k++)
		product += a[k] * b[k];
	for (size_t i = 0; i < SUMS; i++)
		product += sums[i];
	return product;
}

/* `unit` may be the vector itself.  Zeros stay so; a length that overflows gives NaN. */
PS_KERNEL_INLINE void
ps_normalise(const float *vector, size_t count, float *unit)
{
	float length = sqrtf(ps_dot(vector, vector, count));
	float scale = length == 0 ? 0 : isfinite(length) ? 1 / length : NAN;

	for (size_t k = 0; k < count; k++)
		unit[k] = scale * vector[k];
}

#endif
