/* A matrix factorization's scores and gradients. */
#include <math.h>

#include "compute/norm.h"
#include "learn/model/mf/mf.h"

enum {
	MAX_TILE = 16
};

static const float zeros[1 + PS_MAX_FACTORS];

PS_KERNEL_INLINE float
score(const struct ps_factors *f, float bias, const float *user, const float *item)
{
	float product = ps_dot(user + 1, item + 1, f->count);

	return ps_factors_score(f, bias + (user[0] + item[0] + f->pair_scale * product));
}

float
ps_mf_score(const struct ps_factors *f, float bias, const float *user, const float *item)
{
	return score(f, bias, user, item);
}

PS_KERNEL_INLINE size_t
offset_of(const struct ps_operands *o, uint32_t column)
{
	return (size_t)column * (1 + ps_factors_of(o->config)->count);
}

PS_KERNEL_INLINE const float *
row_at(const struct ps_operands *o, uint32_t column)
{
	return column == PS_MF_ABSENT ? zeros
	                              : o->weights[ps_mf_table_w(o->config)] + offset_of(o, column);
}

PS_KERNEL(score_rows, (const struct ps_operands *o), (o))
{
	float bias = o->config->has_bias ? o->weights[0][0] : 0;
	uint32_t columns[PS_MF_FIELDS];

	for (uint32_t r = 0; r < o->x.rows; r++) {
		ps_mf_locate(o, r, columns);
		o->scores[r] =
		    score(ps_factors_of(o->config), bias, row_at(o, columns[PS_USER_FIELD]),
		          row_at(o, columns[PS_ITEM_FIELD]));
	}
}

PS_KERNEL(embed_for_ranking, (const struct ps_operands *o), (o))
{
	size_t factors = ps_factors_of(o->config)->count;
	float *row = o->weights[PS_RANKING_W];

	for (size_t k = 0; k < o->feature_count; k++, row += 1 + factors) {
		float count = o->weights[PS_RANKING_COUNTS][k];

		if (count <= 0) {
			memset(row, 0, (1 + factors) * sizeof *row);
			continue;
		}
		row[0] = (float)log((double)ps_popularity(count));
		ps_normalise(row + 1, factors, row + 1);
	}
}

const float *
ps_mf_embeddings(const struct ps_operands *o)
{
	float *rows = o->weights[ps_mf_table_w(o->config)];

	if (ps_loss_is_ranking(o->config->loss))
		embed_for_ranking(o);
	else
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
	uint32_t columns[PS_MF_FIELDS];

	for (uint32_t r = 0; r < o->x.rows; r++) {
		float slope = ps_factors_slope(f, o->slopes[r]);
		float on_other = f->pair_scale * slope,
		      on_own = f->pair_scale * f->decay * fabsf(slope);

		ps_mf_locate(o, r, columns);
		for (size_t field = 0; field < PS_MF_FIELDS; field++) {
			if (columns[field] == PS_MF_ABSENT)
				continue;
			gradients[offset_of(o, columns[field])] += slope;
			PS_IN_TILES(1, 1 + f->count, MAX_TILE, derive_tile,
			            row_at(o, columns[field]), on_own, row_at(o, columns[!field]),
			            on_other, gradients + offset_of(o, columns[field]));
		}
	}
}

void
ps_mf_backward(const struct ps_operands *o)
{
	ps_factors_derive_bias(o);
	derive_rows(o);
}
