#include "compute/sparse.h"

/* The two flags are constants where the narrow loops are inlined, so each form is a bare loop. */
PS_KERNEL_INLINE size_t
column_at(const struct ps_sparse_matrix *x, size_t entry, bool long_columns)
{
	if (long_columns)
		return ((const uint32_t *)x->columns)[entry];
	return ((const uint16_t *)x->columns)[entry];
}

PS_KERNEL_INLINE float
times_value(const struct ps_sparse_matrix *x, size_t entry, bool valued, float factor)
{
	return valued ? x->values[entry] * factor : factor;
}

/* Four scalar sums hide the latency of adding; gather instructions are slower than this. */
PS_KERNEL_INLINE void
multiply_narrow(const struct ps_sparse_matrix *x, const float *restrict by_column,
                float *restrict by_row, bool long_columns, bool valued)
{
#define TERM(entry) times_value(x, entry, valued, by_column[column_at(x, entry, long_columns)])
	for (size_t r = 0; r < x->rows; r++) {
		size_t at = x->starts[r], end = x->starts[r + 1];
		float a = 0, b = 0, c = 0, d = 0;

		for (; at + 4 <= end; at += 4) {
			a += TERM(at);
			b += TERM(at + 1);
			c += TERM(at + 2);
			d += TERM(at + 3);
		}
		for (; at < end; at++)
			a += TERM(at);
		by_row[r] += (a + b) + (c + d);
	}
#undef TERM
}

PS_KERNEL_INLINE void
transposed_narrow(const struct ps_sparse_matrix *x, const float *restrict by_row,
                  float *restrict by_column, bool long_columns, bool valued)
{
	for (size_t r = 0; r < x->rows; r++) {
		size_t end = x->starts[r + 1];
		float factor = by_row[r];

#pragma GCC unroll 4
		for (size_t at = x->starts[r]; at < end; at++)
			by_column[column_at(x, at, long_columns)] +=
			    times_value(x, at, valued, factor);
	}
}

#define IN_FORM(x, loop, from, to)                                                                 \
	((x)->long_columns                                                                         \
	     ? ((x)->values ? loop(x, from, to, true, true) : loop(x, from, to, true, false))      \
	     : ((x)->values ? loop(x, from, to, false, true) : loop(x, from, to, false, false)))

PS_KERNEL_INLINE void
add_scaled(float *restrict to, const float *restrict from, float factor, size_t count)
{
	for (size_t k = 0; k < count; k++)
		to[k] += factor * from[k];
}

PS_KERNEL(multiply_wide,
          (const struct ps_sparse_matrix *x, const float *by_column, size_t width, float *by_row),
          (x, by_column, width, by_row))
{
	for (size_t r = 0; r < x->rows; r++)
		for (size_t at = x->starts[r]; at < x->starts[r + 1]; at++)
			add_scaled(by_row + r * width,
			           by_column + column_at(x, at, x->long_columns) * width,
			           x->values ? x->values[at] : 1, width);
}

PS_KERNEL(transposed_wide,
          (const struct ps_sparse_matrix *x, const float *by_row, size_t width, float *by_column),
          (x, by_row, width, by_column))
{
	for (size_t r = 0; r < x->rows; r++)
		for (size_t at = x->starts[r]; at < x->starts[r + 1]; at++)
			add_scaled(by_column + column_at(x, at, x->long_columns) * width,
			           by_row + r * width, x->values ? x->values[at] : 1, width);
}

void
ps_sparse_multiply(const struct ps_sparse_matrix *x, const float *by_column, uint32_t width,
                   float *by_row)
{
	if (width == 1)
		IN_FORM(x, multiply_narrow, by_column, by_row);
	else
		multiply_wide(x, by_column, width, by_row);
}

void
ps_sparse_multiply_transposed(const struct ps_sparse_matrix *x, const float *by_row, uint32_t width,
                              float *by_column)
{
	if (width == 1)
		IN_FORM(x, transposed_narrow, by_row, by_column);
	else
		transposed_wide(x, by_row, width, by_column);
}
