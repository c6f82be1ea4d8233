/* The optimum is the plain least-squares fit of some subset of the terms, and there are so few
 * subsets that each is tried. */
#include "plan/nnls.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define DEPENDENT 1e-9 /* a column with so little of its own is a sum of the others */
#define TIE 1e-13      /* of the squared values: a gain that only rounding can explain */

enum {
	VALUE = PS_MAX_TERMS,
	SIDE
};

/* Givens rotations fold the row in, and keep every x's sum of squared errors. */
static void
fold_in(struct ps_equations *e, double row[SIDE])
{
	for (int i = 0; i < SIDE; i++) {
		double *kept = e->triangle[i], length = hypot(kept[i], row[i]);

		if (row[i] == 0)
			continue;
		double cosine = kept[i] / length, sine = row[i] / length;

		for (int j = i; j < SIDE; j++) {
			double above = kept[j];

			kept[j] = cosine * above + sine * row[j];
			row[j] = cosine * row[j] - sine * above;
		}
	}
}

void
ps_equations_add(struct ps_equations *equations, const double terms[PS_MAX_TERMS], double value,
                 double unit)
{
	double row[SIDE] = { [VALUE] = value / unit };

	for (int j = 0; j < PS_MAX_TERMS; j++)
		row[j] = terms[j] / unit;
	fold_in(equations, row);
}

static double
column_length(const struct ps_equations *e, int column)
{
	double length = 0;

	for (int i = 0; i <= column; i++)
		length = hypot(length, e->triangle[i][column]);
	return length;
}

static bool
has(unsigned subset, int term)
{
	return subset >> term & 1;
}

/* Return the sum of squared errors, or infinity if a term is redundant or comes out negative. */
static double
solve_subset(const struct ps_equations *all, unsigned subset, double x[PS_MAX_TERMS])
{
	struct ps_equations e = { 0 };

	for (int i = 0; i < SIDE; i++) {
		double row[SIDE];

		for (int j = 0; j < SIDE; j++)
			row[j] = j == VALUE || has(subset, j) ? all->triangle[i][j] : 0;
		fold_in(&e, row);
	}
	memset(x, 0, PS_MAX_TERMS * sizeof *x);
	for (int i = PS_MAX_TERMS - 1; i >= 0; i--) {
		if (!has(subset, i))
			continue;
		if (e.triangle[i][i] <= DEPENDENT * column_length(all, i))
			return INFINITY;
		x[i] = (e.triangle[i][VALUE] - ps_terms_sum(e.triangle[i], x)) / e.triangle[i][i];
		if (x[i] < 0)
			return INFINITY;
	}
	return e.triangle[VALUE][VALUE] * e.triangle[VALUE][VALUE];
}

double
ps_equations_solve(const struct ps_equations *equations, double x[PS_MAX_TERMS])
{
	double least = solve_subset(equations, 0, x), tie = TIE * least;
	unsigned used = 0;

	for (int j = 0; j < PS_MAX_TERMS; j++)
		used |= (unsigned)(column_length(equations, j) > 0) << j;
	for (unsigned subset = 1; subset <= used; subset++) {
		double trial[PS_MAX_TERMS], error = solve_subset(equations, subset, trial);

		if (error < least - tie) {
			least = error;
			memcpy(x, trial, sizeof trial);
		}
	}
	return least;
}

double
ps_terms_sum(const double terms[PS_MAX_TERMS], const double x[PS_MAX_TERMS])
{
	double sum = 0;

	for (int j = 0; j < PS_MAX_TERMS; j++)
		sum += terms[j] * x[j];
	return sum;
}
