/* How a lane's work on a network reaches the shards: the rules of --update. */
#ifndef PS_LEARN_MODEL_MLP_UPDATE_H
#define PS_LEARN_MODEL_MLP_UPDATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One round of local steps, for some weights. */
struct ps_round {
	size_t count;
	const float *pulled;  /* the shards' copy before the steps */
	const float *current; /* and after them */
	float *own;           /* the lane's copy after them */
	uint32_t steps, lanes;
	uint32_t pushes; /* by other lanes, between the two copies */
};

struct ps_update_rule {
	const char *name;
	float rate_factor; /* on the solver's default rate */
	bool refreshes;    /* it needs `current`, */
	bool counts;       /* and `pushes` */
	bool keeps_model;  /* the next round starts from `own`, not from the shards' copy */

	/* Set what the shards should add.  NULL: the lane pushes gradients, and takes no steps. */
	void (*find_push)(struct ps_round round, float *push);
};

/* NULL for an unknown name, or past the last. */
const struct ps_update_rule *ps_update_rule_at(size_t index);
const struct ps_update_rule *ps_update_rule_named(const char *name);

#endif
