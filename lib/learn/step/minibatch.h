/*
 * Minibatch training: a lane takes a step for each batch.  Its next few clocks form a pipeline, in
 * which each goes from taken to pulled, computed and pushed.
 */
#ifndef PS_LEARN_STEP_MINIBATCH_H
#define PS_LEARN_STEP_MINIBATCH_H

#include "learn/step/global-step.h"
#include "learn/step/lane.h"

enum {
	PS_PIPELINE_DEPTH = 3 /* one being pushed, one computed, and one pulled */
};

/* One clock's work: a batch, or the empty push that ends a pass. */
struct ps_minibatch {
	const struct ps_batch *batch;
	uint64_t pass, row; /* where it starts */
	uint64_t clock, next_clock;
	enum ps_minibatch_stage {
		PS_TAKEN,
		PS_PULLING,
		PS_PULLED,
		PS_TO_REFRESH, /* it needs the shards' weights again before it pushes */
		PS_REFRESHING,
		PS_COMPUTED,
		PS_PUSHING
	} stage;
	double loss;
	struct ps_workspace work;
	struct ps_global_step pulled, refreshed, delta;
	float *fresh[PS_MAX_TABLES]; /* where a refresh puts the weights */
};

/* What a model may change; the defaults are there when it is asked. */
struct ps_minibatch_plan {
	uint32_t rows;              /* in a step; 0: they grow */
	unsigned wants, wants_once; /* as the prefetcher takes them */
	bool overlaps;              /* a pull may overtake the push before it */
};

struct ps_minibatch_lane {
	struct ps_train_lane lane; /* its cursor is that after the last push that was sent */
	struct ps_minibatch_plan plan;
	struct ps_minibatch pipeline[PS_PIPELINE_DEPTH];
	size_t first, count;
	uint64_t pass, row; /* of the next to be taken, as the lane's clock is */
	bool exhausted;     /* the lane's last has been taken */
	bool stopped;       /* early, and the last push has gone */
	bool busy;          /* a step is under way */
	double pass_fraction;
};

/* For a model that needs more than a forward and a backward pass.  Each may be 0 or NULL. */
struct ps_minibatch_ops {
	bool counts_pushes; /* it needs the global step even without --validate */
	int (*start)(struct ps_trainer *t, struct ps_error *err);
	void (*stop)(struct ps_trainer *t);
	void (*plan)(const struct ps_trainer *t, struct ps_minibatch_plan *plan);

	size_t lane_size; /* of a struct that starts with a ps_minibatch_lane */
	void (*close)(struct ps_minibatch_lane *l);

	/* In place of both passes: set the loss, and perhaps ask for a refresh. */
	int (*compute)(struct ps_minibatch_lane *l, struct ps_minibatch *b, struct ps_error *err);

	/* The step has an access for each table, which pushes the workspace's gradients. */
	int (*before_push)(struct ps_minibatch_lane *l, struct ps_minibatch *b,
	                   struct ps_step_builder *next, struct ps_error *err);
};

/* The forward and backward pass, which `compute` replaces. */
int ps_minibatch_derive(struct ps_minibatch_lane *l, struct ps_minibatch *b, struct ps_error *err);

extern const struct ps_algorithm ps_minibatch_algorithm;

#endif
