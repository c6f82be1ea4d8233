/* Products of a sparse matrix with a dense one.  Every vector unit gives the same bits. */
#ifndef PS_COMPUTE_SPARSE_H
#define PS_COMPUTE_SPARSE_H

#include <stdint.h>

#include "compute/simd.h"

/* Compressed rows, borrowed. */
struct ps_sparse_matrix {
	uint32_t rows;
	const uint32_t *starts; /* row r has entries starts[r] up to starts[r + 1] */
	const void *columns;    /* uint32_t if long_columns, else uint16_t */
	bool long_columns;
	const float *values; /* NULL: every entry is 1 */
};

PS_KERNEL_INLINE size_t
ps_entry_column(const struct ps_sparse_matrix *x, uint32_t entry)
{
	return x->long_columns ? ((const uint32_t *)x->columns)[entry]
	                       : ((const uint16_t *)x->columns)[entry];
}

/* by_row += x * by_column.  Both dense matrices have rows of `width` floats. */
void ps_sparse_multiply(const struct ps_sparse_matrix *x, const float *by_column, uint32_t width,
                        float *by_row);

/* by_column += transpose(x) * by_row. */
void ps_sparse_multiply_transposed(const struct ps_sparse_matrix *x, const float *by_row,
                                   uint32_t width, float *by_column);

#endif
