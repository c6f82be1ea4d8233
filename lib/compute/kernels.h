/*
 * The arithmetic of each operation, for the cell at row r and column c.  The CPU loops over the
 * cells and a GPU gives each a thread, so this is C that nvcc can compile too.
 */
#ifndef PS_COMPUTE_KERNELS_H
#define PS_COMPUTE_KERNELS_H

#include <math.h>
#include <stddef.h>

#include "compute/exp.h"
#include "compute/operation.h"

#define PS_CELL(name)                                                                              \
	PS_KERNEL_INLINE void ps_cell_##name(const struct ps_op_args *t, size_t r, size_t c)
#define PS_AT (r * t->columns + c)

PS_CELL(fill)
{
	t->out[PS_AT] = t->scale;
}

PS_CELL(copy)
{
	t->out[PS_AT] = t->in[PS_AT];
}

/* Column c is column order[c] of the cells, times in[c]. */
PS_CELL(take_bytes)
{
	t->out[PS_AT] = (float)((const uint8_t *)t->cells)[r * t->columns + t->order[c]] * t->in[c];
}

PS_CELL(take_floats)
{
	t->out[PS_AT] = ((const float *)t->cells)[r * t->columns + t->order[c]] * t->in[c];
}

/* These three add the biases, which are `in`.  NaN stays NaN. */
PS_CELL(offset)
{
	t->out[PS_AT] += t->in[c];
}

PS_CELL(relu)
{
	float sum = t->out[PS_AT] + t->in[c];

	t->out[PS_AT] = sum < 0 ? 0 : sum;
}

PS_CELL(tanh)
{
	t->out[PS_AT] = 1 - 2 / (ps_exp(2 * (t->out[PS_AT] + t->in[c])) + 1);
}

/* These two take slopes back through units whose outputs were `in` times scale. */
PS_CELL(relu_slope)
{
	float slope = t->out[PS_AT];

	t->out[PS_AT] = t->in[PS_AT] > 0 ? slope : 0;
}

PS_CELL(tanh_slope)
{
	float output = t->in[PS_AT] * t->scale;

	t->out[PS_AT] *= 1 - output * output;
}

/* Zero a share threshold / 2^32 of the cells, drawn by the seed, and scale the others. */
PS_CELL(drop)
{
	uint32_t bits = (uint32_t)PS_AT * 0x9e3779b9U + t->seed;
	float kept = t->out[PS_AT] * t->scale;

	bits = (bits ^ bits >> 16) * 0x85ebca6bU;
	bits = (bits ^ bits >> 13) * 0xc2b2ae35U;
	t->out[PS_AT] = (bits ^ bits >> 16) < t->threshold ? 0 : kept;
}

/* A loss has one row, with a column for each example.  Given the targets in `in`, it sets the
 * losses, and replaces each example's `width` scores with their slopes times its share. */
PS_CELL(logistic)
{
	float sign = 2 * t->in[PS_AT] - 1, margin = sign * t->out[PS_AT];
	float small = ps_exp(-fabsf(margin));

	t->losses[PS_AT] = log1pf(small) + (fabsf(margin) - margin) / 2;
	t->out[PS_AT] = -sign * (margin > 0 ? small : 1) / (1 + small) * t->shares[PS_AT];
}

PS_CELL(squared)
{
	float error = t->out[PS_AT] - t->in[PS_AT];

	t->losses[PS_AT] = error * error / 2;
	t->out[PS_AT] = error * t->shares[PS_AT];
}

PS_CELL(hinge)
{
	float sign = 2 * t->in[PS_AT] - 1, margin = sign * t->out[PS_AT];

	t->losses[PS_AT] = margin >= 1 ? 0 : 1 - margin;
	t->out[PS_AT] = margin < 1 ? -sign * t->shares[PS_AT] : 0;
}

PS_CELL(softmax)
{
	float *scores = t->out + PS_AT * t->width;
	uint32_t truth = (uint32_t)t->in[PS_AT];
	float top = scores[0], own = scores[truth], total = 0;

	for (uint32_t k = 1; k < t->width; k++)
		top = scores[k] > top ? scores[k] : top;
	for (uint32_t k = 0; k < t->width; k++) {
		scores[k] = ps_exp(scores[k] - top);
		total += scores[k];
	}
	for (uint32_t k = 0; k < t->width; k++)
		scores[k] = (scores[k] / total - (k == truth ? 1.0F : 0.0F)) * t->shares[PS_AT];
	t->losses[PS_AT] = logf(total) + (top - own);
}

/* The solvers move the weights in `out` by the gradients in `in`, as the shards' rules do. */
PS_KERNEL_INLINE float
ps_cell_descend(const struct ps_op_args *t, float weight, float direction, float divisor)
{
	float moved = weight - t->rate / (divisor + t->rate * t->l2) * (direction + t->l2 * weight);

	return divisor == 1e-8F ? weight : moved + divisor * 0;
}

PS_CELL(momentum)
{
	float velocity = 0.9F * t->mean[PS_AT] + t->in[PS_AT];

	t->mean[PS_AT] = velocity;
	t->out[PS_AT] = ps_cell_descend(t, t->out[PS_AT], velocity, 1);
}

PS_CELL(adagrad)
{
	float gradient = t->in[PS_AT], square = t->square[PS_AT] + gradient * gradient;

	t->square[PS_AT] = square;
	t->out[PS_AT] = ps_cell_descend(t, t->out[PS_AT], gradient, sqrtf(square) + 1e-8F);
}

PS_CELL(adam)
{
	float gradient = t->in[PS_AT];
	float mean = t->mean[PS_AT] + 0.1F * (gradient - t->mean[PS_AT]);
	float square = t->square[PS_AT] + 0.001F * (gradient * gradient - t->square[PS_AT]);

	t->mean[PS_AT] = mean;
	t->square[PS_AT] = square;
	t->out[PS_AT] = ps_cell_descend(t, t->out[PS_AT], mean * t->mean_factor,
	                                sqrtf(square) * t->root_factor + 1e-8F);
}

PS_KERNEL_INLINE size_t
ps_entry_column(const struct ps_sparse_matrix *x, uint32_t entry)
{
	return x->long_columns ? ((const uint32_t *)x->columns)[entry]
	                       : ((const uint16_t *)x->columns)[entry];
}

/* out += sparse * in. */
PS_CELL(gather)
{
	const struct ps_sparse_matrix *x = &t->sparse;
	float sum = t->out[PS_AT];

	for (uint32_t i = x->starts[r]; i < x->starts[r + 1]; i++)
		sum +=
		    (x->values ? x->values[i] : 1) * t->in[ps_entry_column(x, i) * t->columns + c];
	t->out[PS_AT] = sum;
}

/* out += transpose(sparse) * in.  Here `rows` is any power of two, and r owns the rows of out that
 * it equals modulo that.  No two cells then add to one place, so the sums have a fixed order. */
PS_CELL(scatter)
{
	const struct ps_sparse_matrix *x = &t->sparse;

	for (size_t row = 0; row < x->rows; row++)
		for (uint32_t i = x->starts[row]; i < x->starts[row + 1]; i++)
			if ((ps_entry_column(x, i) & (t->rows - 1)) == r)
				t->out[ps_entry_column(x, i) * t->columns + c] +=
				    (x->values ? x->values[i] : 1) * t->in[row * t->columns + c];
}

PS_CELL(times)
{
	t->out[PS_AT] *= t->in[PS_AT];
}

/* Add a factorization machine's terms to score c.  A feature's row of `in` has `width` weights for
 * each score: a linear one, and then factors, whose products are times scale. */
PS_CELL(pairs)
{
	const struct ps_sparse_matrix *x = &t->sparse;
	float linear = 0, pairs = 0;

	for (uint32_t k = 0; k < t->width; k++) {
		float before = 0;

		for (uint32_t i = x->starts[r]; i < x->starts[r + 1]; i++) {
			float own = (x->values ? x->values[i] : 1) *
			            t->in[(ps_entry_column(x, i) * t->columns + c) * t->width + k];

			pairs += k ? before * own : 0;
			before += own;
		}
		linear += k ? 0 : before;
	}
	t->out[PS_AT] += linear + t->scale * pairs;
}

/* `in` has the sums of those rows in each of `slots`, and `shares` the scores' slopes.  Add to the
 * slopes of those sums; and set `mean` to what a weight adds to its own gradient, with decay l2. */
PS_CELL(pair_slopes)
{
	size_t first = r * t->slots * t->columns + c;
	float slope = t->shares[PS_AT / t->width], sum = 0;
	bool is_linear = c % t->width == 0;

	for (size_t slot = 0; slot < t->slots; slot++)
		sum += t->in[first + slot * t->columns];
	for (size_t slot = 0; slot < t->slots; slot++)
		t->out[first + slot * t->columns] += is_linear ? slope : t->scale * slope * sum;
	t->mean[PS_AT] = is_linear ? 0 : t->scale * (t->l2 * fabsf(slope) - slope);
}

#endif
