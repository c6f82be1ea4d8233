/* Factorization machines (Rendle, 2010): a linear model, plus a product for each pair. */
#include <math.h>

#include "learn/model/fm/factors.h"
#include "learn/step/minibatch.h"
#include "learn/tune/tune.h"

#define INLINE static inline __attribute__((always_inline))

/* Up to four factors at once, each with a sum of its own, so every CPU gives the same bits. */
typedef float quad __attribute__((vector_size(4 * sizeof(float))));

/* One row's entries, with one score's part of their rows in table w. */
struct entries {
	struct ps_sparse_matrix x; /* a copy, which no store can change */
	size_t first, end, stride;
	bool is_plain; /* short columns and no values: a constant where the loops are inlined */
};

/* Table w follows the bias table, if there is one, so its index is has_bias. */
static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	shapes[0] = ps_factors_bias_table(config);
	shapes[config->has_bias] = ps_factors_table(config);
	return config->has_bias + 1;
}

INLINE size_t
offset_of(struct entries e, size_t at)
{
	if (!e.is_plain && e.x.long_columns)
		return ((const uint32_t *)e.x.columns)[at] * e.stride;
	return ((const uint16_t *)e.x.columns)[at] * e.stride;
}

INLINE float
value_of(struct entries e, size_t at)
{
	return !e.is_plain && e.x.values ? e.x.values[at] : 1;
}

INLINE quad
load(const float *from, size_t count)
{
	quad q = { from[0], count > 1 ? from[1] : 0 };

	if (count == 4)
		memcpy(&q, from, sizeof q);
	return q;
}

/* Each entry meets the sum of those before it, which loses nothing to cancellation.  The first
 * factors are taken in one loop with the linear weight, which lies just before them. */
INLINE quad
sum_pairs(struct entries e, const float *factors, size_t count, float *linear)
{
	quad before = { 0 }, pairs = { 0 };

	for (size_t at = e.first; at < e.end; at++) {
		const float *row = factors + offset_of(e, at);
		quad own = load(row, count) * value_of(e, at);

		if (linear)
			*linear += row[-1] * value_of(e, at);
		pairs += before * own;
		before += own;
	}
	return pairs;
}

INLINE float
sum_terms(struct entries e, const float *weights, const struct ps_factors *f)
{
	size_t k = f->count < 4 ? 1 : 4;
	float linear = 0;
	quad pairs =
	    k == 4 ? sum_pairs(e, weights + 1, 4, &linear) : sum_pairs(e, weights + 1, 1, &linear);

	for (; k + 4 <= f->count; k += 4)
		pairs += sum_pairs(e, weights + 1 + k, 4, NULL);
	if ((f->count - k) & 2)
		pairs += sum_pairs(e, weights + 1 + k, 2, NULL);
	if ((f->count - k) & 1)
		pairs += sum_pairs(e, weights + f->count, 1, NULL);
	return linear + f->pair_scale * ((pairs[0] + pairs[1]) + (pairs[2] + pairs[3]));
}

/* A row's slope; and its multiples that go with the sum of all factors, and with one's own. */
struct slopes {
	float linear, on_sum, on_own;
};

/* The sum of all the factors includes an entry's own, which `on_own` takes out again. */
INLINE void
derive_pairs(struct entries e, const float *factors, size_t count, struct slopes s,
             bool with_linear, float *gradients)
{
	quad sum = { 0 };

	for (size_t at = e.first; at < e.end; at++) {
		sum += load(factors + offset_of(e, at), count) * value_of(e, at);
		__builtin_prefetch(gradients + offset_of(e, at));
	}
	sum *= s.on_sum;
	for (size_t at = e.first; at < e.end; at++) {
		size_t offset = offset_of(e, at);
		float x = value_of(e, at), *row = gradients + offset;
		quad total = load(row, count) +
		             (sum * x + load(factors + offset, count) * (s.on_own * (x * x)));

		memcpy(row, &total, count * sizeof(float));
		if (with_linear)
			row[-1] += s.linear * x;
	}
}

INLINE void
derive_terms(struct entries e, const float *weights, const struct ps_factors *f, float slope,
             float *gradients)
{
	struct slopes s = { slope, f->pair_scale * slope,
		            f->pair_scale * (f->decay * fabsf(slope) - slope) };
	size_t k = f->count < 4 ? 1 : 4;

	if (k == 4)
		derive_pairs(e, weights + 1, 4, s, true, gradients + 1);
	else
		derive_pairs(e, weights + 1, 1, s, true, gradients + 1);
	for (; k + 4 <= f->count; k += 4)
		derive_pairs(e, weights + 1 + k, 4, s, false, gradients + 1 + k);
	if ((f->count - k) & 2)
		derive_pairs(e, weights + 1 + k, 2, s, false, gradients + 1 + k);
	if ((f->count - k) & 1)
		derive_pairs(e, weights + f->count, 1, s, false, gradients + f->count);
}

INLINE struct entries
entries_of(const struct ps_model_config *config, const struct ps_sparse_matrix *x, uint32_t row,
           bool is_plain)
{
	size_t stride = (size_t)ps_config_outputs(config) * (1 + ps_factors_of(config)->count);

	return (struct entries){ *x, x->starts[row], x->starts[row + 1], stride, is_plain };
}

float
ps_fm_sum(const struct ps_operands *o, uint32_t row, const float *weights)
{
	if (o->x.values || o->x.long_columns)
		return sum_terms(entries_of(o->config, &o->x, row, false), weights,
		                 ps_factors_of(o->config));
	return sum_terms(entries_of(o->config, &o->x, row, true), weights,
	                 ps_factors_of(o->config));
}

static void
forward(const struct ps_operands *o)
{
	const struct ps_factors *f = ps_factors_of(o->config);
	size_t width = ps_config_outputs(o->config);

	ps_factors_zero_untrained(o, o->weights[o->config->has_bias]);
	for (uint32_t r = 0; r < o->x.rows; r++)
		for (size_t k = 0; k < width; k++) {
			const float *weights = o->weights[o->config->has_bias] + k * (1 + f->count);
			float bias = o->config->has_bias ? o->weights[0][k] : 0;

			o->scores[r * width + k] =
			    ps_factors_score(f, bias + ps_fm_sum(o, r, weights));
		}
}

static void
backward(const struct ps_operands *o)
{
	const struct ps_factors *f = ps_factors_of(o->config);
	const struct ps_sparse_matrix x = o->x;
	size_t width = ps_config_outputs(o->config), w = o->config->has_bias;

	ps_factors_derive_bias(o);
	for (uint32_t r = 0; r < x.rows; r++)
		for (size_t k = 0; k < width; k++) {
			size_t at = k * (1 + f->count);
			float slope = ps_factors_slope(f, o->slopes[r * width + k]);

			if (x.values || x.long_columns)
				derive_terms(entries_of(o->config, &x, r, false),
				             o->weights[w] + at, f, slope, o->gradients[w] + at);
			else
				derive_terms(entries_of(o->config, &x, r, true), o->weights[w] + at,
				             f, slope, o->gradients[w] + at);
		}
}

/* A step moves every pair of a row, so many features want smaller pair terms. */
int
ps_fm_create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	double features = round(t->profile.features / t->profile.rows); /* alike for any sample */
	float pair_scale = (float)(22 / (1 + fmax(features, 3)));

	ps_factors_create(
	    t, config,
	    (struct ps_factors){ 8, .pair_scale = pair_scale, .decay = 0.03F, .init = 0.04F });
	return ps_trainer_choose_scales(t, config, err);
}

const struct ps_model_type ps_fm_model = {
	.name = "fm",
	.traits =
	    PS_HAS_LOSS | PS_TAKES_SOFTMAX | PS_TAKES_L1 | PS_TAKES_NO_BIAS | PS_SCALES_VALUES,
	.options = { &ps_factors_options },
	.check_options = ps_factors_check_options,
	.fields = { &ps_factors_field },
	.is_valid = ps_factors_have_no_fields,
	.tables = tables,
	.forward = forward,
	.backward = backward,
	.create = ps_fm_create,
	.configure = ps_factors_configure,
	.algorithm = &ps_minibatch_algorithm,
};
