/* Non-negative least squares, for a handful of terms. */
#ifndef PS_PLAN_NNLS_H
#define PS_PLAN_NNLS_H

#include <stddef.h>

enum {
	PS_MAX_TERMS = 7
};

/* Equations terms · x = value, reduced to a triangle as they come.  Zero it to start. */
struct ps_equations {
	double triangle[PS_MAX_TERMS + 1][PS_MAX_TERMS + 1]; /* the values are the last column */
};

/* The equation's error counts in units of `unit`.  Terms that are not used are 0. */
void ps_equations_add(struct ps_equations *equations, const double terms[PS_MAX_TERMS],
                      double value, double unit);

/* Find the x >= 0 with the least sum of squared errors, and return that sum.  Where several fit
 * alike, it is the one that does without the later terms. */
double ps_equations_solve(const struct ps_equations *equations, double x[PS_MAX_TERMS]);

double ps_terms_sum(const double terms[PS_MAX_TERMS], const double x[PS_MAX_TERMS]);

#endif
