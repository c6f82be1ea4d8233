/*
 * The global step: one row through which lanes count pushes and stop early.  It travels with every
 * pull and push, so it is in checkpoints and outlives any worker.
 */
#ifndef PS_LEARN_STEP_GLOBAL_STEP_H
#define PS_LEARN_STEP_GLOBAL_STEP_H

#include "client/job.h"

#define PS_GLOBAL_STEP_TABLE "solver/ledger"

/* The shards add up what the lanes push. */
struct ps_global_step {
	float pushes;          /* modulo a power of two */
	float unused[2];       /* they keep the row's width that of stored checkpoints */
	float best, best_pass; /* the least validation loss, and the passes before it */
	float last_pass;       /* the passes after which the lanes must stop, or 0 */
};

enum {
	PS_GLOBAL_STEP_FLOATS = sizeof(struct ps_global_step) / sizeof(float)
};

int ps_global_step_open(struct ps_client *client, struct ps_error *err);
struct ps_access ps_global_step_access(int table, struct ps_global_step *row);
int ps_global_step_pull(struct ps_client *client, int table, struct ps_global_step *row,
                        struct ps_error *err);

/* What to push so as to count one push; and how many were counted between two pulls. */
float ps_global_step_increment(const struct ps_global_step *pulled, uint32_t lane);
uint32_t ps_global_step_difference(const struct ps_global_step *before,
                                   const struct ps_global_step *after);

/* Only then may the push that bears it be rounded. */
bool ps_global_step_is_zero(const struct ps_global_step *delta);

#endif
