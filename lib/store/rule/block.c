/*
 * The shards' half of delayed block proximal gradient (Li et al., 2014).  A push is a gradient and
 * a bound on the curvature.  A pull is the weight and its trust radius, which is 0 while the
 * key is inactive.  The rate caps the radius.
 */
#include <math.h>

#include "base/util.h"
#include "store/rule/rule.h"
#include "store/rule/solver-command.h"

enum {
	WEIGHT,
	RADIUS,
	PAIR,
	SLACK = PAIR, /* how far the last gradient was inside the penalty */
	VIOLATION,
	PREVIOUS /* the weight at the end of the pass before */
};

static double
soft_threshold(double value, double by)
{
	return copysign(PS_MAX(fabs(value) - by, 0), value);
}

static void
step(const struct ps_table_spec *spec, float *pulled, float *extra, double gradient, double bound)
{
	double weight = pulled[WEIGHT], radius = pulled[RADIUS];
	double curvature = bound + spec->l2 + 1e-10;
	double slope = gradient + spec->l2 * weight;
	double move = soft_threshold(weight - slope / curvature, spec->l1 / curvature) - weight;

	extra[SLACK - PAIR] = (float)(spec->l1 - fabs(slope));
	extra[VIOLATION - PAIR] = (float)fabs(weight == 0 ? soft_threshold(slope, spec->l1)
	                                                  : slope + copysign(spec->l1, weight));
	move = PS_MAX(-radius, PS_MIN(move, radius));
	pulled[WEIGHT] = (float)(weight + move);
	pulled[RADIUS] = (float)PS_MIN(spec->rate, 2 * fabs(move) + spec->rate / 50);
}

/* A negative bound only reactivates the key. */
static void
update(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	size_t count = rows * spec->width;

	for (size_t i = 0; i + PAIR <= count; i += PAIR) {
		if (batch[i + RADIUS] == 0)
			batch[i + RADIUS] = spec->rate / 5;
		if (values[i + 1] >= 0)
			step(spec, batch + i, batch + count + i, values[i], values[i + 1]);
	}
}

static void
import_state(const struct ps_table_spec *spec, const float *weights, float *state)
{
	state[WEIGHT] = *weights;
	state[RADIUS] = spec->rate / 5;
	state[VIOLATION] = -1; /* until its first step */
}

static void
export_weights(const struct ps_table_spec *spec, const union ps_solver_command *command,
               const float *state, float *weights)
{
	(void)spec, (void)command;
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

/* A weight that no lane has a row for is left to the penalty alone.  The others are extrapolated
 * along their last pass's move, but not across 0. */
static void
advance(const struct ps_table_spec *spec, const union ps_solver_command *command, float *state)
{
	float next;

	if (state[VIOLATION] < 0 && (spec->l1 > 0 || spec->l2 > 0))
		state[WEIGHT] = 0;
	next = (float)(state[WEIGHT] + command->momentum * (state[WEIGHT] - state[PREVIOUS]));
	state[PREVIOUS] = state[WEIGHT];
	if (state[WEIGHT] == 0 && state[SLACK] > command->slack)
		state[RADIUS] = state[VIOLATION] = 0;
	state[WEIGHT] = (double)next * state[WEIGHT] > 0 ? next : 0;
}

static const struct ps_solver_ops solver_ops = { PAIR, import_state, export_weights, measure,
	                                         advance };

const struct ps_rule ps_rule_block = { .name = "block",
	                               .planes = 3,
	                               .default_rate = 5,
	                               .update = update,
	                               .internal = true,
	                               .solver_ops = &solver_ops };
