/* A matrix product on one thread.  Unlike BLAS it can give the same bits on every vector unit. */
#ifndef PS_COMPUTE_MATMUL_H
#define PS_COMPUTE_MATMUL_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#include "compute/simd.h"

enum {
	PS_MATMUL_PADDING = 16, /* the columns are a multiple of this */
	PS_MATMUL_COLUMNS = 64, /* multiples of these two are fastest */
	PS_MATMUL_ROWS = 6
};

/* C = A·B.  Strides are in floats, and A is transposed by swapping its two.  It is fastest if the
 * rows of B and C start at cache lines, and PS_MATMUL_COLUMNS of B's columns stay in the cache. */
struct ps_matmul {
	size_t rows, columns, depth;
	const float *a; /* element (i, k) is a[i * a_stride + k * a_step] */
	size_t a_stride, a_step;
	const float *b; /* (k, j) is b[k * b_stride + j] */
	size_t b_stride;
	float *c; /* (i, j) is c[i * c_stride + j] */
	size_t c_stride;
};

/* Each element is 0 plus its products, in order of k.  Some units round those and some do not. */
void ps_matmul(const struct ps_matmul *m);

/* Round to 12 significant bits, one more than a GPU's TF32 has, and to 0 if tiny.  The product of
 * two such numbers is exact, so with them all units agree. */
PS_KERNEL_INLINE float
ps_round_for_matmul(float x)
{
	uint32_t bits;
	float rounded;

	memcpy(&bits, &x, sizeof bits);
	bits = (bits + 0x800) & ~0xfffU;
	memcpy(&rounded, &bits, sizeof rounded);
	return fabsf(x) < 0x1p-60F ? 0 : rounded;
}

#endif
