/*
 * The shards' half of delayed block proximal gradient (Li et al., 2014).  A push is a gradient and
 * a bound on the curvature.  A pull is the weight and how far it may move next, which is 0 while
 * the key is set aside.  The rate is the most that it may ever move.
 */
#include <math.h>

#include "base/util.h"
#include "store/rule/rule.h"
#include "store/table/solver-command.h"

enum {
	WEIGHT,
	REACH,
	PAIR,
	SLACK = PAIR, /* how far the last gradient was inside the penalty */
	VIOLATION,
	PREVIOUS /* the weight when the pass before had closed */
};

static double
shrink(double value, double by)
{
	return copysign(PS_MAX(fabs(value) - by, 0), value);
}

static void
step(const struct ps_table_spec *spec, float *seen, float *hidden, double gradient, double bound)
{
	double weight = seen[WEIGHT], reach = seen[REACH], curvature = bound + spec->l2 + 1e-10;
	double slope = gradient + spec->l2 * weight;
	double move = shrink(weight - slope / curvature, spec->l1 / curvature) - weight;

	hidden[SLACK - PAIR] = (float)(spec->l1 - fabs(slope));
	hidden[VIOLATION - PAIR] =
	    (float)fabs(weight == 0 ? shrink(slope, spec->l1) : slope + copysign(spec->l1, weight));
	move = PS_MAX(-reach, PS_MIN(move, reach));
	seen[WEIGHT] = (float)(weight + move);
	seen[REACH] = (float)PS_MIN(spec->rate, 2 * fabs(move) + spec->rate / 50);
}

/* A negative bound only brings the key back. */
static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	size_t count = rows * spec->width;

	for (size_t i = 0; i + PAIR <= count; i += PAIR) {
		if (batch[i + REACH] == 0)
			batch[i + REACH] = spec->rate / 5;
		if (values[i + 1] >= 0)
			step(spec, batch + i, batch + count + i, values[i], values[i + 1]);
	}
}

static void
adopt(const struct ps_table_spec *spec, const float *weights, float *state)
{
	state[WEIGHT] = *weights;
	state[REACH] = spec->rate / 5;
	state[VIOLATION] = -1; /* until its first step */
}

static void
publish(const struct ps_table_spec *spec, const union ps_solver_command *order, const float *state,
        float *weights)
{
	(void)spec, (void)order;
	*weights = state[WEIGHT];
}

static void
measure(const struct ps_table_spec *spec, float *state, union ps_solver_sums *sums)
{
	double weight = state[WEIGHT];

	sums->penalty += spec->l1 * fabs(weight) + spec->l2 * weight * weight / 2;
	sums->nonzeros += weight != 0;
	sums->violation = PS_MAX(sums->violation, state[VIOLATION]);
}

/* A weight that no lane has a row for is left to the penalty alone.  The others go on the way that
 * the last pass took them, but not across 0. */
static void
adjust(const struct ps_table_spec *spec, const union ps_solver_command *order, float *state)
{
	float ahead;

	if (state[VIOLATION] < 0 && (spec->l1 > 0 || spec->l2 > 0))
		state[WEIGHT] = 0;
	ahead = (float)(state[WEIGHT] + order->momentum * (state[WEIGHT] - state[PREVIOUS]));
	state[PREVIOUS] = state[WEIGHT];
	if (state[WEIGHT] == 0 && state[SLACK] > order->slack)
		state[REACH] = state[VIOLATION] = 0;
	state[WEIGHT] = (double)ahead * state[WEIGHT] > 0 ? ahead : 0;
}

static const struct ps_solver_ops sweeper = { PAIR, adopt, publish, measure, adjust };

const struct ps_rule ps_rule_block = { .name = "block",
	                               .planes = 3,
	                               .default_rate = 5,
	                               .update = update,
	                               .internal = true,
	                               .sweeper = &sweeper };
