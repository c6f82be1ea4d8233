#include "learn/fullbatch/cross-validation.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/thread-pool.h"
#include "base/util.h"

enum {
	FOLDS = 5,
	MIN_ROWS = 4 * FOLDS,
	ENOUGH_HELD_OUT = 8000, /* rows; further folds are not fitted */
	SWEEPS_PER_FIT = 150,
	COST_PER_WEIGHT = 8
};

#define TOLERANCE 1e-3
#define BUDGET 2e9    /* multiplications, after which the best so far is taken */
#define MIN_GAIN 2e-4 /* of the held-out loss, for which the search goes on */
#define MIN_PENALTY 0x1p-14
#define MAX_PENALTY 0x1p16
#define STRIDE 4.0

struct fold {
	struct ps_newton solver;
	float *held_out;
	double *best; /* the weights under the best penalties so far */
	double loss;
};

struct search {
	struct ps_penalised_problem *problem;
	struct fold folds[FOLDS];
	size_t fold_count;
	struct ps_thread_pool *pool;
	double cost, spent, best;
};

double
ps_sweep_cost(double entries, double columns, double width)
{
	return (entries + COST_PER_WEIGHT * columns) * width;
}

void
ps_set_penalties(const struct ps_penalised_problem *p, struct ps_newton *n)
{
	n->centre = p->centre;
	for (size_t i = 0; i < ps_design_weights(&p->x); i++) {
		uint8_t group = p->groups[i / p->x.width];

		/* Keys that these rows lack rely on the bias, which no held-out row shows. */
		n->precision[i] = (group == PS_GROUP_BIAS ? 1 : p->trust) * p->prior[i] +
		                  p->unit * p->penalties[group];
	}
}

static int
open_fold(const struct ps_penalised_problem *p, size_t number, struct fold *f)
{
	size_t count = ps_design_weights(&p->x);

	f->held_out = calloc(p->x.rows, sizeof *f->held_out);
	f->best = malloc(count * sizeof *f->best);
	if (ps_newton_open(&f->solver, &p->x) < 0 || !f->held_out || !f->best)
		return -1;
	memcpy(f->best, p->centre, count * sizeof *f->best);
	for (size_t row = 0; row < p->x.rows; row++)
		(row % FOLDS == number ? f->held_out : f->solver.importance)[row] =
		    p->importance[row];
	return 0;
}

static void
fit_fold(void *context, size_t number)
{
	struct search *s = context;
	struct fold *f = &s->folds[number];

	memcpy(f->solver.weights, f->best, ps_design_weights(f->solver.x) * sizeof *f->best);
	ps_set_penalties(s->problem, &f->solver);
	f->solver.sweeps = 0;
	ps_newton_solve(&f->solver, TOLERANCE, SWEEPS_PER_FIT);
	f->loss = ps_newton_loss(&f->solver, f->held_out);
}

/* Return 1 if the problem's penalties are the best so far. */
static int
try_penalties(struct search *s, struct ps_error *err)
{
	double loss = 0;

	ps_thread_pool_run(s->pool, fit_fold, s, s->fold_count);
	for (struct fold *f = s->folds; f < s->folds + s->fold_count; f++) {
		loss += f->loss;
		s->spent += s->cost * (double)f->solver.sweeps;
	}
	if (ps_job_check(s->problem->client, err) < 0)
		return -1;
	if (!(loss < s->best * (1 - MIN_GAIN)))
		return 0;
	s->best = loss;
	for (struct fold *f = s->folds; f < s->folds + s->fold_count; f++)
		memcpy(f->best, f->solver.weights,
		       ps_design_weights(f->solver.x) * sizeof *f->best);
	return 1;
}

/* Multiply a penalty by the factor for as long as that helps.  Return 1 if it did at all. */
static int
search_penalty(struct search *s, double *penalty, double factor, struct ps_error *err)
{
	int moved = 0, better = 1;

	while (better > 0 && s->spent < BUDGET && *penalty * factor >= MIN_PENALTY &&
	       *penalty * factor <= MAX_PENALTY) {
		*penalty *= factor;
		better = try_penalties(s, err);
		*penalty /= better ? 1 : factor;
		moved |= better;
	}
	return better < 0 ? -1 : moved;
}

static bool
has_prior(const struct ps_penalised_problem *p)
{
	for (size_t i = 0; i < ps_design_weights(&p->x); i++)
		if (p->prior[i] > 0)
			return true;
	return false;
}

/* One group at a time: in long strides, again if another has moved, and then in short ones. */
static int
coordinate_search(struct search *s, struct ps_error *err)
{
	struct ps_penalised_problem *p = s->problem;
	const double strides[] = { STRIDE, STRIDE, sqrt(STRIDE) };
	double reached[PS_PENALTY_GROUPS] = { 0 };

	/* Rows that lacked a column, or came before a change, may have misled the prior. */
	if (try_penalties(s, err) < 0 ||
	    (has_prior(p) && search_penalty(s, &p->trust, 1 / (STRIDE * STRIDE), err) < 0))
		return -1;
	for (size_t round = 0; round < PS_COUNT(strides); round++)
		for (int group = PS_GROUP_BIAS; group-- > 0;) {
			int moved;

			if (!memchr(p->groups, group, p->x.columns) ||
			    (round > 0 && strides[round] == strides[round - 1] &&
			     s->best == reached[group]))
				continue;
			moved = search_penalty(s, &p->penalties[group], strides[round], err);
			if (moved < 0 || (!moved && search_penalty(s, &p->penalties[group],
			                                           1 / strides[round], err) < 0))
				return -1;
			reached[group] = s->best;
		}
	return 0;
}

int
ps_cross_validate(struct ps_penalised_problem *p, double *weights, struct ps_error *err)
{
	const struct ps_design_matrix *x = &p->x;
	struct search s = { .problem = p, .best = INFINITY };
	int status = 0;

	if (x->rows < MIN_ROWS)
		return 0;
	s.cost = ps_sweep_cost(x->starts[x->rows], x->columns, x->width);
	s.fold_count = (size_t)fmin(fmin(FOLDS, ceil((double)FOLDS * ENOUGH_HELD_OUT / x->rows)),
	                            ceil(BUDGET / 500 / s.cost));
	s.pool = ps_thread_pool_new(PS_MIN(p->threads, s.fold_count));
	for (size_t i = 0; i < s.fold_count && status == 0; i++)
		status = open_fold(p, i, &s.folds[i]) < 0 ? ps_fail_memory(err) : 0;
	if (status == 0 && (status = coordinate_search(&s, err)) == 0)
		memcpy(weights, s.folds[0].best, ps_design_weights(x) * sizeof *weights);
	for (struct fold *f = s.folds; f < s.folds + s.fold_count; f++) {
		ps_newton_free(&f->solver);
		free(f->held_out);
		free(f->best);
	}
	ps_thread_pool_free(s.pool);
	return status;
}
