/* A matrix product on one thread, with the same bits on every vector unit, which BLAS lacks. */
#ifndef PS_COMPUTE_MATMUL_H
#define PS_COMPUTE_MATMUL_H

#include <stddef.h>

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

/* Each element is 0 plus its rounded products, in order of k. */
void ps_matmul(const struct ps_matmul *m);

#endif
