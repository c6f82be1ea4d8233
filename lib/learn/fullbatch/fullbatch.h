/*
 * One lane of a solver that works on all the data at once.  A pass opens with a step that records
 * the convergence state so far and pulls the weights, goes on with the solver's own steps, and
 * closes with one that sums the objective.  A lane keeps nothing that it cannot pull again, so its
 * next holder computes the same bits.
 */
#ifndef PS_LEARN_FULLBATCH_FULLBATCH_H
#define PS_LEARN_FULLBATCH_FULLBATCH_H

#include "learn/fullbatch/allreduce.h"
#include "learn/fullbatch/csc.h"

struct ps_fullbatch {
	struct ps_train_lane lane; /* its cursor's row is the pass's next step; 0 is the opening */
	const struct ps_model_config *config;
	const struct ps_fullbatch_solver *solver;
	double tolerance;
	struct ps_allreduce allreduce;
	struct ps_csc columns;

	struct ps_workspace work; /* until the rows are loaded */

	enum {
		PS_FULLBATCH_UNSYNCED, /* it has yet to pull what it needs */
		PS_FULLBATCH_SYNCING,  /* that pull is under way */
		PS_FULLBATCH_OPENING,
		PS_FULLBATCH_SENT, /* one of the solver's steps is */
		PS_FULLBATCH_IDLE,
		PS_FULLBATCH_ENDED
	} stage;
	bool has_weights; /* the solver knows them as they were when the last pass closed */
};

/* A solver's own part.  Its struct starts with a ps_fullbatch. */
struct ps_fullbatch_solver {
	const char *name; /* that of its row in learn/core/solver.c */
	size_t size, state_size;
	uint32_t floats_per_weight; /* in a push or a pull */
	double tolerance;

	/* Once the columns are there.  finish is called in any case. */
	int (*start)(struct ps_fullbatch *f, struct ps_error *err);
	void (*finish)(struct ps_fullbatch *f);

	/* Bring the convergence state up to date with a pass, and fill in the next command. */
	void (*update)(struct ps_fullbatch *f, const struct ps_pass_stats *stats,
	               const union ps_solver_sums *sums, union ps_solver_command *command);

	/* Pull the weights: all, or those that the opening may change.  Then take them, and go on
	 * from the cursor's row. */
	void (*pull_weights)(struct ps_fullbatch *f, bool all, struct ps_step_builder *next);
	void (*take_weights)(struct ps_fullbatch *f);

	bool (*has_work)(const struct ps_fullbatch *f);
	void (*work)(struct ps_fullbatch *f);

	/* Build the step at the cursor's row and advance that; false if it is not ready. */
	bool (*next_step)(struct ps_fullbatch *f, struct ps_step_builder *next);
};

extern const struct ps_fullbatch_solver ps_block_solver, ps_lbfgs_solver;
extern const struct ps_algorithm ps_fullbatch_algorithm;

/* pass.c: for a solver's last step of a pass. */
void ps_fullbatch_close_pass(struct ps_fullbatch *f, double loss, size_t active_keys,
                             struct ps_step_builder *next);

/* pass.c: record the pass's objective, and return whether it has settled within the tolerance. */
bool ps_fullbatch_record(struct ps_fullbatch *f, const struct ps_pass_stats *stats,
                         const union ps_solver_sums *sums);

#endif
