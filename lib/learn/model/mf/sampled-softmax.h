/*
 * The ranking loss: a softmax over the items of a few rows of the batch, corrected for how often
 * each is sampled (Yi et al., 2019).  formats/embeddings.md has the formulas.
 */
#ifndef PS_LEARN_MODEL_MF_SAMPLED_SOFTMAX_H
#define PS_LEARN_MODEL_MF_SAMPLED_SOFTMAX_H

#include "learn/core/workspace.h"

struct ps_softmax_options {
	uint32_t negatives;
	bool is_first_pass; /* the rows have yet to be counted */
	struct ps_thread_pool *pool;
};

/* As ps_workspace_derive; it also sets the weight of the rows. */
int ps_sampled_softmax_derive(struct ps_workspace *work, struct ps_softmax_options options,
                              double *loss, struct ps_error *err);

#endif
