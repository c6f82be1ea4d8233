#include "learn/step/global-step.h"

#include <math.h>

#include "base/error.h"

enum {
	PUSH_MODULUS = 1 << 20
};

static const uint64_t key_and_position = 0;

int
ps_global_step_open(struct ps_client *client, struct ps_error *err)
{
	uint32_t width;
	int table = ps_table_open(client, PS_GLOBAL_STEP_TABLE, &width, err);

	return table >= 0 && width != PS_GLOBAL_STEP_FLOATS
	           ? ps_fail(err, "table %s is not a solver's", PS_GLOBAL_STEP_TABLE)
	           : table;
}

struct ps_access
ps_global_step_access(int table, struct ps_global_step *row)
{
	return (struct ps_access){ table, &key_and_position, 1, (void *)row, false };
}

/* Lane 0 keeps the count small enough for a float to hold exactly. */
float
ps_global_step_increment(const struct ps_global_step *pulled, uint32_t lane)
{
	bool wraps = lane == 0 && pulled->pushes >= 4 * PUSH_MODULUS;

	return wraps ? 1 - PUSH_MODULUS : 1;
}

bool
ps_global_step_is_zero(const struct ps_global_step *delta)
{
	return delta->pushes == 0 && delta->best_pass == 0 && delta->last_pass == 0;
}

uint32_t
ps_global_step_difference(const struct ps_global_step *before, const struct ps_global_step *after)
{
	return (uint32_t)llrintf(after->pushes - before->pushes) % PUSH_MODULUS;
}

int
ps_global_step_pull(struct ps_client *client, int table, struct ps_global_step *row,
                    struct ps_error *err)
{
	return ps_wait(client, ps_pull(client, table, &key_and_position, 1, (void *)row, err), err);
}
