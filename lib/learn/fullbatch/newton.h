/*
 * Minimising a linear model's penalised loss over rows in memory, by Newton's method with
 * preconditioned conjugate gradients (Lin, Weng and Keerthi, 2008; Hsia, Chiang and Lin, 2018):
 *
 *	sum over rows of importance * loss + sum over weights of precision * (w - centre)^2 / 2
 */
#ifndef PS_LEARN_FULLBATCH_NEWTON_H
#define PS_LEARN_FULLBATCH_NEWTON_H

#include <stdbool.h>
#include <stddef.h>

#include "learn/core/loss.h"

/* Compressed rows, all borrowed.  Each column has `width` weights; a bias is a column of ones. */
struct ps_design_matrix {
	const struct ps_loss *loss; /* any but hinge */
	uint32_t rows, columns, width;
	const uint32_t *starts, *indices;
	const float *values, *targets;
};

static inline size_t
ps_design_weights(const struct ps_design_matrix *x)
{
	return (size_t)x->columns * x->width;
}

struct ps_newton {
	const struct ps_design_matrix *x;
	float *importance;    /* for each row; 0 leaves it out */
	double *precision;    /* for each weight, above 0 */
	const double *centre; /* likewise; the caller's to set and keep */
	double *weights;      /* where the search starts, and ends */
	double *gradient, *diagonal, *step, *residual, *direction, *product, *sums;
	float *slopes, *scores;
	uint64_t sweeps; /* over the rows, so far */
};

/* The caller then fills in the first four.  Return -1 when memory runs out; free it even so. */
int ps_newton_open(struct ps_newton *n, const struct ps_design_matrix *x);
void ps_newton_free(struct ps_newton *n);

/* Stop when a step gains less than this share of the objective, or after about so many sweeps.
 * Return the objective. */
double ps_newton_solve(struct ps_newton *n, double tolerance, uint64_t max_sweeps);

/* The loss of rows that count so much, under the present weights.  It sets their slopes. */
double ps_newton_loss(struct ps_newton *n, const float *importance);

/* After that: add each weight's squared gradients, row by row, to squares. */
void ps_newton_add_squares(const struct ps_newton *n, const float *importance, double *squares);

#endif
