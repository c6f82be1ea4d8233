/* The forward and backward pass on one batch, for any model, in memory that is used again. */
#ifndef PS_LEARN_CORE_WORKSPACE_H
#define PS_LEARN_CORE_WORKSPACE_H

#include "base/thread-pool.h"
#include "base/util.h"
#include "data/record/block.h"
#include "learn/core/model-spec.h"
#include "learn/core/partial-sums.h"

/* Zero it to start. */
struct ps_workspace {
	const struct ps_model_spec *model;
	const struct ps_block *block;
	const uint64_t *positions[PS_MAX_TABLES]; /* of the rows that the batch needs */
	size_t counts[PS_MAX_TABLES];
	struct ps_dense_keys columns, rows; /* of a dense block, and of the table that has `rows` */
	struct ps_operands operands;
	float *targets;
	double weight; /* of all the rows */
	float *memory;
	size_t capacity;
	struct ps_partial_sums sums;
	bool allows_unknown; /* labels outside the classes, whose targets are then -1 */
	uint32_t bad_row;    /* what an error is about */
};

void ps_workspace_free(struct ps_workspace *work);

static inline size_t
ps_workspace_floats(const struct ps_workspace *work, size_t table)
{
	return work->counts[table] * work->model->shapes[table].width;
}

/* Make room for a block, which is borrowed.  The caller then fills in operands.weights. */
int ps_workspace_prepare(struct ps_workspace *work, const struct ps_model_spec *model,
                         const struct ps_block *block, struct ps_error *err);

/* A feature that was never trained must count for nothing, but the shards give it random weights.
 * Zero each row of `stride` floats that starts as the spec's would; `initial` has room for one. */
void ps_zero_untrained(const struct ps_operands *operands, const struct ps_table_spec *spec,
                       size_t stride, float *rows, float *initial);

/* Fail if the row has no label. */
int ps_require_label(struct ps_label label, struct ps_error *err);

/* These set bad_row when they fail. */

/* Turn labels into targets.  A label outside the classes, or the range of the loss, fails. */
int ps_workspace_set_targets(struct ps_workspace *work, struct ps_error *err);

/* Set operands.scores, and check them: one that is not finite fails. */
int ps_workspace_forward(struct ps_workspace *work, struct ps_error *err);
int ps_workspace_check_scores(struct ps_workspace *work, struct ps_error *err);

/* gradient.c: given the targets, set the scores, operands.gradients and the rows' weighted loss.
 * Any that is not finite fails.  The results do not depend on the pool. */
int ps_workspace_derive(struct ps_workspace *work, struct ps_thread_pool *pool, double *loss,
                        struct ps_error *err);

/* For one of those gradients, which no single row is at fault for.  Returns -1. */
int ps_workspace_fail_gradient(struct ps_workspace *work, struct ps_error *err);

/* So many floats, rounded up to fill cache lines. */
static inline size_t
ps_whole_lines(size_t floats)
{
	return floats + -floats % (PS_CACHE_LINE / sizeof(float));
}

/* Take an array from the front of some memory. */
static inline void *
ps_carve(void **memory, size_t count, size_t item_size)
{
	char *array = *memory;

	*memory = array + count * item_size;
	return array;
}

#endif
