/*
 * The linear and pair terms of a factorization machine, and their gradients.  A row's entries are
 * walked once for each tile of the factors.  The linear weight lies just before the first tile, and
 * goes with it.  The other tiles do the same work to no effect, which costs less than a branch.
 */
#include <math.h>

#include "base/util.h"
#include "learn/model/fm/factors.h"
#include "learn/model/fm/quad.h"

enum {
	MAX_TILE = 16,
	MAX_QUADS = MAX_TILE / 4
};

/* Copies, which no store can change. */
struct batch {
	struct ps_sparse_matrix x;
	size_t outputs, factors;
	float scale, pair_scale, decay;
	const float *weights, *slopes;
	float *scores, *kept, *gradients;
	size_t kept_floats; /* for each score */
};

/* Some entries of a row, and one score's factors in the first row of table w. */
struct terms {
	struct ps_entries entries;
	size_t stride;
	const float *factors;
	float *kept;
};

struct sums {
	float linear;
	ps_quad pairs;
};

/* Each entry meets the sum of those before it, which loses nothing to cancellation. */
PS_KERNEL_INLINE void
sum_tile(size_t size, unsigned form, const struct ps_sparse_matrix *x, struct terms t,
         struct sums *sums, size_t first)
{
	const float *tiles = t.factors + first;
	ps_quad before[MAX_QUADS] = { 0 }, pairs[MAX_QUADS] = { 0 };
	float linear = 0;

#pragma GCC unroll 2
	for (size_t at = t.entries.first; at < t.entries.end; at++) {
		const float *tile = tiles + ps_column_at(form, x, at) * t.stride;
		float value = ps_times_value(form, x, at, 1);

		linear += tile[-1] * value;
		PS_FOR_TILE(q, (size + 3) / 4) {
			ps_quad own = ps_quad_load(tile, q, size) * value;

			pairs[q] += before[q] * own;
			before[q] += own;
		}
	}
	if (first == 0)
		sums->linear = linear;
	if (size == 1 && first == 2) /* three factors have a sum each */
		pairs[0] = (ps_quad){ 0, 0, pairs[0][0] };
	PS_FOR_TILE(q, (size + 3) / 4) {
		ps_quad_store(t.kept + first, q, size, before[q]);
		sums->pairs += pairs[q];
	}
}

/* A row's slope; and its multiples that go with the sum of all factors, and with one's own. */
struct slopes {
	float linear, on_sum, on_own;
	float *gradients; /* of the factors of the terms */
};

/* The sum of all the factors includes an entry's own, which `on_own` takes out again. */
PS_KERNEL_INLINE void
derive_tile(size_t size, unsigned form, const struct ps_sparse_matrix *x, struct terms t,
            struct slopes s, size_t first)
{
	const float *tiles = t.factors + first;
	float *gradients = s.gradients + first, linear = first == 0 ? s.linear : 0;
	ps_quad sum[MAX_QUADS];

	PS_FOR_TILE(q, (size + 3) / 4)
		sum[q] = ps_quad_load(t.kept + first, q, size) * s.on_sum;
#pragma GCC unroll 2
	for (size_t at = t.entries.first; at < t.entries.end; at++) {
		size_t offset = ps_column_at(form, x, at) * t.stride;
		float value = ps_times_value(form, x, at, 1), *tile = gradients + offset;
		float on_own = s.on_own * (value * value);

		PS_FOR_TILE(q, (size + 3) / 4)
			ps_quad_store(
			    tile, q, size,
			    ps_quad_load(tile, q, size) +
			        (sum[q] * value + ps_quad_load(tiles + offset, q, size) * on_own));
		tile[-1] += linear * value;
	}
}

PS_KERNEL_INLINE struct terms
terms_of(const struct batch *b, struct ps_entries entries, size_t output)
{
	return (struct terms){ entries, b->outputs * (1 + b->factors),
		               b->weights + output * (1 + b->factors) + 1,
		               b->kept + (entries.row * b->outputs + output) * b->kept_floats };
}

PS_KERNEL_INLINE void
sum_rows(unsigned form, const struct batch *b)
{
	for (size_t r = 0; r < b->x.rows; r++)
		for (size_t k = 0; k < b->outputs; k++) {
			struct terms t = terms_of(b, ps_entries_at(form, &b->x, r), k);
			struct sums s = { 0 };

			PS_IN_TILES(0, b->factors, MAX_TILE, sum_tile, form, &b->x, t, &s);
			b->scores[r * b->outputs + k] =
			    s.linear + b->pair_scale * ps_quad_sum(s.pairs);
		}
}

PS_KERNEL(sum_terms, (struct batch b), (b))
{
	PS_IN_FORM_OF_ROWS(&b.x, sum_rows, &b);
}

PS_KERNEL_INLINE void
derive_rows(unsigned form, const struct batch *b)
{
	for (size_t i = 0; i < b->x.rows; i++)
		for (size_t k = 0; k < b->outputs; k++) {
			struct terms t = terms_of(b, ps_entries_at(form, &b->x, i), k);
			float slope = b->slopes[t.entries.row * b->outputs + k] / b->scale;
			struct slopes s = { slope, b->pair_scale * slope,
				            b->pair_scale * (b->decay * fabsf(slope) - slope),
				            b->gradients + (t.factors - b->weights) };

			PS_IN_TILES(0, b->factors, MAX_TILE, derive_tile, form, &b->x, t, s);
		}
}

PS_KERNEL(derive_terms, (struct batch b), (b))
{
	PS_IN_ANY_FORM(&b.x, derive_rows, &b);
}

static struct batch
batch_of(const struct ps_operands *o, const float *weights, float *gradients)
{
	const struct ps_factors *f = ps_factors_of(o->config);

	return (struct batch){ o->x,          ps_config_outputs(o->config),
		               f->count,      f->scale,
		               f->pair_scale, f->decay,
		               weights,       o->slopes,
		               o->scores,     o->kept,
		               gradients,     o->kept ? f->count : 0 };
}

void
ps_fm_sum_terms(const struct ps_operands *o, const float *weights)
{
	struct batch b = batch_of(o, weights, NULL);
	float unwanted[PS_MAX_FACTORS];

	b.kept = b.kept ? b.kept : unwanted;
	sum_terms(b);
}

void
ps_fm_derive_terms(const struct ps_operands *o, const float *weights, float *gradients)
{
	derive_terms(batch_of(o, weights, gradients));
}
