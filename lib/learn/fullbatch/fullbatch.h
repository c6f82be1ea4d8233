/*
 * One lane of a solver that works on all the data at once.  A pass opens with a step that carries
 * the verdict on the last and pulls the weights, goes on with the method's own steps, and closes
 * with one that measures the objective.  A lane keeps nothing that it cannot pull again, so its
 * heir computes the same bits.
 */
#ifndef PS_LEARN_FULLBATCH_FULLBATCH_H
#define PS_LEARN_FULLBATCH_FULLBATCH_H

#include "data/input/prefetch.h"
#include "learn/fullbatch/allreduce.h"
#include "learn/fullbatch/csc.h"
#include "learn/step/trainer.h"

struct ps_fullbatch {
	struct ps_trainer *trainer;
	const struct ps_model_config *notes;
	const struct ps_fullbatch_solver *method;
	uint32_t lane;
	double tolerance;
	struct ps_allreduce board;
	struct ps_csc columns;

	struct ps_prefetcher *feed; /* until the rows are loaded */
	struct ps_workspace work;
	uint64_t hash;
	bool loaded;

	struct ps_cursor cursor; /* its row is the pass's next step; the opening is step 0 */
	uint64_t clock;
	enum {
		PS_FULLBATCH_LOST,    /* it has yet to pull what it needs */
		PS_FULLBATCH_FINDING, /* that pull is under way */
		PS_FULLBATCH_OPENING,
		PS_FULLBATCH_SENT, /* one of the method's steps is */
		PS_FULLBATCH_IDLE,
		PS_FULLBATCH_ENDED
	} stage;
	bool has_weights; /* the method knows them as they were when the last pass closed */
};

/* A solver's own part.  Its struct starts with a ps_fullbatch. */
struct ps_fullbatch_solver {
	size_t size, verdict_size;
	uint32_t floats_a_weight; /* in a push or a pull */
	double tolerance;
	const char *losses; /* those that it can minimise */

	/* Once the columns are there.  finish is called in any case. */
	int (*start)(struct ps_fullbatch *c, struct ps_error *err);
	void (*finish)(struct ps_fullbatch *c);

	/* Bring the verdict up to date with a pass, and fill in the next order. */
	void (*judge)(struct ps_fullbatch *c, const struct ps_tally *tally,
	              const union ps_solver_sums *measures, union ps_solver_command *order);

	/* Pull the weights: all, or those that the opening may change.  Then take them, and go on
	 * from the cursor's row. */
	void (*pull_weights)(struct ps_fullbatch *c, bool all, struct ps_step_builder *draft);
	void (*take_weights)(struct ps_fullbatch *c);

	bool (*has_work)(const struct ps_fullbatch *c);
	void (*work)(struct ps_fullbatch *c);

	/* Draft the step at the cursor's row and advance that, or return false if it is not ready.
	 */
	bool (*draft)(struct ps_fullbatch *c, struct ps_step_builder *draft);
};

extern const struct ps_fullbatch_solver ps_block_solver, ps_lbfgs_solver;

/* For a method's last step of a pass. */
void ps_fullbatch_close_pass(struct ps_fullbatch *c, double loss, size_t active_keys,
                             struct ps_step_builder *draft);

/* Make this the verdict's objective; return whether that has now settled within the tolerance. */
bool ps_fullbatch_record(struct ps_fullbatch *c, const struct ps_tally *tally,
                         const union ps_solver_sums *measures);

#endif
