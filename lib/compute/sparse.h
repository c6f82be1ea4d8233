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

	/* Unless this is NULL, the matrix is a list of `rows` entries, with long columns and no
	 * starts, and these are their rows.  Only what says so takes one. */
	const uint32_t *entry_rows;
};

PS_KERNEL_INLINE size_t
ps_entry_column(const struct ps_sparse_matrix *x, uint32_t entry)
{
	return x->long_columns ? ((const uint32_t *)x->columns)[entry]
	                       : ((const uint16_t *)x->columns)[entry];
}

/* A matrix's form.  Where it is a constant, the helpers below leave a bare loop. */
enum {
	PS_LONG_COLUMNS = 1,
	PS_VALUED = 2,
	PS_LISTED = 4
};

/* Call an inline function with its form as a constant, and then the other arguments. */
#define PS_IN_FORM_OF_ROWS(x, loop, ...)                                                           \
	((x)->long_columns ? PS_BY_VALUES(x, loop, PS_LONG_COLUMNS, __VA_ARGS__)                   \
	                   : PS_BY_VALUES(x, loop, 0, __VA_ARGS__))
#define PS_IN_ANY_FORM(x, loop, ...)                                                               \
	((x)->entry_rows ? PS_BY_VALUES(x, loop, PS_LISTED | PS_LONG_COLUMNS, __VA_ARGS__)         \
	                 : PS_IN_FORM_OF_ROWS(x, loop, __VA_ARGS__))
#define PS_BY_VALUES(x, loop, form, ...)                                                           \
	((x)->values ? loop((form) | PS_VALUED, __VA_ARGS__) : loop(form, __VA_ARGS__))

/* Consecutive entries of one row.  A matrix has `rows` of these, in either form. */
struct ps_entries {
	size_t row, first, end;
};

PS_KERNEL_INLINE struct ps_entries
ps_entries_at(unsigned form, const struct ps_sparse_matrix *x, size_t i)
{
	struct ps_entries e = { i, i, i + 1 };

	if (form & PS_LISTED) {
		e.row = x->entry_rows[i];
	} else {
		e.first = x->starts[i];
		e.end = x->starts[i + 1];
	}
	return e;
}

PS_KERNEL_INLINE size_t
ps_column_at(unsigned form, const struct ps_sparse_matrix *x, size_t entry)
{
	return form & PS_LONG_COLUMNS ? ((const uint32_t *)x->columns)[entry]
	                              : ((const uint16_t *)x->columns)[entry];
}

PS_KERNEL_INLINE float
ps_times_value(unsigned form, const struct ps_sparse_matrix *x, size_t entry, float factor)
{
	return form & PS_VALUED ? x->values[entry] * factor : factor;
}

/* by_row += x * by_column.  Both dense matrices have rows of `width` floats. */
void ps_sparse_multiply(const struct ps_sparse_matrix *x, const float *by_column, uint32_t width,
                        float *by_row);

/* by_column += transpose(x) * by_row.  x may be a list. */
void ps_sparse_multiply_transposed(const struct ps_sparse_matrix *x, const float *by_row,
                                   uint32_t width, float *by_column);

/* Sort x's entries stably by column >> shift, which is below `buckets`, and make each bucket a
 * list. memory has room for 3 words an entry, or for 2 if there are no values. */
enum {
	PS_MAX_BUCKETS = 32
};

void ps_sparse_bucket(const struct ps_sparse_matrix *x, unsigned shift, size_t buckets,
                      uint32_t *memory, struct ps_sparse_matrix *lists);

#endif
