#include "learn/step/global-step.h"

#include "client/kv/tables.h"

enum {
	PUSH_MODULUS = 1 << 20,
	WIDTH = sizeof(struct ps_global_step) / sizeof(float)
};

static const char name[] = "solver/ledger";
static const uint64_t key_and_position = 0;

int
ps_global_step_define(struct ps_client *client, struct ps_error *err)
{
	struct ps_table_spec spec;

	if (ps_spec_parse(&spec, name, WIDTH, "add", err) < 0)
		return -1;
	return ps_table_stage(client, &spec, true, err) < 0 ? -1 : 0;
}

int
ps_global_step_open(struct ps_client *client, struct ps_error *err)
{
	uint32_t width;
	int table = ps_table_open(client, name, &width, err);

	return table >= 0 && width != WIDTH ? ps_fail(err, "table %s is not a solver's", name)
	                                    : table;
}

struct ps_access
ps_global_step_access(int table, struct ps_global_step *ledger)
{
	return (struct ps_access){ table, &key_and_position, 1, (void *)ledger, false };
}

/* Lane 0 keeps the count small enough for a float to hold exactly. */
float
ps_global_step_increment(const struct ps_global_step *pulled, uint32_t lane)
{
	bool wraps = lane == 0 && pulled->pushes >= 4 * PUSH_MODULUS;

	return wraps ? 1 - PUSH_MODULUS : 1;
}

bool
ps_global_step_may_round(const struct ps_global_step *entry)
{
	return entry->pushes == 0 && entry->best_pass == 0 && entry->last_pass == 0;
}

uint32_t
ps_global_step_difference(const struct ps_global_step *before, const struct ps_global_step *after)
{
	return (uint32_t)llrintf(after->pushes - before->pushes) % PUSH_MODULUS;
}

int
ps_global_step_sum_up(struct ps_trainer *t, struct ps_global_step *ledger,
                      struct ps_summary *summary, struct ps_error *err)
{
	if (ps_wait(t->client,
	            ps_pull(t->client, t->ledger, &key_and_position, 1, (void *)ledger, err),
	            err) < 0)
		return -1;
	if (ledger->last_pass > 0)
		summary->passes = (uint32_t)ledger->last_pass;
	return 0;
}
