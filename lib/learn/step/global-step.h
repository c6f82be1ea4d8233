/*
 * The one row through which lanes count pushes and stop early.
 * It travels with every pull and push, so it is in checkpoints and outlives any worker.
 */
#ifndef PS_LEARN_STEP_GLOBAL_STEP_H
#define PS_LEARN_STEP_GLOBAL_STEP_H

#include "learn/step/trainer.h"

/* The shards add up the lanes' entries. */
struct ps_global_step {
	float pushes;          /* modulo a power of two */
	float unused[2];       /* they keep the row's width that of old checkpoints */
	float best, best_pass; /* the least validation loss, and the passes before it */
	float last_pass;       /* the passes after which the lanes must stop, or 0 */
};

int ps_global_step_define(struct ps_client *client, struct ps_error *err);
int ps_global_step_open(struct ps_client *client, struct ps_error *err);
struct ps_access ps_global_step_access(int table, struct ps_global_step *ledger);

/* Count one push. */
float ps_global_step_increment(const struct ps_global_step *pulled, uint32_t lane);
uint32_t ps_global_step_difference(const struct ps_global_step *before,
                                   const struct ps_global_step *after);

/* Whether the push that bears this entry may be rounded: so long as the entry is empty. */
bool ps_global_step_may_round(const struct ps_global_step *entry);

/* Once the lanes have ended. */
struct ps_summary {
	uint32_t passes, best_pass;
	uint64_t steps;
	double validation_loss; /* NaN without a validation input */
};

int ps_global_step_sum_up(struct ps_trainer *t, struct ps_global_step *ledger,
                          struct ps_summary *summary, struct ps_error *err);

#endif
