/*
 * The gradients of a fused table (model-type.h), which stretches of a batch's rows sum at once.
 * The first stretch that has a column sums into its row of the gradients.  Each later one has a
 * partial sum, and those are added last, in the order of the stretches.
 */
#ifndef PS_LEARN_CORE_PARTIAL_SUMS_H
#define PS_LEARN_CORE_PARTIAL_SUMS_H

#include "learn/core/model-type.h"

/* Zero it to start; its memory is used again. */
struct ps_partial_sums {
	float *gradients;
	size_t width, column_count;
	struct ps_buffer columns;         /* what is known of each */
	struct ps_buffer places;          /* of each entry's terms */
	struct ps_buffer partial_columns; /* the uint32_t column of each partial sum */
	float *partials;
	size_t capacity; /* in floats */
};

void ps_partial_sums_free(struct ps_partial_sums *s);

/* Give each entry its place, for rows cut into so many even stretches.  Fill in all of *fused but
 * the loss.  Return -1 when memory runs out. */
int ps_partial_sums_plan(struct ps_partial_sums *s, const struct ps_operands *operands,
                         size_t table, size_t width, size_t stretches, struct ps_fused *fused);

/* Complete the gradients of one share of the columns, and return whether they are finite. */
bool ps_partial_sums_add(const struct ps_partial_sums *s, size_t share, size_t shares);

#endif
