/*
 * The shards' half of L-BFGS, as in DistBelief's Sandblaster, with OWL-QN (Andrew and Gao, 2007)
 * for l1.  A row holds its share of every vector, so dot products and moves need no other row.
 */
#include <float.h>
#include <math.h>

#include "base/util.h"
#include "store/rule/rule.h"
#include "store/rule/solver-command.h"

#define UNSCALED_MEAN_SQUARE 16 /* counts, as of words, converge sooner if they are left alone */

/* The planes of a row. */
enum plane {
	TRIAL,
	TRIAL_GRADIENT, /* of the loss alone, as pushed */
	BASE,
	BASE_GRADIENT, /* with the l2 term */
	MOVES,
	CHANGES = MOVES + PS_LBFGS_HISTORY, /* of the gradient */
	PRECONDITIONER =
	    CHANGES + PS_LBFGS_HISTORY, /* divides the weight's steps; 0 until pushed */
	PLANES
};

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
	float *gradients = state + TRIAL_GRADIENT * count;
	float *preconditioner = state + PRECONDITIONER * count;

	for (size_t i = 0; i < count; i++) {
		if (preconditioner[i] == 0)
			preconditioner[i] =
			    PS_MIN(PS_MAX(values[i] / UNSCALED_MEAN_SQUARE, 1), FLT_MAX);
		else
			gradients[i] = values[i];
	}
}

static double
scale_of(struct column c)
{
	return *at(c, PRECONDITIONER) > 1 ? 1 / (double)*at(c, PRECONDITIONER) : 1;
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
	return (float)(*at(c, TRIAL_GRADIENT) + (double)spec->l2 * *at(c, TRIAL));
}

static void
measure_weight(const struct ps_table_spec *spec, struct column c, union ps_solver_sums *sums)
{
	float weight = *at(c, TRIAL), smooth = smooth_gradient(spec, c);
	double s = weight - *at(c, BASE), y = smooth - *at(c, BASE_GRADIENT);
	double g = pseudo_gradient(spec, weight, smooth), scale = scale_of(c);

	sums->penalty += (double)spec->l1 * fabsf(weight) + (double)spec->l2 * weight * weight / 2;
	sums->nonzeros += weight != 0;
	sums->slope += s * pseudo_gradient(spec, *at(c, BASE), *at(c, BASE_GRADIENT));
	/* A weight that stays at 0 is no part of the problem that the history describes. */
	if (weight == 0 && s == 0 && spec->l1 > 0)
		y = 0;
	if (y == 0 && g == 0)
		return;
	sums->sy += s * y;
	sums->yy += y * y * scale;
	sums->sg += s * g;
	sums->yg += y * g * scale;
	sums->gg += g * g * scale;
	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++) {
		sums->moves_y[i] += *at(c, MOVES + i) * y;
		sums->changes_y[i] += *at(c, CHANGES + i) * (y * scale);
		sums->moves_g[i] += *at(c, MOVES + i) * g;
		sums->changes_g[i] += *at(c, CHANGES + i) * (g * scale);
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
	float smooth = smooth_gradient(spec, c), s = *at(c, TRIAL) - *at(c, BASE);
	bool idle = *at(c, TRIAL) == 0 && s == 0 && spec->l1 > 0;

	if (slot >= 0 && slot < PS_LBFGS_HISTORY) {
		*at(c, MOVES + (size_t)slot) = s;
		*at(c, CHANGES + (size_t)slot) = idle ? 0 : smooth - *at(c, BASE_GRADIENT);
	}
	*at(c, BASE) = *at(c, TRIAL);
	*at(c, BASE_GRADIENT) = smooth;
}

/* Under l1 a weight leaves 0 only downhill, and stops at 0 rather than cross it. */
static void
set_next_trial(const struct ps_table_spec *spec, const union ps_solver_command *command,
               struct column c)
{
	double base = *at(c, BASE), g = pseudo_gradient(spec, base, *at(c, BASE_GRADIENT));
	double scale = scale_of(c), direction = command->of_gradient * g * scale, trial;

	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++)
		direction += command->of_moves[i] * *at(c, MOVES + i) +
		             command->of_changes[i] * *at(c, CHANGES + i) * scale;
	trial = base + command->stride * direction;
	if (spec->l1 > 0 && trial * (base != 0 ? base : -g) <= 0)
		trial = 0;
	*at(c, TRIAL) = (float)trial;
}

static void
advance(const struct ps_table_spec *spec, const union ps_solver_command *command, float *state)
{
	for (size_t k = 0; k < spec->width; k++) {
		struct column c = { state + k, spec->width };

		if (command->accept != 0)
			accept(spec, command->slot, c);
		set_next_trial(spec, command, c);
	}
}

static void
import_state(const struct ps_table_spec *spec, const float *weights, float *state)
{
	memcpy(state, weights, spec->width * sizeof *weights);
}

static void
export_weights(const struct ps_table_spec *spec, const union ps_solver_command *command,
               const float *state, float *weights)
{
	size_t plane = command->accept != 0 ? TRIAL : BASE;

	memcpy(weights, state + plane * spec->width, spec->width * sizeof *weights);
}

static const struct ps_solver_ops solver_ops = { 1, import_state, export_weights, measure,
	                                         advance };

/* It has no use for the rate, but a rule with none takes no penalties. */
const struct ps_rule ps_rule_lbfgs = { .name = "lbfgs",
	                               .planes = PLANES,
	                               .default_rate = 1,
	                               .update = update,
	                               .internal = true,
	                               .solver_ops = &solver_ops };
