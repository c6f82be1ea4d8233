/*
 * The global step: one row through which lanes count pushes and stop early.  It travels with every
 * pull and push, so it is in checkpoints and outlives any worker.
 */
#ifndef PS_LEARN_STEP_GLOBAL_STEP_H
#define PS_LEARN_STEP_GLOBAL_STEP_H

#include <math.h>
#include <stdint.h>

/* The shards add up what the lanes push. */
struct ps_global_step {
	float pushes;          /* modulo a power of two */
	float unused[2];       /* they keep the row's width that of stored checkpoints */
	float best, best_pass; /* the least validation loss, and the passes before it */
	float last_pass;       /* the passes after which the lanes must stop, or 0 */
};

enum {
	PS_PUSH_MODULUS = 1 << 20
};

/* What to push so as to count one push.  Lane 0 keeps the count small enough for a float. */
static inline float
ps_global_step_increment(const struct ps_global_step *pulled, uint32_t lane)
{
	return lane == 0 && pulled->pushes >= 4 * PS_PUSH_MODULUS ? 1 - PS_PUSH_MODULUS : 1;
}

/* How many were counted between two pulls. */
static inline uint32_t
ps_global_step_difference(const struct ps_global_step *before, const struct ps_global_step *after)
{
	return (uint32_t)llrintf(after->pushes - before->pushes) % PS_PUSH_MODULUS;
}

#endif
