/* A matrix factorization's scores and gradients. */
#include <math.h>

#include "learn/model/mf/mf.h"

enum {
	SUMS = 8,
	MAX_TILE = 16
};

#define ABSENT SIZE_MAX

static const float zeros[1 + PS_MAX_FACTORS];

PS_KERNEL_INLINE float
score(const struct ps_factors *f, float bias, const float *user, const float *item)
{
	float sums[SUMS] = { 0 }, product = 0;
	size_t k = 1;

	for (; k + SUMS <= 1 + f->count; k += SUMS)
		PS_FOR_TILE(i, SUMS)
			sums[i] += user[k + i] * item[k + i];
	for (; k <= f->count; k++)
		product += user[k] * item[k];
	for (size_t i = 0; i < SUMS; i++)
		product += sums[i];
	return ps_factors_score(f, bias + (user[0] + item[0] + f->pair_scale * product));
}

float
ps_mf_score(const struct ps_factors *f, float bias, const float *user, const float *item)
{
	return score(f, bias, user, item);
}

/* Where in table w a row's user and item are.  An empty cell leaves one ABSENT. */
PS_KERNEL_INLINE void
locate(const struct ps_operands *o, uint32_t row, size_t offsets[PS_MF_FIELDS])
{
	offsets[PS_USER_FIELD] = offsets[PS_ITEM_FIELD] = ABSENT;
	for (uint32_t at = o->x.starts[row]; at < o->x.starts[row + 1]; at++) {
		size_t field = o->fields ? o->fields[at] : 0;

		if (field < PS_MF_FIELDS)
			offsets[field] =
			    ps_entry_column(&o->x, at) * (1 + ps_factors_of(o->config)->count);
	}
}

PS_KERNEL_INLINE const float *
row_at(const struct ps_operands *o, size_t offset)
{
	return offset == ABSENT ? zeros : o->weights[ps_mf_table_w(o->config)] + offset;
}

PS_KERNEL(score_rows, (const struct ps_operands *o), (o))
{
	float bias = o->config->has_bias ? o->weights[0][0] : 0;
	size_t offsets[PS_MF_FIELDS];

	for (uint32_t r = 0; r < o->x.rows; r++) {
		locate(o, r, offsets);
		o->scores[r] =
		    score(ps_factors_of(o->config), bias, row_at(o, offsets[PS_USER_FIELD]),
		          row_at(o, offsets[PS_ITEM_FIELD]));
	}
}

const float *
ps_mf_embeddings(const struct ps_operands *o)
{
	float *rows = o->weights[ps_mf_table_w(o->config)];

	ps_factors_zero_untrained(o, rows);
	return rows;
}

void
ps_mf_forward(const struct ps_operands *o)
{
	ps_mf_embeddings(o);
	score_rows(o);
}

PS_KERNEL_INLINE void
derive_tile(size_t size, const float *restrict own, float on_own, const float *restrict other,
            float on_other, float *restrict gradient, size_t first)
{
	float sums[MAX_TILE];

	PS_FOR_TILE(k, size)
		sums[k] =
		    gradient[first + k] + (on_other * other[first + k] + on_own * own[first + k]);
	memcpy(gradient + first, sums, size * sizeof *sums);
}

PS_KERNEL(derive_rows, (const struct ps_operands *o), (o))
{
	const struct ps_factors *f = ps_factors_of(o->config);
	float *gradients = o->gradients[ps_mf_table_w(o->config)];
	size_t offsets[PS_MF_FIELDS];

	for (uint32_t r = 0; r < o->x.rows; r++) {
		float slope = ps_factors_slope(f, o->slopes[r]);
		float on_other = f->pair_scale * slope,
		      on_own = f->pair_scale * f->decay * fabsf(slope);

		locate(o, r, offsets);
		for (size_t field = 0; field < PS_MF_FIELDS; field++) {
			if (offsets[field] == ABSENT)
				continue;
			gradients[offsets[field]] += slope;
			PS_IN_TILES(1, 1 + f->count, MAX_TILE, derive_tile,
			            row_at(o, offsets[field]), on_own, row_at(o, offsets[!field]),
			            on_other, gradients + offsets[field]);
		}
	}
}

void
ps_mf_backward(const struct ps_operands *o)
{
	ps_factors_derive_bias(o);
	derive_rows(o);
}
