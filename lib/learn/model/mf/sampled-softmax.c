/* A batch is cut into groups, in which every row's item is a negative for the other rows.  So no
 * more weights travel than for ratings, and a group's work is three matrix products. */
#include "learn/model/mf/sampled-softmax.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/util.h"
#include "compute/exp.h"
#include "compute/matmul.h"
#include "compute/norm.h"
#include "learn/model/mf/mf.h"

enum {
	SUMS = PS_MATMUL_PADDING,
	LOOK_AHEAD = 8,
	STRIPE = 22 * PS_MATMUL_ROWS /* rows of a group whose scores stay in the cache */
};

struct pair {
	uint32_t keys[PS_MF_FIELDS]; /* in the block */
	float confidence;
	double loss;
};

struct batch {
	struct ps_workspace *work;
	size_t factors, width; /* the second is padded */
	float inverse_temperature;
	size_t count, groups;
	struct pair *pairs;
	float *gradients[PS_MF_FIELDS]; /* a row for each pair */
	atomic_bool lacks_memory;
};

/* Its matrices are padded with zeros. */
struct group {
	struct pair *pairs;
	size_t count, columns, stride;
	float *units[PS_MF_FIELDS], *gradients[PS_MF_FIELDS];
	float *transposed;     /* the items' units */
	float *sample_weights; /* of each item, in the softmax */
	float *scores;         /* of one stripe, and then their slopes */
	float *partial;        /* that stripe's share of the items' gradients */
};

static size_t
padded(size_t count)
{
	return (count + SUMS - 1) / SUMS * SUMS;
}

PS_KERNEL_INLINE float
total_of(const float sums[SUMS])
{
	float total = 0;

	for (size_t i = 0; i < SUMS; i++)
		total += sums[i];
	return total;
}

/* A pair's factors, among the weights or the gradients.  Those of a later pair are prefetched. */
static inline float *
factors_of(const struct batch *b, float *table, const struct pair *pair, size_t field)
{
	const struct pair *later = pair + PS_MIN(b->pairs + b->count - 1 - pair, LOOK_AHEAD);

	ps_prefetch_array(table + later->keys[field] * (1 + b->factors),
	                  (1 + b->factors) * sizeof *table);
	return table + pair->keys[field] * (1 + b->factors) + 1;
}

PS_KERNEL(gather_units, (const struct batch *b, const struct group *g), (b, g))
{
	float *rows = b->work->operands.weights[PS_RANKING_W];

	for (size_t field = 0; field < PS_MF_FIELDS; field++)
		for (size_t i = 0; i < g->count; i++)
			ps_normalise(factors_of(b, rows, &g->pairs[i], field), b->factors,
			             g->units[field] + i * b->width);
	for (size_t field = 0; field < PS_MF_FIELDS; field++)
		for (float *x = g->units[field], *end = x + g->count * b->width; x < end; x++)
			*x = ps_round_for_matmul(*x);
	for (size_t first = 0; first < g->columns; first += SUMS)
		for (size_t k = 0; k < b->factors; k++)
			for (size_t i = first; i < first + SUMS; i++)
				g->transposed[k * g->stride + i] =
				    g->units[PS_ITEM_FIELD][i * b->width + k];
}

/* The exponential of an item's bias, over its chance of being sampled.  Only the ratios matter. */
static void
weigh_samples(const struct batch *b, const struct group *g)
{
	const struct ps_operands *o = &b->work->operands;
	float most = 0;

	for (size_t i = 0; i < g->count; i++) {
		uint32_t item = g->pairs[i].keys[PS_ITEM_FIELD];
		float count =
		    o->weights[PS_RANKING_COUNTS][item] + o->gradients[PS_RANKING_COUNTS][item];

		g->sample_weights[i] = ps_popularity(count) * (g->pairs[i].confidence / count);
		most = PS_MAX(most, g->sample_weights[i]);
	}
	for (size_t i = 0; i < g->count; i++)
		g->sample_weights[i] /= most;
}

/* Turn a row's cosines into slopes.  In the sum its own counts as 0 (Yeh et al., 2022): among few
 * negatives it would otherwise stop learning far sooner than among all the items. */
PS_KERNEL(softmax,
          (float *restrict row, const float *restrict weights, size_t columns, size_t own,
           float inverse_temperature, struct pair *restrict pair),
          (row, weights, columns, own, inverse_temperature, pair))
{
	float sums[SUMS] = { 0 }, own_score = row[own] * inverse_temperature;
	float slope = pair->confidence * inverse_temperature, total, share;

	for (size_t i = 0; i < columns; i++)
		row[i] = weights[i] * ps_exp(row[i] * inverse_temperature);
	row[own] = weights[own];
	for (size_t first = 0; first < columns; first += SUMS)
		PS_FOR_TILE(i, SUMS)
			sums[i] += row[first + i];
	total = fmaxf(total_of(sums), FLT_MIN);
	share = slope / total;
	for (size_t i = 0; i < columns; i++)
		row[i] = ps_round_for_matmul(row[i] * share);
	row[own] = ps_round_for_matmul(-slope);
	pair->loss =
	    pair->confidence * (log((double)total / fmaxf(weights[own], FLT_MIN)) - own_score);
}

PS_KERNEL(add, (float *restrict sums, const float *restrict terms, size_t count),
          (sums, terms, count))
{
	for (size_t i = 0; i < count; i++)
		sums[i] += terms[i];
}

static void
derive_stripe(const struct batch *b, const struct group *g, size_t first)
{
	size_t rows = PS_MIN(g->count - first, STRIPE), width = b->width;
	const float *users = g->units[PS_USER_FIELD] + first * width;

	ps_matmul(&(struct ps_matmul){ rows, g->columns, b->factors, users, width, 1, g->transposed,
	                               g->stride, g->scores, g->stride });
	for (size_t i = 0; i < rows; i++)
		softmax(g->scores + i * g->stride, g->sample_weights, g->columns, first + i,
		        b->inverse_temperature, &g->pairs[first + i]);
	ps_matmul(&(struct ps_matmul){ rows, width, g->count, g->scores, g->stride, 1,
	                               g->units[PS_ITEM_FIELD], width,
	                               g->gradients[PS_USER_FIELD] + first * width, width });
	ps_matmul(&(struct ps_matmul){ g->count, width, rows, g->scores, 1, g->stride, users, width,
	                               first ? g->partial : g->gradients[PS_ITEM_FIELD], width });
	if (first)
		add(g->gradients[PS_ITEM_FIELD], g->partial, g->count * width);
}

/* Keep what turns each embedding.  The true gradient is also divided by the embedding's length.
 * Without that, SGD's steps add up to a length that slows the later ones just as AdaGrad would. */
PS_KERNEL(project,
          (float *restrict gradient, const float *restrict unit, size_t rows, size_t width),
          (gradient, unit, rows, width))
{
	for (size_t r = 0; r < rows; r++, gradient += width, unit += width) {
		float along = ps_dot(gradient, unit, width);

		for (size_t k = 0; k < width; k++)
			gradient[k] -= along * unit[k];
	}
}

static void
derive_group(void *batch, size_t index)
{
	struct batch *b = batch;
	size_t first = b->count * index / b->groups;
	size_t count = b->count * (index + 1) / b->groups - first;
	/* Rows that lie a power of two apart would crowd a few sets of the cache. */
	struct group g = { b->pairs + first, count, padded(count), .stride = padded(count) | SUMS };
	size_t matrix = g.columns * b->width, zeroed = 2 * matrix + g.columns;
	size_t floats = zeroed + matrix + (b->factors + PS_MIN(count, STRIPE)) * g.stride;
	void *scratch = aligned_alloc(PS_CACHE_LINE, floats * sizeof(float)), *memory = scratch;

	if (!scratch) {
		b->lacks_memory = true;
		return;
	}
	memset(scratch, 0, zeroed * sizeof(float));
	for (size_t field = 0; field < PS_MF_FIELDS; field++) {
		g.units[field] = ps_carve(&memory, matrix, sizeof(float));
		g.gradients[field] = b->gradients[field] + first * b->width;
	}
	g.sample_weights = ps_carve(&memory, g.columns, sizeof(float));
	g.partial = ps_carve(&memory, matrix, sizeof(float));
	g.transposed = ps_carve(&memory, b->factors * g.stride, sizeof(float));
	g.scores = memory;
	gather_units(b, &g);
	weigh_samples(b, &g);
	for (size_t row = 0; row < count; row += STRIPE)
		derive_stripe(b, &g, row);
	for (size_t field = 0; field < PS_MF_FIELDS; field++)
		project(g.gradients[field], g.units[field], count, b->width);
	free(scratch);
}

/* No key is both a user and an item, so each field's are a task.  The order is that of the rows. */
static void
scatter(void *batch, size_t field)
{
	const struct batch *b = batch;
	float *rows = b->work->operands.gradients[PS_RANKING_W];

	for (size_t i = 0; i < b->count; i++)
		add(factors_of(b, rows, &b->pairs[i], field), b->gradients[field] + i * b->width,
		    b->factors);
}

/* Those of the rows that have a user, an item and some confidence.  Weights such as seconds watched
 * have a long tail, and in full a few rows would drown the rest. */
static void
list_pairs(struct batch *b)
{
	struct ps_workspace *work = b->work;
	float unit = ps_unit_or_one(work->model->config.job.weight_unit);

	work->weight = 0;
	for (uint32_t r = 0; r < work->block->rows; r++) {
		struct pair *pair = &b->pairs[b->count];
		float weight = ps_block_weight(work->block, r) / unit;

		ps_mf_locate(&work->operands, r, pair->keys);
		pair->confidence = work->targets[r] * (weight == 1 ? 1 : cbrtf(weight));
		if (pair->confidence < FLT_MIN || pair->keys[PS_USER_FIELD] == PS_MF_ABSENT ||
		    pair->keys[PS_ITEM_FIELD] == PS_MF_ABSENT)
			continue;
		work->weight += pair->confidence;
		b->count++;
	}
}

/* A key that the shards have forgotten, or only now admit, is counted in any pass. */
static void
count_pairs(const struct batch *b, bool is_first_pass)
{
	const struct ps_operands *o = &b->work->operands;

	for (const struct pair *pair = b->pairs; pair < b->pairs + b->count; pair++)
		for (size_t field = 0; field < PS_MF_FIELDS; field++)
			if (is_first_pass || o->weights[PS_RANKING_COUNTS][pair->keys[field]] <= 0)
				o->gradients[PS_RANKING_COUNTS][pair->keys[field]] +=
				    pair->confidence;
}

static int
derive(struct batch *b, struct ps_softmax_options options, double *loss, struct ps_error *err)
{
	struct ps_workspace *work = b->work;

	for (size_t t = 0; t < work->model->table_count; t++)
		memset(work->operands.gradients[t], 0,
		       ps_workspace_floats(work, t) * sizeof(float));
	list_pairs(b);
	count_pairs(b, options.is_first_pass);
	b->groups = (b->count + options.negatives) / (options.negatives + 1);
	ps_thread_pool_run(options.pool, derive_group, b, b->groups);
	if (b->lacks_memory)
		return ps_fail_memory(err);
	ps_thread_pool_run(b->groups > 1 ? options.pool : NULL, scatter, b, PS_MF_FIELDS);
	*loss = 0;
	for (size_t i = 0; i < b->count; i++)
		*loss += b->pairs[i].loss;
	if (isfinite(*loss) && ps_all_finite(work->operands.gradients[PS_RANKING_W],
	                                     ps_workspace_floats(work, PS_RANKING_W)))
		return 0;
	return ps_workspace_fail_gradient(work, err);
}

int
ps_sampled_softmax_derive(struct ps_workspace *work, struct ps_softmax_options options,
                          double *loss, struct ps_error *err)
{
	const struct ps_factors *f = ps_factors_of(&work->model->config);
	size_t rows = work->block->rows, matrix = rows * padded(f->count);
	struct batch b = { work, f->count, padded(f->count), f->pair_scale,
		           .pairs = malloc(rows * sizeof *b.pairs) };
	float *gradients = aligned_alloc(PS_CACHE_LINE, PS_MF_FIELDS * matrix * sizeof(float));
	int status;

	work->bad_row = work->block->rows;
	for (size_t field = 0; gradients && field < PS_MF_FIELDS; field++)
		b.gradients[field] = gradients + field * matrix;
	status = b.pairs && gradients ? derive(&b, options, loss, err) : ps_fail_memory(err);
	free(b.pairs);
	free(gradients);
	return status;
}
