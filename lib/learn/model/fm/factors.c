#include "learn/model/fm/factors.h"

#include <math.h>

#include "learn/core/workspace.h"
#include "store/rule/rule.h"

_Static_assert(sizeof(struct ps_factors) <= PS_OWN_CONFIG_SIZE, "it is in the config");

static void
encode(const struct ps_model_config *config, struct ps_buffer *out)
{
	const struct ps_factors *f = ps_factors_of(config);

	ps_put_u32(out, f->count);
	ps_put_f32(out, f->centre);
	ps_put_f32(out, f->scale);
	ps_put_f32(out, f->pair_scale);
	ps_put_f32(out, f->decay);
	ps_put_f32(out, f->init);
	ps_put_u64(out, f->seed);
	ps_put(out, f->fields, f->field_count * sizeof *f->fields);
}

static bool
decode(struct ps_model_config *config, struct ps_bytes *in)
{
	struct ps_factors *f = ps_factors_of(config);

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
	return true;
}

const struct ps_config_field ps_factors_field = { 12, encode, decode };

bool
ps_factors_have_no_fields(const struct ps_model_config *config)
{
	return ps_factors_of(config)->field_count == 0;
}

struct ps_table_shape
ps_factors_bias_table(const struct ps_model_config *config)
{
	return (struct ps_table_shape){ .name = "bias",
		                        .width = ps_config_outputs(config),
		                        .seed = ps_factors_of(config)->seed };
}

struct ps_table_shape
ps_factors_table(const struct ps_model_config *config)
{
	return (struct ps_table_shape){ .name = "w",
		                        .width = ps_config_outputs(config) *
		                                 (1 + ps_factors_of(config)->count),
		                        .by_feature = true,
		                        .penalised = true,
		                        .seed = ps_factors_of(config)->seed,
		                        .init = ps_factors_of(config)->init };
}

void
ps_factors_derive_bias(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	for (size_t k = 0; o->config->has_bias && k < width; k++)
		for (size_t r = 0; r < o->x.rows; r++)
			o->gradients[0][k] +=
			    ps_factors_slope(ps_factors_of(o->config), o->slopes[r * width + k]);
}

/* FTRL rounds the initial weights in a way of its own.  The first score's tell for the rest. */
void
ps_factors_zero_untrained(const struct ps_operands *o, float *rows)
{
	const struct ps_model_config *config = o->config;
	bool is_ftrl = strcmp(config->solver->name, ps_rule_ftrl.name) == 0;
	const struct ps_table_spec spec = { .name = "w",
		                            .width = 1 + ps_factors_of(config)->count,
		                            .rule = is_ftrl ? &ps_rule_ftrl : &ps_rule_add,
		                            .rate = config->tuning.rate,
		                            .l1 = config->tuning.l1,
		                            .l2 = config->tuning.l2,
		                            .init = ps_factors_of(config)->init,
		                            .seed = ps_factors_of(config)->seed };
	float initial[1 + PS_MOST_FACTORS];

	if (!o->is_training)
		ps_zero_untrained(o, &spec, ps_factors_table(config).width, rows, initial);
}
