#include "learn/fullbatch/newton.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "compute/simd.h"

enum {
	VECTORS = 8,
	MIN_INNER = 3,
	MAX_INNER = 200,
	MAX_HALVINGS = 20
};

#define FORCING 0.4 /* how exactly a step is solved for: loosely, but for a quantity */
#define QUANTITY_FORCING 0.1
#define SUFFICIENT_DECREASE 1e-4

int
ps_newton_open(struct ps_newton *n, const struct ps_design_matrix *x)
{
	double **const vectors[VECTORS] = {
		&n->weights, &n->precision, &n->gradient,  &n->diagonal,
		&n->step,    &n->residual,  &n->direction, &n->product
	};
	size_t count = ps_design_weights(x), rows = x->rows;
	double *memory = calloc(VECTORS * count + x->width, sizeof *memory);

	*n = (struct ps_newton){ .x = x, .weights = memory };
	n->importance = calloc(rows + (rows + 1) * x->width, sizeof *n->importance);
	if (!memory || !n->importance)
		return -1;
	for (size_t i = 0; i < VECTORS; i++)
		*vectors[i] = memory + i * count;
	n->sums = memory + VECTORS * count;
	n->slopes = n->importance + rows;
	n->scores = n->slopes + rows * x->width;
	return 0;
}

void
ps_newton_free(struct ps_newton *n)
{
	free(n->weights);
	free(n->importance);
}

/* These are inlined with a width of 1, and with any other. */
PS_KERNEL_INLINE void
gather(const struct ps_design_matrix *x, size_t row, size_t width, const double *restrict vector,
       double *restrict sums)
{
	for (size_t k = 0; k < width; k++)
		sums[k] = 0;
	for (size_t at = x->starts[row], end = x->starts[row + 1]; at < end; at++)
		for (size_t k = 0; k < width; k++)
			sums[k] += x->values[at] * vector[x->indices[at] * width + k];
}

PS_KERNEL_INLINE void
scatter(const struct ps_design_matrix *x, size_t row, size_t width, const double *restrict sums,
        bool squared, double *restrict vector)
{
	for (size_t at = x->starts[row], end = x->starts[row + 1]; at < end; at++) {
		double value = squared ? (double)x->values[at] * x->values[at] : x->values[at];

		for (size_t k = 0; k < width; k++)
			vector[x->indices[at] * width + k] += value * sums[k];
	}
}

/* A slope is a prediction less its target, which gives the second derivative too. */
PS_KERNEL_INLINE double
curvature(const struct ps_design_matrix *x, size_t row, float slope)
{
	if (x->loss->has_log_link)
		return (double)slope + x->targets[row];
	return x->loss->target == PS_TARGET_NUMBER ? 1 : fabsf(slope) * (1 - fabsf(slope));
}

/* Multiply a row's sums by the Hessian of its softmax loss. */
PS_KERNEL_INLINE void
curve_softmax(const float *slopes, size_t width, size_t target, double importance, double *sums)
{
	double mean = sums[target], own = sums[target];

	for (size_t k = 0; k < width; k++)
		mean += slopes[k] * sums[k];
	for (size_t k = 0; k < width; k++)
		sums[k] = importance * slopes[k] * (sums[k] - mean);
	sums[target] += importance * (own - mean);
}

PS_KERNEL(multiply_wide, (const struct ps_newton *n), (n))
{
	const struct ps_design_matrix x = *n->x;

	for (size_t row = 0; row < x.rows; row++) {
		if (n->importance[row] == 0)
			continue;
		gather(&x, row, x.width, n->direction, n->sums);
		curve_softmax(n->slopes + row * x.width, x.width, (size_t)x.targets[row],
		              n->importance[row], n->sums);
		scatter(&x, row, x.width, n->sums, false, n->product);
	}
}

/* Rows are too short for the vector unit, but two sums at once keep the adder busy. */
static void
multiply_narrow(const struct ps_newton *n, const double *restrict direction,
                double *restrict product)
{
	const struct ps_design_matrix x = *n->x;

	for (size_t row = 0; row < x.rows; row++) {
		size_t at = x.starts[row], end = x.starts[row + 1];
		double sum = 0, other = 0;

		if (n->importance[row] == 0)
			continue;
		for (; at + 1 < end; at += 2) {
			sum += x.values[at] * direction[x.indices[at]];
			other += x.values[at + 1] * direction[x.indices[at + 1]];
		}
		if (at < end)
			sum += x.values[at] * direction[x.indices[at]];
		sum = (sum + other) * (n->importance[row] * curvature(&x, row, n->slopes[row]));
#pragma GCC unroll 2
		for (at = x.starts[row]; at < end; at++)
			product[x.indices[at]] += x.values[at] * sum;
	}
}

/* The product of the Hessian and the direction. */
static void
multiply(const struct ps_newton *n)
{
	for (size_t i = 0, count = ps_design_weights(n->x); i < count; i++)
		n->product[i] = n->precision[i] * n->direction[i];
	if (n->x->width == 1)
		multiply_narrow(n, n->direction, n->product);
	else
		multiply_wide(n);
}

PS_KERNEL_INLINE void
derive_rows(const struct ps_newton *n, size_t width, double *sums)
{
	for (size_t row = 0; row < n->x->rows; row++) {
		const float *slopes = n->slopes + row * width;

		if (n->importance[row] == 0)
			continue;
		for (size_t k = 0; k < width; k++)
			sums[k] = (double)n->importance[row] * slopes[k];
		scatter(n->x, row, width, sums, false, n->gradient);
		for (size_t k = 0; k < width; k++)
			sums[k] = n->importance[row] * curvature(n->x, row, slopes[k]);
		scatter(n->x, row, width, sums, true, n->diagonal);
	}
}

/* The gradient, and the Hessian's diagonal, from the slopes. */
PS_KERNEL(derive, (const struct ps_newton *n), (n))
{
	double sum;

	for (size_t i = 0, count = ps_design_weights(n->x); i < count; i++) {
		n->gradient[i] = n->precision[i] * (n->weights[i] - n->centre[i]);
		n->diagonal[i] = n->precision[i];
	}
	if (n->x->width == 1)
		derive_rows(n, 1, &sum);
	else
		derive_rows(n, n->x->width, n->sums);
}

PS_KERNEL(score_row, (const struct ps_newton *n, size_t row), (n, row))
{
	size_t width = n->x->width;
	double sum, *sums = width == 1 ? &sum : n->sums;

	if (width == 1)
		gather(n->x, row, 1, n->weights, &sum);
	else
		gather(n->x, row, width, n->weights, n->sums);
	for (size_t k = 0; k < width; k++)
		n->scores[k] = (float)sums[k];
}

double
ps_newton_loss(struct ps_newton *n, const float *importance)
{
	const struct ps_design_matrix *x = n->x;
	double loss = 0;

	for (size_t row = 0; row < x->rows; row++) {
		if (importance[row] == 0)
			continue;
		score_row(n, row);
		loss += importance[row] * x->loss->derive(n->scores, x->width, x->targets[row],
		                                          n->slopes + row * x->width);
	}
	return loss;
}

void
ps_newton_add_squares(const struct ps_newton *n, const float *importance, double *squares)
{
	size_t width = n->x->width;

	for (size_t row = 0; row < n->x->rows; row++) {
		for (size_t k = 0; k < width; k++)
			n->sums[k] = importance[row] * pow(n->slopes[row * width + k], 2);
		scatter(n->x, row, width, n->sums, true, squares);
	}
}

static double
objective(struct ps_newton *n)
{
	double penalty = 0;

	for (size_t i = 0, count = ps_design_weights(n->x); i < count; i++)
		penalty += n->precision[i] * pow(n->weights[i] - n->centre[i], 2);
	n->sweeps++;
	return ps_newton_loss(n, n->importance) + penalty / 2;
}

static double
dot(const double *a, const double *b, size_t count)
{
	double sum = 0;

	for (size_t i = 0; i < count; i++)
		sum += a[i] * b[i];
	return sum;
}

/* Move along the direction, and return the residual's square under the preconditioner. */
static double
advance(const struct ps_newton *n, double length, size_t count)
{
	double square = 0;

	for (size_t i = 0; i < count; i++) {
		n->step[i] += length * n->direction[i];
		n->residual[i] -= length * n->product[i];
		n->product[i] = n->residual[i] / n->diagonal[i];
		square += n->residual[i] * n->product[i];
	}
	return square;
}

/* Stop when the quadratic model has ceased to fall (Nash, 1990): beside the gain that is worth
 * having, or, once the residual is small, beside its fall so far. */
static void
find_step(struct ps_newton *n, double least_gain, uint64_t last_sweep)
{
	size_t count = ps_design_weights(n->x);
	double forcing = n->x->loss->target == PS_TARGET_NUMBER ? QUANTITY_FORCING : FORCING;
	double square, first, fall = 0, beta = 0;

	for (size_t i = 0; i < count; i++) {
		n->step[i] = n->direction[i] = n->product[i] = 0;
		n->residual[i] = -n->gradient[i];
	}
	first = square = advance(n, 0, count);
	for (int inner = 1; square > 0 && inner <= MAX_INNER; inner++) {
		double length, gain, last = square;

		for (size_t i = 0; i < count; i++)
			n->direction[i] = n->product[i] + beta * n->direction[i];
		multiply(n);
		length = square / dot(n->direction, n->product, count);
		if (!(length > 0 && isfinite(length)))
			return;
		fall += gain = length * square / 2;
		square = advance(n, length, count);
		beta = square / last;
		if (++n->sweeps >= last_sweep ||
		    (inner >= MIN_INNER && inner * gain <= forcing * least_gain) ||
		    (square <= forcing * forcing * first && inner * gain <= forcing * fall))
			return;
	}
}

static void
move(struct ps_newton *n, double length)
{
	for (size_t i = 0, count = ps_design_weights(n->x); i < count; i++)
		n->weights[i] += length * n->step[i];
}

/* Return the objective that is reached. */
static double
search_line(struct ps_newton *n, double start)
{
	double slope = dot(n->gradient, n->step, ps_design_weights(n->x)), length = 1;

	move(n, 1);
	for (int i = 0; i < MAX_HALVINGS; i++) {
		double reached = objective(n);

		if (reached <= start + SUFFICIENT_DECREASE * length * slope)
			return reached;
		length /= 2;
		move(n, -length);
	}
	move(n, -length);
	return start;
}

double
ps_newton_solve(struct ps_newton *n, double tolerance, uint64_t max_sweeps)
{
	uint64_t last_sweep = n->sweeps + max_sweeps;
	double value = objective(n), gain = INFINITY;

	while (isfinite(value) && gain > tolerance * value && n->sweeps < last_sweep) {
		double before = value;

		derive(n);
		n->sweeps++;
		find_step(n, tolerance * value, last_sweep);
		value = search_line(n, before);
		gain = before - value;
	}
	return value;
}
