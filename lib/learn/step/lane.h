/* What runs one lane.  The event loop in loop.c knows lanes only through this. */
#ifndef PS_LEARN_STEP_LANE_H
#define PS_LEARN_STEP_LANE_H

#include "learn/step/trainer.h"

struct ps_driver {
	/* NULL when memory runs out. */
	void *(*open)(struct ps_trainer *trainer, uint32_t lane);
	void (*close)(void *lane);

	/* Go to where a PS_EVENT_LANE says, forgetting any step under way. */
	int (*seek)(void *lane, const struct ps_event *grant, struct ps_error *err);

	/* Take what has been read, and send a step if one is ready.  It never blocks. */
	int (*advance)(void *lane, struct ps_error *err);
	void (*answered)(void *lane);

	/* Whether there is something to compute, and for which clock; and do a little of it. */
	bool (*ready)(const void *lane, uint64_t *clock);
	int (*compute)(void *lane, struct ps_error *err);

	/* How much of its work is done, from 0 to 1. */
	double (*fraction)(const void *lane);
};

/* A step for each batch. */
extern const struct ps_driver ps_batch_driver;

/* For the solvers that hold a lane's rows in memory. */
extern const struct ps_driver ps_fullbatch_driver;

extern const struct ps_driver ps_sketch_driver;
extern const struct ps_driver ps_lda_driver;

#endif
