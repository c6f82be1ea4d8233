/*
 * Training a network on a batch: its gradient, or a round of local steps.
 *
 *	pull the work's weights, and the turn's ledger
 *	ps_tutor_teach, which may send the upper layers' gradients ahead
 *	if the turn looks: pull its `current` weights, and its later ledger
 *	ps_tutor_settle, and push the work's gradients and the turn's entry
 */
#ifndef PS_LEARN_TUTOR_H
#define PS_LEARN_TUTOR_H

#include "learn/model/mlp/local-model.h"
#include "learn/step/global-step.h"

/* What goes with one batch's work.  Zero it to start, and free its memory. */
struct ps_turn {
	struct ps_global_step pulled, later, entry;
	uint64_t clock; /* of its push; the caller sets it */
	bool looks;     /* at the shards' copy again, just before the push */
	float *own[PS_TENSORS], *current[PS_TENSORS];
	float *memory;
	size_t capacity;
};

/* One for a worker: it has the device.  On success the caller frees it; NULL is allowed. */
int ps_tutor_open(struct ps_tutor **out, struct ps_trainer *trainer, struct ps_error *err);
void ps_tutor_free(struct ps_tutor *tutor);

/* A lane, as a tutor knows it.  Its keep is NULL to start, and is the lane's to free. */
struct ps_pupil {
	uint32_t lane;
	struct ps_local_model *keep;
};

/* Set the rows' weighted loss.  rows_before are the lane's, over all passes. */
int ps_tutor_teach(struct ps_tutor *tutor, struct ps_pupil *pupil, const struct ps_batch *batch,
                   uint64_t rows_before, struct ps_workspace *work, struct ps_turn *turn,
                   double *loss, struct ps_error *err);

int ps_tutor_settle(struct ps_tutor *tutor, struct ps_pupil *pupil, struct ps_workspace *work,
                    struct ps_turn *turn, struct ps_error *err);

#endif
