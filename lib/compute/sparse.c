#include "compute/sparse.h"

#include <assert.h>

#include "base/util.h"

enum {
	MAX_TILE = 64 /* floats of a dense row that are kept in registers */
};

/* Four scalar sums hide the latency of adding; gather instructions are slower than this. */
PS_KERNEL_INLINE void
multiply_narrow(unsigned form, const struct ps_sparse_matrix *x, const float *restrict by_column,
                float *restrict by_row)
{
#define TERM(entry) ps_times_value(form, x, entry, by_column[ps_column_at(form, x, entry)])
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
multiply_tile(size_t size, unsigned form, const struct ps_sparse_matrix *x, struct ps_entries e,
              const float *restrict by_column, size_t width, float *restrict by_row, size_t first)
{
	float sums[MAX_TILE];

	PS_FOR_TILE(k, size)
		sums[k] = by_row[first + k];
	for (size_t at = e.first; at < e.end; at++) {
		const float *from = by_column + first + ps_column_at(form, x, at) * width;

		PS_FOR_TILE(k, size)
			sums[k] += ps_times_value(form, x, at, from[k]);
	}
	PS_FOR_TILE(k, size)
		by_row[first + k] = sums[k];
}

PS_KERNEL_INLINE void
multiply_rows(unsigned form, const struct ps_sparse_matrix *x, const float *by_column, size_t width,
              float *by_row)
{
	for (size_t r = 0; r < x->rows; r++)
		PS_IN_TILES(0, width, MAX_TILE, multiply_tile, form, x, ps_entries_at(form, x, r),
		            by_column, width, by_row + r * width);
}

PS_KERNEL(multiply_wide,
          (struct ps_sparse_matrix x, const float *by_column, size_t width, float *by_row),
          (x, by_column, width, by_row))
{
	PS_IN_FORM_OF_ROWS(&x, multiply_rows, &x, by_column, width, by_row);
}

void
ps_sparse_multiply(const struct ps_sparse_matrix *x, const float *by_column, uint32_t width,
                   float *by_row)
{
	if (width == 1)
		PS_IN_FORM_OF_ROWS(x, multiply_narrow, x, by_column, by_row);
	else
		multiply_wide(*x, by_column, width, by_row);
}

PS_KERNEL_INLINE void
transposed_narrow(unsigned form, const struct ps_sparse_matrix *x, const float *restrict by_row,
                  float *restrict by_column)
{
	for (size_t i = 0; i < x->rows; i++) {
		struct ps_entries e = ps_entries_at(form, x, i);
		float factor = by_row[e.row];

#pragma GCC unroll 4
		for (size_t at = e.first; at < e.end; at++)
			by_column[ps_column_at(form, x, at)] += ps_times_value(form, x, at, factor);
	}
}

PS_KERNEL_INLINE void
transposed_tile(size_t size, unsigned form, const struct ps_sparse_matrix *x, struct ps_entries e,
                const float *restrict by_row, size_t width, float *restrict by_column, size_t first)
{
	float factors[MAX_TILE], sums[MAX_TILE];

	PS_FOR_TILE(k, size)
		factors[k] = by_row[e.row * width + first + k];
	for (size_t at = e.first; at < e.end; at++) {
		float *to = by_column + first + ps_column_at(form, x, at) * width;
		float value = ps_times_value(form, x, at, 1);

		PS_FOR_TILE(k, size)
			sums[k] = to[k] + value * factors[k];
		PS_FOR_TILE(k, size)
			to[k] = sums[k];
	}
}

PS_KERNEL_INLINE void
transposed_rows(unsigned form, const struct ps_sparse_matrix *x, const float *by_row, size_t width,
                float *by_column)
{
	for (size_t i = 0; i < x->rows; i++)
		PS_IN_TILES(0, width, MAX_TILE, transposed_tile, form, x, ps_entries_at(form, x, i),
		            by_row, width, by_column);
}

PS_KERNEL(transposed_wide,
          (struct ps_sparse_matrix x, const float *by_row, size_t width, float *by_column),
          (x, by_row, width, by_column))
{
	PS_IN_ANY_FORM(&x, transposed_rows, &x, by_row, width, by_column);
}

void
ps_sparse_multiply_transposed(const struct ps_sparse_matrix *x, const float *by_row, uint32_t width,
                              float *by_column)
{
	if (width == 1)
		PS_IN_ANY_FORM(x, transposed_narrow, x, by_row, by_column);
	else
		transposed_wide(*x, by_row, width, by_column);
}

PS_KERNEL_INLINE void
bucket_entries(unsigned form, struct ps_sparse_matrix x, unsigned shift, size_t buckets,
               uint32_t *memory, struct ps_sparse_matrix *lists)
{
	size_t first = x.starts[0], end = x.starts[x.rows], places[PS_MAX_BUCKETS] = { 0 };
	uint32_t *rows = memory, *columns = rows + (end - first);
	float *values = (float *)(columns + (end - first));

	for (size_t at = first; at < end; at++)
		places[ps_column_at(form, &x, at) >> shift]++;
	for (size_t b = 0, place = 0; b < buckets; place += lists[b++].rows) {
		lists[b] = (struct ps_sparse_matrix){ .rows = (uint32_t)places[b],
			                              .columns = columns + place,
			                              .long_columns = true,
			                              .values = x.values ? values + place : NULL,
			                              .entry_rows = rows + place };
		places[b] = place;
	}
	for (uint32_t r = 0; r < x.rows; r++)
		for (size_t at = x.starts[r], stop = x.starts[r + 1]; at < stop; at++) {
			size_t column = ps_column_at(form, &x, at),
			       place = places[column >> shift]++;

			rows[place] = r;
			columns[place] = (uint32_t)column;
			if (x.values)
				values[place] = x.values[at];
		}
}

void
ps_sparse_bucket(const struct ps_sparse_matrix *x, unsigned shift, size_t buckets, uint32_t *memory,
                 struct ps_sparse_matrix *lists)
{
	assert(buckets <= PS_MAX_BUCKETS);
	PS_IN_FORM_OF_ROWS(x, bucket_entries, *x, shift, buckets, memory, lists);
}
