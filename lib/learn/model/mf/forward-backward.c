/* A matrix factorization's scores and gradients. */
#include <math.h>

#include "learn/model/mf/mf.h"

enum {
	SUMS = 8
};

#define ABSENT SIZE_MAX

static const float zeros[1 + PS_MAX_FACTORS];

PS_VECTORISE float
ps_mf_score(const struct ps_factors *f, float bias, const float *user, const float *item)
{
	float sums[SUMS] = { 0 }, product = 0;
	size_t k = 1;

	for (; k + SUMS <= 1 + f->count; k += SUMS)
		for (size_t i = 0; i < SUMS; i++)
			sums[i] += user[k + i] * item[k + i];
	for (; k <= f->count; k++)
		product += user[k] * item[k];
	for (size_t i = 0; i < SUMS; i++)
		product += sums[i];
	return ps_factors_score(f, bias + (user[0] + item[0] + f->pair_scale * product));
}

/* Where in table w a row's user and item are.  An empty cell leaves one ABSENT. */
static void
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

static const float *
row_at(const struct ps_operands *o, size_t offset)
{
	return offset == ABSENT ? zeros : o->weights[ps_mf_table_w(o->config)] + offset;
}

void
ps_mf_forward(const struct ps_operands *o)
{
	float bias = o->config->has_bias ? o->weights[0][0] : 0;
	size_t offsets[PS_MF_FIELDS];

	ps_factors_zero_untrained(o, o->weights[ps_mf_table_w(o->config)]);
	for (uint32_t r = 0; r < o->x.rows; r++) {
		locate(o, r, offsets);
		o->scores[r] =
		    ps_mf_score(ps_factors_of(o->config), bias, row_at(o, offsets[PS_USER_FIELD]),
		                row_at(o, offsets[PS_ITEM_FIELD]));
	}
}

PS_KERNEL(derive_row,
          (const struct ps_factors *f, float slope, const float *restrict own,
           const float *restrict other, float *restrict gradient),
          (f, slope, own, other, gradient))
{
	float on_other = f->pair_scale * slope, on_own = f->pair_scale * f->decay * fabsf(slope);

	gradient[0] += slope;
	for (size_t k = 1, count = f->count; k <= count; k++)
		gradient[k] += on_other * other[k] + on_own * own[k];
}

void
ps_mf_backward(const struct ps_operands *o)
{
	const struct ps_factors *f = ps_factors_of(o->config);
	size_t offsets[PS_MF_FIELDS];

	ps_factors_derive_bias(o);
	for (uint32_t r = 0; r < o->x.rows; r++) {
		locate(o, r, offsets);
		for (size_t field = 0; field < PS_MF_FIELDS; field++)
			if (offsets[field] != ABSENT)
				derive_row(f, ps_factors_slope(f, o->slopes[r]),
				           row_at(o, offsets[field]), row_at(o, offsets[!field]),
				           o->gradients[ps_mf_table_w(o->config)] + offsets[field]);
	}
}
