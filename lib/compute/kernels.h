/*
 * The arithmetic of each operation, for the element at row r and column c.  The CPU loops over the
 * elements and a GPU gives each a thread, so this is C that nvcc can compile too.
 */
#ifndef PS_COMPUTE_KERNELS_H
#define PS_COMPUTE_KERNELS_H

#include <math.h>
#include <stddef.h>

#include "compute/device.h"
#include "compute/log-link.h"

#define PS_OP(name)                                                                                \
	PS_KERNEL_INLINE void ps_op_##name(const struct ps_op_args *a, size_t r, size_t c)
#define PS_INDEX (r * a->columns + c)

PS_OP(fill)
{
	a->out[PS_INDEX] = a->scale;
}

PS_OP(copy)
{
	a->out[PS_INDEX] = a->in[PS_INDEX];
}

/* Column c is column order[c] of the cells, times in[c]. */
PS_OP(load_bytes)
{
	a->out[PS_INDEX] =
	    (float)((const uint8_t *)a->cells)[r * a->columns + a->order[c]] * a->in[c];
}

PS_OP(load_floats)
{
	a->out[PS_INDEX] = ((const float *)a->cells)[r * a->columns + a->order[c]] * a->in[c];
}

/* These three add the biases, which are `in`.  NaN stays NaN. */
PS_OP(add_bias)
{
	a->out[PS_INDEX] += a->in[c];
}

PS_OP(relu)
{
	float sum = a->out[PS_INDEX] + a->in[c];

	a->out[PS_INDEX] = sum < 0 ? 0 : sum;
}

PS_OP(tanh)
{
	a->out[PS_INDEX] = 1 - 2 / (ps_exp(2 * (a->out[PS_INDEX] + a->in[c])) + 1);
}

/* These two backpropagate through units whose outputs were `in` times scale. */
PS_OP(relu_backward)
{
	float delta = a->out[PS_INDEX];

	a->out[PS_INDEX] = a->in[PS_INDEX] > 0 ? delta : 0;
}

PS_OP(tanh_backward)
{
	float output = a->in[PS_INDEX] * a->scale;

	a->out[PS_INDEX] *= 1 - output * output;
}

/* Zero a share threshold / 2^32 of the elements, drawn by the seed, and scale the others. */
PS_OP(dropout)
{
	uint32_t bits = (uint32_t)PS_INDEX * 0x9e3779b9U + a->seed;
	float kept = a->out[PS_INDEX] * a->scale;

	bits = (bits ^ bits >> 16) * 0x85ebca6bU;
	bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
	a->out[PS_INDEX] = (bits ^ bits >> 16) < a->threshold ? 0 : kept;
}

/* A loss has one row, with a column for each example.  Given the targets in `in`, it sets the
 * losses, and replaces each example's `width` scores with their gradients times its weight. */
PS_OP(logistic)
{
	float sign = 2 * a->in[PS_INDEX] - 1, margin = sign * a->out[PS_INDEX];
	float small = ps_exp(-fabsf(margin));

	a->losses[PS_INDEX] = log1pf(small) + (fabsf(margin) - margin) / 2;
	a->out[PS_INDEX] =
	    -sign * (margin > 0 ? small : 1) / (1 + small) * a->loss_weights[PS_INDEX];
}

PS_OP(squared)
{
	float error = a->out[PS_INDEX] - a->in[PS_INDEX];

	a->losses[PS_INDEX] = error * error / 2;
	a->out[PS_INDEX] = error * a->loss_weights[PS_INDEX];
}

/* The logarithm of the mean is the centre, plus the scale times the score.  As under squared loss,
 * both results are those of the loss over the square of the scale. */
PS_OP(poisson)
{
	float target = a->in[PS_INDEX];
	float mean = ps_log_link_mean(a->centre + a->scale * a->out[PS_INDEX]);
	float ratio = target / mean;
	float loss = mean - target + (ratio > 0 ? target * logf(ratio) : 0);

	a->losses[PS_INDEX] = loss / (a->scale * a->scale);
	a->out[PS_INDEX] =
	    ps_limit_excess(mean - target, target, 1) / a->scale * a->loss_weights[PS_INDEX];
}

PS_OP(hinge)
{
	float sign = 2 * a->in[PS_INDEX] - 1, margin = sign * a->out[PS_INDEX];

	a->losses[PS_INDEX] = margin >= 1 ? 0 : 1 - margin;
	a->out[PS_INDEX] = margin < 1 ? -sign * a->loss_weights[PS_INDEX] : 0;
}

PS_OP(softmax)
{
	float *scores = a->out + PS_INDEX * a->width;
	uint32_t label = (uint32_t)a->in[PS_INDEX];
	float max_score = scores[0], label_score = scores[label], total = 0;

	for (uint32_t k = 1; k < a->width; k++)
		max_score = scores[k] > max_score ? scores[k] : max_score;
	for (uint32_t k = 0; k < a->width; k++) {
		scores[k] = ps_exp(scores[k] - max_score);
		total += scores[k];
	}
	for (uint32_t k = 0; k < a->width; k++)
		scores[k] =
		    (scores[k] / total - (k == label ? 1.0F : 0.0F)) * a->loss_weights[PS_INDEX];
	a->losses[PS_INDEX] = logf(total) + (max_score - label_score);
}

/* The solvers move the weights in `out` by the gradients in `in`, as the shards' rules do. */
PS_KERNEL_INLINE float
ps_op_step(const struct ps_op_args *a, float weight, float direction, float divisor)
{
	float moved = weight - a->rate / (divisor + a->rate * a->l2) * (direction + a->l2 * weight);

	return divisor == 1e-8F ? weight : moved + divisor * 0;
}

PS_OP(momentum)
{
	float velocity = 0.9F * a->mean[PS_INDEX] + a->in[PS_INDEX];

	a->mean[PS_INDEX] = velocity;
	a->out[PS_INDEX] = ps_op_step(a, a->out[PS_INDEX], velocity, 1);
}

PS_OP(adagrad)
{
	float gradient = a->in[PS_INDEX], square = a->square[PS_INDEX] + gradient * gradient;

	a->square[PS_INDEX] = square;
	a->out[PS_INDEX] = ps_op_step(a, a->out[PS_INDEX], gradient, sqrtf(square) + 1e-8F);
}

PS_OP(adam)
{
	float gradient = a->in[PS_INDEX];
	float mean = a->mean[PS_INDEX] + 0.1F * (gradient - a->mean[PS_INDEX]);
	float square = a->square[PS_INDEX] + 0.001F * (gradient * gradient - a->square[PS_INDEX]);

	a->mean[PS_INDEX] = mean;
	a->square[PS_INDEX] = square;
	a->out[PS_INDEX] = ps_op_step(a, a->out[PS_INDEX], mean * a->mean_factor,
	                              sqrtf(square) * a->root_factor + 1e-8F);
}

/* out += sparse * in. */
PS_OP(gather)
{
	const struct ps_sparse_matrix *x = &a->sparse;
	float sum = a->out[PS_INDEX];

	for (uint32_t i = x->starts[r]; i < x->starts[r + 1]; i++)
		sum +=
		    (x->values ? x->values[i] : 1) * a->in[ps_entry_column(x, i) * a->columns + c];
	a->out[PS_INDEX] = sum;
}

/* out += transpose(sparse) * in.  Here `rows` is any power of two, and r owns the rows of out that
 * it equals modulo that.  No two threads then add to one place, so the sums have a fixed order. */
PS_OP(scatter)
{
	const struct ps_sparse_matrix *x = &a->sparse;

	for (size_t row = 0; row < x->rows; row++)
		for (uint32_t i = x->starts[row]; i < x->starts[row + 1]; i++)
			if ((ps_entry_column(x, i) & (a->rows - 1)) == r)
				a->out[ps_entry_column(x, i) * a->columns + c] +=
				    (x->values ? x->values[i] : 1) * a->in[row * a->columns + c];
}

PS_OP(multiply)
{
	a->out[PS_INDEX] *= a->in[PS_INDEX];
}

/* Add a factorization machine's terms to score c.  A feature's row of `in` has `width` weights for
 * each score: a linear one, and then factors, whose products are times scale. */
PS_OP(fm)
{
	const struct ps_sparse_matrix *x = &a->sparse;
	float linear = 0, pairs = 0;

	for (uint32_t k = 0; k < a->width; k++) {
		float before = 0;

		for (uint32_t i = x->starts[r]; i < x->starts[r + 1]; i++) {
			float term = (x->values ? x->values[i] : 1) *
			             a->in[(ps_entry_column(x, i) * a->columns + c) * a->width + k];

			pairs += k ? before * term : 0;
			before += term;
		}
		linear += k ? 0 : before;
	}
	a->out[PS_INDEX] += linear + a->scale * pairs;
}

/* `in` has the sums of those rows in each of `slots`, and `loss_weights` the scores' deltas.  Add
 * to the deltas of those sums; and set `mean` to what a weight adds to its own gradient, with decay
 * l2. */
PS_OP(fm_backward)
{
	size_t first = r * a->slots * a->columns + c;
	float delta = a->loss_weights[PS_INDEX / a->width], sum = 0;
	bool is_linear = c % a->width == 0;

	for (size_t slot = 0; slot < a->slots; slot++)
		sum += a->in[first + slot * a->columns];
	for (size_t slot = 0; slot < a->slots; slot++)
		a->out[first + slot * a->columns] += is_linear ? delta : a->scale * delta * sum;
	a->mean[PS_INDEX] = is_linear ? 0 : a->scale * (a->l2 * fabsf(delta) - delta);
}

#endif
