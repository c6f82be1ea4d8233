/*
 * The shards' half of L-BFGS, as in DistBelief's Sandblaster, with OWL-QN (Andrew and Gao, 2007)
 * for l1.  A row holds its share of every vector, so dot products and moves need no other row.
 */
#include <float.h>
#include <math.h>

#include "base/util.h"
#include "store/rule/rule.h"
#include "store/table/solver-command.h"

#define HARMLESS_MEAN_SQUARE 16 /* counts, as of words, converge sooner if they are left alone */

/* One weight's share of each vector. */
struct column {
	float *first;
	size_t stride;
};

static float *
at(struct column c, size_t plane)
{
	return c.first + plane * c.stride;
}

/* A key's first push is the mean square of its values.  A large one shortens its steps:
 * beside a column of large values the others would hardly move. */
static void
update(const struct ps_table_spec *spec, float *state, size_t rows, const float *values)
{
	size_t count = rows * spec->width;
	float *gradients = state + PS_TRIAL_GRADIENT * count;
	float *stiffness = state + PS_STIFFNESS * count;

	for (size_t i = 0; i < count; i++) {
		if (stiffness[i] == 0)
			stiffness[i] = PS_MIN(PS_MAX(values[i] / HARMLESS_MEAN_SQUARE, 1), FLT_MAX);
		else
			gradients[i] = values[i];
	}
}

static double
softness_of(struct column c)
{
	return *at(c, PS_STIFFNESS) > 1 ? 1 / (double)*at(c, PS_STIFFNESS) : 1;
}

/* The objective's slope in the direction in which it falls, if it does. */
static double
pseudo_gradient(const struct ps_table_spec *spec, double weight, double smooth)
{
	if (weight != 0)
		return smooth + copysign(spec->l1, weight);
	return copysign(PS_MAX(fabs(smooth) - spec->l1, 0), smooth);
}

static float
smooth_gradient(const struct ps_table_spec *spec, struct column c)
{
	return (float)(*at(c, PS_TRIAL_GRADIENT) + (double)spec->l2 * *at(c, PS_TRIAL));
}

static void
measure_weight(const struct ps_table_spec *spec, struct column c, union ps_solver_sums *sums)
{
	float weight = *at(c, PS_TRIAL), smooth = smooth_gradient(spec, c);
	double s = weight - *at(c, PS_BASE), y = smooth - *at(c, PS_BASE_GRADIENT);
	double g = pseudo_gradient(spec, weight, smooth), softness = softness_of(c);

	sums->penalty += (double)spec->l1 * fabsf(weight) + (double)spec->l2 * weight * weight / 2;
	sums->nonzeros += weight != 0;
	sums->slope += s * pseudo_gradient(spec, *at(c, PS_BASE), *at(c, PS_BASE_GRADIENT));
	/* A weight that stays at 0 is no part of the problem that the history describes. */
	if (weight == 0 && s == 0 && spec->l1 > 0)
		y = 0;
	if (y == 0 && g == 0)
		return;
	sums->sy += s * y;
	sums->yy += y * y * softness;
	sums->sg += s * g;
	sums->yg += y * g * softness;
	sums->gg += g * g * softness;
	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++) {
		sums->moves_y[i] += *at(c, PS_MOVES + i) * y;
		sums->changes_y[i] += *at(c, PS_CHANGES + i) * (y * softness);
		sums->moves_g[i] += *at(c, PS_MOVES + i) * g;
		sums->changes_g[i] += *at(c, PS_CHANGES + i) * (g * softness);
	}
}

static void
measure(const struct ps_table_spec *spec, float *state, union ps_solver_sums *sums)
{
	for (size_t k = 0; k < spec->width; k++)
		measure_weight(spec, (struct column){ state + k, spec->width }, sums);
}

static void
accept(const struct ps_table_spec *spec, double slot, struct column c)
{
	float smooth = smooth_gradient(spec, c), s = *at(c, PS_TRIAL) - *at(c, PS_BASE);
	bool idle = *at(c, PS_TRIAL) == 0 && s == 0 && spec->l1 > 0;

	if (slot >= 0 && slot < PS_LBFGS_HISTORY) {
		*at(c, PS_MOVES + (size_t)slot) = s;
		*at(c, PS_CHANGES + (size_t)slot) = idle ? 0 : smooth - *at(c, PS_BASE_GRADIENT);
	}
	*at(c, PS_BASE) = *at(c, PS_TRIAL);
	*at(c, PS_BASE_GRADIENT) = smooth;
}

/* Under l1 a weight leaves 0 only downhill, and stops at 0 rather than cross it. */
static void
try_next(const struct ps_table_spec *spec, const union ps_solver_command *order, struct column c)
{
	double base = *at(c, PS_BASE), g = pseudo_gradient(spec, base, *at(c, PS_BASE_GRADIENT));
	double softness = softness_of(c), direction = order->of_gradient * g * softness, trial;

	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++)
		direction += order->of_moves[i] * *at(c, PS_MOVES + i) +
		             order->of_changes[i] * *at(c, PS_CHANGES + i) * softness;
	trial = base + order->stride * direction;
	if (spec->l1 > 0 && trial * (base != 0 ? base : -g) <= 0)
		trial = 0;
	*at(c, PS_TRIAL) = (float)trial;
}

static void
adjust(const struct ps_table_spec *spec, const union ps_solver_command *order, float *state)
{
	for (size_t k = 0; k < spec->width; k++) {
		struct column c = { state + k, spec->width };

		if (order->accept != 0)
			accept(spec, order->slot, c);
		try_next(spec, order, c);
	}
}

static void
adopt(const struct ps_table_spec *spec, const float *weights, float *state)
{
	memcpy(state, weights, spec->width * sizeof *weights);
}

static void
publish(const struct ps_table_spec *spec, const union ps_solver_command *order, const float *state,
        float *weights)
{
	size_t plane = order->accept != 0 ? PS_TRIAL : PS_BASE;

	memcpy(weights, state + plane * spec->width, spec->width * sizeof *weights);
}

static const struct ps_solver_ops sweeper = { 1, adopt, publish, measure, adjust };

/* It has no use for the rate, but a rule with none takes no penalties. */
const struct ps_rule ps_rule_lbfgs = { .name = "lbfgs",
	                               .planes = PS_LBFGS_PLANES,
	                               .default_rate = 1,
	                               .update = update,
	                               .internal = true,
	                               .sweeper = &sweeper };
