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
#define LEAST_FIRST_DECREASE 1e-3

/* Slots of the history are used in a ring.  sy[i][j] is known where j is no older than i. */
struct history {
	double count, newest;
	double sy[PS_LBFGS_HISTORY][PS_LBFGS_HISTORY], yy[PS_LBFGS_HISTORY][PS_LBFGS_HISTORY];
	double stride, of_gradient, of_moves[PS_LBFGS_HISTORY], of_changes[PS_LBFGS_HISTORY];
};

_Static_assert(sizeof(struct history) <= PS_SOLVER_DOUBLES * sizeof(double),
               "it is in the verdict");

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
remember(struct history *h, union ps_solver_sums *m)
{
	size_t slot = ((size_t)h->newest + 1) % PS_LBFGS_HISTORY;

	m->moves_y[slot] = m->sy;
	m->changes_y[slot] = m->yy;
	m->moves_g[slot] = m->sg;
	m->changes_g[slot] = m->yg;
	for (size_t i = 0; i < PS_LBFGS_HISTORY; i++) {
		h->sy[i][slot] = m->moves_y[i];
		h->yy[i][slot] = h->yy[slot][i] = m->changes_y[i];
	}
	h->newest = (double)slot;
	h->count = PS_MIN(h->count + 1, PS_LBFGS_HISTORY);
}

static double
first_scale(const union ps_solver_sums *m, double objective)
{
	return PS_MAX(1 / sqrt(m->gg), LEAST_FIRST_DECREASE * objective / m->gg);
}

static void
find_direction(struct history *h, const union ps_solver_sums *m, double objective)
{
	size_t count = (size_t)h->count, newest = slot_at(h, 0);
	double alpha[PS_LBFGS_HISTORY] = { 0 }, moves[PS_LBFGS_HISTORY] = { 0 };
	double scale =
	    count ? h->sy[newest][newest] / h->yy[newest][newest] : first_scale(m, objective);

	for (size_t age = 0; age < count; age++) {
		size_t i = slot_at(h, age);
		double product = m->moves_g[i];

		for (size_t newer = 0; newer < age; newer++)
			product -= alpha[slot_at(h, newer)] * h->sy[i][slot_at(h, newer)];
		alpha[i] = product / h->sy[i][i];
	}
	for (size_t age = count; age-- > 0;) {
		size_t i = slot_at(h, age);
		double product = scale * m->changes_g[i];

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
update(struct ps_fullbatch *c, const struct ps_pass_stats *stats, const union ps_solver_sums *sums,
       union ps_solver_command *command)
{
	struct ps_convergence *v = &c->allreduce.convergence;
	double rise = stats->loss + sums->penalty - v->objective;
	union ps_solver_sums m = *sums;
	struct history h;

	memcpy(&h, v->own, sizeof h);
	command->accept = v->passes == 1 || (m.slope < 0 && rise <= SUFFICIENT_DECREASE * m.slope);
	command->slot = -1;
	if (command->accept && v->passes > 1 && m.sy > 0 && m.yy > 0) {
		remember(&h, &m);
		command->slot = h.newest;
	}
	if (command->accept) {
		v->converged = ps_fullbatch_record(c, stats, &m) || m.gg == 0;
		v->objective = isfinite(m.gg) ? v->objective : NAN;
		find_direction(&h, &m, v->objective);
	} else {
		/* So little is promised that rounding decides.  Weights that stopped at 0 can turn
		 * a step uphill, which a shorter one mends. */
		v->converged = fabs(m.slope) <= PS_MAX(c->tolerance / 100, 1e-14) * v->objective;
		back_off(&h, rise, m.slope);
	}
	command->stride = h.stride;
	command->of_gradient = h.of_gradient;
	memcpy(command->of_moves, h.of_moves, sizeof h.of_moves);
	memcpy(command->of_changes, h.of_changes, sizeof h.of_changes);
	memcpy(v->own, &h, sizeof h);
}

static int
start(struct ps_fullbatch *c, struct ps_error *err)
{
	struct lbfgs *l = (struct lbfgs *)c;
	size_t width = l->width = ps_config_outputs(c->config),
	       columns = (size_t)c->columns.keys + 1;

	l->weights = calloc(2 * (columns + 1) * width, sizeof *l->weights);
	l->scores = calloc(((size_t)c->columns.rows + 1) * width, sizeof *l->scores);
	if (!l->weights || !l->scores)
		return ps_fail_memory(err);
	l->gradients = l->weights + columns * width;
	l->row_scores = l->gradients + columns * width;
	l->row_slopes = l->row_scores + width;
	l->sums = l->scores + c->columns.rows * width;
	return 0;
}

static void
finish(struct ps_fullbatch *c)
{
	free(((struct lbfgs *)c)->weights);
	free(((struct lbfgs *)c)->scores);
}

static void
list(struct lbfgs *l, float *values, void (*add)(struct ps_step_builder *, struct ps_access),
     struct ps_step_builder *next)
{
	const struct ps_csc *x = &l->fullbatch.columns;
	const int *work = l->fullbatch.allreduce.work;

	add(next, (struct ps_access){ work[PS_WEIGHTS], x->positions, x->keys, values, false });
	if (work[PS_BIAS])
		add(next, (struct ps_access){ work[PS_BIAS], x->positions + x->keys, 1,
		                              values + x->keys * l->width, false });
}

static void
pull_weights(struct ps_fullbatch *c, bool all, struct ps_step_builder *next)
{
	(void)all;
	list((struct lbfgs *)c, ((struct lbfgs *)c)->weights, ps_step_add_pull, next);
}

static void
take_weights(struct ps_fullbatch *c)
{
	((struct lbfgs *)c)->evaluated = false;
}

static bool
has_work(const struct ps_fullbatch *c)
{
	return !((const struct lbfgs *)c)->evaluated && c->stage != PS_FULLBATCH_SENT;
}

/* The first pass has a step more, which tells the shards how large each key's values are. */
static bool
is_sizing(const struct ps_fullbatch *c)
{
	return c->lane.cursor.pass == 0 && c->lane.cursor.row == 1;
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
work(struct ps_fullbatch *c)
{
	struct lbfgs *l = (struct lbfgs *)c;

	if (is_sizing(c))
		size_columns(l);
	else
		evaluate(l);
	l->evaluated = true;
}

static bool
next_step(struct ps_fullbatch *c, struct ps_step_builder *next)
{
	struct lbfgs *l = (struct lbfgs *)c;

	if (!l->evaluated)
		return false;
	list(l, l->gradients, ps_step_add_push, next);
	l->evaluated = false;
	if (is_sizing(c))
		c->lane.cursor.row++;
	else
		ps_fullbatch_close_pass(c, l->loss, c->columns.keys, next);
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
