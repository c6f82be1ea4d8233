/*
 * One range's share of the arithmetic on tables as vectors, as formats/vectors.md specifies it.
 * Two tables have the same width.  A call that returns -1 ran out of memory.
 */
#ifndef PS_STORE_TABLE_VECTOR_H
#define PS_STORE_TABLE_VECTOR_H

#include "store/table/rows.h"

/* The stored rows whose keys and whose positions lie within these bounds, all included. */
struct ps_selection {
	uint64_t first_key, last_key, first_position, last_position;
};

/* Of the weights of x, and of their products with those of y. */
struct ps_vector_sums {
	uint64_t rows, nonzeros;
	double magnitudes, products, greatest;
};

/* y may be x. */
int ps_vector_measure(const struct ps_rows *x, const struct ps_rows *y,
                      const struct ps_selection *selection, struct ps_vector_sums *sums);

/* Reduce count sums, a power of two, to the first: in pairs, then in pairs of pairs. */
void ps_vector_sums_reduce(struct ps_vector_sums *sums, size_t count);

/* Rows as ps_rows_put takes them.  Zero it to start; free both. */
struct ps_new_rows {
	struct ps_buffer positions, states;
};

/* Work out the rows of y + factor * x, or of factor * y if x is NULL.  Nothing is changed. */
int ps_vector_combine(const struct ps_rows *x, const struct ps_rows *y, double factor,
                      const struct ps_selection *selection, struct ps_new_rows *out);

#endif
