/*
 * The lanes' half of L-BFGS.  Each pass evaluates one trial point.  The history stays on the
 * shards; the two-loop recursion runs here on its dot products, and gives the direction as a mix.
 */
#include <math.h>
#include <stdlib.h>

#include "base/util.h"
#include "learn/fullbatch/fullbatch.h"

#define SUFFICIENT_DECREASE 1e-4
/* Of the objective: a step that rounding hides teaches nothing. */
#define MIN_FIRST_DECREASE 1e-3

/* Slots of the history are used in a ring.  sy[i][j] is known where j is no older than i. */
struct history {
	double count, newest;
	double sy[PS_LBFGS_HISTORY][PS_LBFGS_HISTORY], yy[PS_LBFGS_HISTORY][PS_LBFGS_HISTORY];
	double stride, of_gradient, of_moves[PS_LBFGS_HISTORY], of_changes[PS_LBFGS_HISTORY];
};

_Static_assert(sizeof(struct history) <= PS_SOLVER_DOUBLES * sizeof(double), "it is in `own`");

struct lbfgs {
	struct ps_fullbatch fullbatch;
	size_t width;
	float *weights, *gradients; /* for each column, the bias last */
	double *scores;             /* for each row; then the loss's slopes */
	double *sums;
	float *row_scores, *row_slopes;
	double loss;
	bool evaluated;
};

static size_t
slot_at(const struct history *h, size_t age)
{
	return ((size_t)h->newest + PS_LBFGS_HISTORY - age) % PS_LBFGS_HISTORY;
}

/* Add the trial's pair, and complete the sums with its products. */
static void
add_pair(struct history *h, union ps_solver_sums *s)
{
	size_t slot = ((size_t)h->newest + 1) % PS_LBFGS_HISTORY;

	s->moves_y[slot] = s->sy;
	s->changes_y[slot] = s->yy;
	s->moves_g[slot] = s->sg;
	s->changes_g[slot] = s->yg;
	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++) {
		h->sy[i][slot] = s->moves_y[i];
		h->yy[i][slot] = h->yy[slot][i] = s->changes_y[i];
	}
	h->newest = (double)slot;
	h->count = PS_MIN(h->count + 1, PS_LBFGS_HISTORY);
}

static double
first_scale(const union ps_solver_sums *s, double objective)
{
	return PS_MAX(1 / sqrt(s->gg), MIN_FIRST_DECREASE * objective / s->gg);
}

static void
find_direction(struct history *h, const union ps_solver_sums *s, double objective)
{
	size_t count = (size_t)h->count, newest = slot_at(h, 0);
	double alpha[PS_LBFGS_HISTORY] = { 0 }, moves[PS_LBFGS_HISTORY] = { 0 };
	double scale =
	    count ? h->sy[newest][newest] / h->yy[newest][newest] : first_scale(s, objective);

	for (size_t age = 0; age < count; age++) {
		size_t i = slot_at(h, age);
		double product = s->moves_g[i];

		for (size_t newer = 0; newer < age; newer++)
			product -= alpha[slot_at(h, newer)] * h->sy[i][slot_at(h, newer)];
		alpha[i] = product / h->sy[i][i];
	}
	for (size_t age = count; age-- > 0;) {
		size_t i = slot_at(h, age);
		double product = scale * s->changes_g[i];

		for (size_t other = 0; other < count; other++) {
			size_t j = slot_at(h, other);

			product -= scale * alpha[j] * h->yy[i][j];
			product += other > age ? moves[j] * h->sy[j][i] : 0;
		}
		moves[i] = alpha[i] - product / h->sy[i][i];
	}
	h->stride = 1;
	h->of_gradient = -scale;
	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++) {
		h->of_moves[i] = -moves[i];
		h->of_changes[i] = scale * alpha[i];
	}
}

/* Towards the least of the parabola through both points, within bounds. */
static void
back_off(struct history *h, double rise, double slope)
{
	double share = -slope / (2 * (rise - slope));

	h->stride *= share > 0.1 ? PS_MIN(share, 0.5) : 0.1;
}

static void
update(struct ps_fullbatch *f, const struct ps_pass_stats *stats, const union ps_solver_sums *sums,
       union ps_solver_command *command)
{
	struct ps_convergence *state = &f->allreduce.convergence;
	double rise = stats->loss + sums->penalty - state->objective;
	union ps_solver_sums s = *sums;
	struct history h;

	memcpy(&h, state->own, sizeof h);
	command->accept =
	    state->passes == 1 || (s.slope < 0 && rise <= SUFFICIENT_DECREASE * s.slope);
	command->slot = -1;
	if (command->accept && state->passes > 1 && s.sy > 0 && s.yy > 0) {
		add_pair(&h, &s);
		command->slot = h.newest;
	}
	if (command->accept) {
		state->converged = ps_fullbatch_record(f, stats, &s) || s.gg == 0;
		state->objective = isfinite(s.gg) ? state->objective : NAN;
		find_direction(&h, &s, state->objective);
	} else {
		/* The expected decrease is so small that rounding decides.  Weights that stopped at
		 * 0 can turn a step uphill, which a shorter one mends. */
		state->converged =
		    fabs(s.slope) <= PS_MAX(f->tolerance / 100, 1e-14) * state->objective;
		back_off(&h, rise, s.slope);
	}
	command->stride = h.stride;
	command->of_gradient = h.of_gradient;
	memcpy(command->of_moves, h.of_moves, sizeof h.of_moves);
	memcpy(command->of_changes, h.of_changes, sizeof h.of_changes);
	memcpy(state->own, &h, sizeof h);
}

static int
start(struct ps_fullbatch *f, struct ps_error *err)
{
	struct lbfgs *l = (struct lbfgs *)f;
	size_t width = l->width = ps_config_outputs(f->config),
	       columns = (size_t)f->columns.keys + 1;

	l->weights = calloc(2 * (columns + 1) * width, sizeof *l->weights);
	l->scores = calloc(((size_t)f->columns.rows + 1) * width, sizeof *l->scores);
	if (!l->weights || !l->scores)
		return ps_fail_memory(err);
	l->gradients = l->weights + columns * width;
	l->row_scores = l->gradients + columns * width;
	l->row_slopes = l->row_scores + width;
	l->sums = l->scores + f->columns.rows * width;
	return 0;
}

static void
finish(struct ps_fullbatch *f)
{
	free(((struct lbfgs *)f)->weights);
	free(((struct lbfgs *)f)->scores);
}

static void
add_weights(struct lbfgs *l, float *values, ps_step_adder *add, struct ps_step_builder *next)
{
	const struct ps_csc *x = &l->fullbatch.columns;
	const int *work = l->fullbatch.allreduce.work;

	add(next, work[PS_WEIGHTS], x->positions, x->keys, values);
	if (work[PS_BIAS])
		add(next, work[PS_BIAS], x->positions + x->keys, 1, values + x->keys * l->width);
}

static void
pull_weights(struct ps_fullbatch *f, bool all, struct ps_step_builder *next)
{
	(void)all;
	add_weights((struct lbfgs *)f, ((struct lbfgs *)f)->weights, ps_step_add_pull, next);
}

static void
take_weights(struct ps_fullbatch *f)
{
	((struct lbfgs *)f)->evaluated = false;
}

static bool
has_work(const struct ps_fullbatch *f)
{
	return !((const struct lbfgs *)f)->evaluated && f->stage != PS_FULLBATCH_SENT;
}

/* The first pass has a step more, which tells the shards how large each key's values are. */
static bool
is_sizing(const struct ps_fullbatch *f)
{
	return f->lane.cursor.pass == 0 && f->lane.cursor.row == 1;
}

/* Summed over the lanes, these are about the mean squares. */
static void
size_columns(struct lbfgs *l)
{
	const struct ps_csc *x = &l->fullbatch.columns;

	for (size_t column = 0; column <= x->keys; column++) {
		double sum = 0;

		for (size_t entry = x->starts[column]; entry < x->starts[column + 1]; entry++)
			sum += (double)ps_csc_value(x, entry) * ps_csc_value(x, entry);
		sum /= (double)PS_MAX(x->rows, 1) * l->fullbatch.allreduce.lanes;
		for (size_t k = 0; k < l->width; k++)
			l->gradients[column * l->width + k] = (float)sum;
	}
}

/* Inlined with a width of 1, and with any other. */
static inline __attribute__((always_inline)) void
score_rows(struct lbfgs *l, size_t width)
{
	const struct ps_csc *x = &l->fullbatch.columns;

	memset(l->scores, 0, x->rows * width * sizeof *l->scores);
	for (size_t column = 0; column <= x->keys; column++) {
		const float *weights = l->weights + column * width;

		if (width == 1 && *weights == 0)
			continue;
		for (size_t entry = x->starts[column]; entry < x->starts[column + 1]; entry++)
			for (size_t k = 0; k < width; k++)
				l->scores[x->row_of[entry] * width + k] +=
				    (double)weights[k] * ps_csc_value(x, entry);
	}
}

static void
derive_rows(struct lbfgs *l)
{
	const struct ps_csc *x = &l->fullbatch.columns;

	l->loss = 0;
	for (size_t r = 0; r < x->rows; r++) {
		double *scores = l->scores + r * l->width;

		for (size_t k = 0; k < l->width; k++)
			l->row_scores[k] = (float)scores[k];
		l->loss += x->importance[r] *
		           l->fullbatch.config->loss->derive(l->row_scores, (uint32_t)l->width,
		                                             x->targets[r], l->row_slopes);
		for (size_t k = 0; k < l->width; k++)
			scores[k] = (double)x->importance[r] * l->row_slopes[k];
	}
}

static inline __attribute__((always_inline)) void
sum_gradients(struct lbfgs *l, size_t width, double *restrict sums)
{
	const struct ps_csc *x = &l->fullbatch.columns;

	for (size_t column = 0; column <= x->keys; column++) {
		memset(sums, 0, width * sizeof *sums);
		for (size_t entry = x->starts[column]; entry < x->starts[column + 1]; entry++)
			for (size_t k = 0; k < width; k++)
				sums[k] += l->scores[x->row_of[entry] * width + k] *
				           ps_csc_value(x, entry);
		for (size_t k = 0; k < width; k++)
			l->gradients[column * width + k] = (float)sums[k];
	}
}

static void
evaluate(struct lbfgs *l)
{
	double sum;

	if (l->width == 1)
		score_rows(l, 1);
	else
		score_rows(l, l->width);
	derive_rows(l);
	if (l->width == 1)
		sum_gradients(l, 1, &sum);
	else
		sum_gradients(l, l->width, l->sums);
}

static void
work(struct ps_fullbatch *f)
{
	struct lbfgs *l = (struct lbfgs *)f;

	if (is_sizing(f))
		size_columns(l);
	else
		evaluate(l);
	l->evaluated = true;
}

static bool
next_step(struct ps_fullbatch *f, struct ps_step_builder *next)
{
	struct lbfgs *l = (struct lbfgs *)f;

	if (!l->evaluated)
		return false;
	add_weights(l, l->gradients, ps_step_add_push, next);
	l->evaluated = false;
	if (is_sizing(f))
		f->lane.cursor.row++;
	else
		ps_fullbatch_close_pass(f, l->loss, f->columns.keys, next);
	return true;
}

const struct ps_fullbatch_solver ps_lbfgs_solver = {
	.name = "lbfgs",
	.size = sizeof(struct lbfgs),
	.state_size = sizeof(struct history),
	.floats_per_weight = 1,
	.tolerance = 1e-8,
	.start = start,
	.finish = finish,
	.update = update,
	.pull_weights = pull_weights,
	.take_weights = take_weights,
	.has_work = has_work,
	.work = work,
	.next_step = next_step,
};
