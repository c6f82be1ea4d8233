/* Scoring rows that have taken one column at a time from another row, their donor. */
#ifndef PS_LEARN_IMPORTANCE_PERMUTATION_H
#define PS_LEARN_IMPORTANCE_PERMUTATION_H

#include "learn/importance/sample.h"

struct ps_row_pair {
	const struct ps_sampled_row *row, *donor;
};

/* Sums over some pairs, each by its row's weight. */
struct ps_permuted_losses {
	double weight, loss; /* of the rows as they are */
	double *increases;   /* of the loss, by column */
};

/* One thread's memory.  The evaluation and the sample are borrowed.  NULL for want of memory. */
struct ps_permuter *ps_permuter_new(const struct ps_evaluation *e, const struct ps_sample *sample);
void ps_permuter_free(struct ps_permuter *permuter);

/* Return the losses of one or more pairs, which last until the next call; or NULL. */
const struct ps_permuted_losses *ps_permute(struct ps_permuter *permuter,
                                            const struct ps_row_pair *pairs, uint32_t count,
                                            struct ps_error *err);

#endif
