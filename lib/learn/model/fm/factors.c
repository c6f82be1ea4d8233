#include "learn/model/fm/factors.h"

#include <math.h>

#include "learn/core/model-type.h"
#include "store/rule/rule.h"

void
ps_factors_encode(const struct ps_factors *f, struct ps_buffer *out)
{
	ps_put_u32(out, f->count);
	ps_put_f32(out, f->centre);
	ps_put_f32(out, f->scale);
	ps_put_f32(out, f->pair_scale);
	ps_put_f32(out, f->decay);
	ps_put_f32(out, f->init);
	ps_put_u64(out, f->seed);
	ps_put(out, f->fields, f->field_count * sizeof *f->fields);
}

void
ps_factors_decode(struct ps_factors *f, struct ps_bytes *in)
{
	f->count = ps_get_u32(in);
	f->centre = ps_get_f32(in);
	f->scale = ps_get_f32(in);
	f->pair_scale = ps_get_f32(in);
	f->decay = ps_get_f32(in);
	f->init = ps_get_f32(in);
	f->seed = ps_get_u64(in);
	for (uint32_t i = 0; !in->failed && in->at < in->size && i < PS_MOST_SLOTS; i++) {
		f->fields[f->field_count++] = ps_get_u16(in);
		in->failed |= i > 0 && f->fields[i] <= f->fields[i - 1];
	}
	in->failed |= f->count < 1 || f->count > PS_MOST_FACTORS ||
	              !(f->scale > 0 && f->pair_scale > 0 && f->decay >= 0 && f->init > 0) ||
	              !isfinite((double)f->centre + f->scale + f->pair_scale + f->decay + f->init);
}

uint64_t
ps_factors_inputs(const struct ps_model_config *notes)
{
	return (uint64_t)(notes->factors.field_count + 1) * ps_factors_table(notes).width;
}

bool
ps_factors_suit(const struct ps_model_config *notes)
{
	if (!notes->learner || !notes->learner->factors)
		return notes->factors.count == 0;
	if (!notes->factors.count || !notes->loss || ps_notes_method(notes))
		return false;
	if (notes->learner->is_network)
		return ps_factors_inputs(notes) <= PS_MAX_UNITS && notes->mlp.centre == 0 &&
		       notes->mlp.score_scale == notes->factors.scale;
	if (notes->factors.field_count)
		return false;
	return notes->learner != &ps_mf_model || notes->loss->target != PS_TARGET_ANY_CLASSES;
}

struct ps_table_shape
ps_factors_table(const struct ps_model_config *notes)
{
	return (struct ps_table_shape){ .name = "w",
		                        .width =
		                            ps_config_outputs(notes) * (1 + notes->factors.count),
		                        .by_feature = true,
		                        .penalised = true,
		                        .init = notes->factors.init };
}

void
ps_factors_derive_bias(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->notes);

	for (size_t k = 0; o->notes->has_bias && k < width; k++)
		for (size_t r = 0; r < o->x.rows; r++)
			o->gradients[0][k] +=
			    ps_factors_slope(&o->notes->factors, o->slopes[r * width + k]);
}

/* FTRL rounds the initial weights in a way of its own.  The first score's tell for the rest. */
void
ps_factors_zero_untrained(const struct ps_operands *o, float *rows)
{
	const struct ps_model_config *notes = o->notes;
	bool is_ftrl = strcmp(notes->solver->name, ps_rule_ftrl.name) == 0;
	const struct ps_table_spec spec = { .name = "w",
		                            .width = 1 + notes->factors.count,
		                            .rule = is_ftrl ? &ps_rule_ftrl : &ps_rule_add,
		                            .rate = notes->tuning.rate,
		                            .l1 = notes->tuning.l1,
		                            .l2 = notes->tuning.l2,
		                            .init = notes->factors.init,
		                            .seed = notes->factors.seed };
	float initial[1 + PS_MOST_FACTORS];

	if (!o->learns)
		ps_zero_untrained(o, &spec, ps_factors_table(notes).width, rows, initial);
}
