/* The rows' scores under the block solver, kept up to date as the weights change. */
#ifndef PS_LEARN_FULLBATCH_MARGINS_H
#define PS_LEARN_FULLBATCH_MARGINS_H

#include "learn/core/loss.h"
#include "learn/fullbatch/csc.h"

struct ps_margins {
	const struct ps_csc *x;
	const struct ps_loss *loss; /* logistic, squared or Poisson */
	bool weighted, overflowed;
	/* Scores are whole numbers of units, so a term that was added can be taken out again
	 * without a trace.  Under logistic loss the lowest bit is the label; under squared it is
	 * subtracted. */
	double unit;
	uint64_t *scores;
	float *weights; /* for each column, as the scores have them */
	struct ps_column_cursor *cursors;
};

/* All weights start at 0.  Free them after a failure too. */
int ps_margins_open(struct ps_margins *m, const struct ps_csc *x, const struct ps_loss *loss,
                    struct ps_error *err);
void ps_margins_free(struct ps_margins *m);

/* Take the first of each pair as the weight of a column; NULL stands for columns 0, 1 and so on.
 * The scores depend on the weights alone, to the bit, and not on the way that those came. */
void ps_margins_set(struct ps_margins *m, const uint32_t *columns, size_t count,
                    const float *pairs);

/* Replace each pair, whose first is how far the column's weight may move, with its gradient and a
 * bound on its curvature within that radius. */
void ps_margins_derive(struct ps_margins *m, const uint32_t *columns, size_t count, float *pairs);

/* Set the loss's derivative by each row's score. */
void ps_margins_slopes(const struct ps_margins *m, float *slopes);
double ps_margins_loss(const struct ps_margins *m);

#endif
