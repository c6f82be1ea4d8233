#include "learn/model/fm/factors.h"

#include <math.h>

#include "learn/core/workspace.h"
#include "learn/tune/tune.h"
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
	for (uint32_t i = 0; !in->failed && in->at < in->size && i < PS_MAX_SLOTS; i++) {
		f->fields[f->field_count++] = ps_get_u16(in);
		in->failed |= i > 0 && f->fields[i] <= f->fields[i - 1];
	}
	in->failed |= f->count < 1 || f->count > PS_MAX_FACTORS ||
	              !(f->scale > 0 && f->pair_scale > 0 && f->decay >= 0 && f->init > 0) ||
	              !isfinite((double)f->centre + f->scale + f->pair_scale + f->decay + f->init);
	return true;
}

const struct ps_config_field ps_factors_field = { 12, encode, decode };

/* A table's fields are its columns, whether or not any rows fill them. */
uint32_t
ps_factors_list_fields(const struct ps_trainer *t, struct ps_factors *f)
{
	size_t columns = ps_inputs_schema(t->inputs)->fields;
	uint32_t count = 0;

	for (uint32_t field = 0; field < PS_MAX_FIELDS; field++)
		if ((field < columns || ps_profile_has_field(&t->profile, field)) &&
		    count++ < PS_MAX_SLOTS)
			f->fields[f->field_count++] = (uint16_t)field;
	return count;
}

bool
ps_factors_have_no_fields(const struct ps_model_config *config)
{
	return ps_factors_of(config)->field_count == 0;
}

struct ps_table_shape
ps_factors_bias_table(const struct ps_model_config *config)
{
	return (struct ps_table_shape){ "bias", ps_config_outputs(config),
		                        .seed = ps_factors_of(config)->seed };
}

struct ps_table_shape
ps_factors_table(const struct ps_model_config *config)
{
	const struct ps_factors *f = ps_factors_of(config);

	return (struct ps_table_shape){ .name = "w",
		                        .width = ps_config_outputs(config) * (1 + f->count),
		                        .by_feature = true,
		                        .penalised = true,
		                        .seed = f->seed,
		                        .init = f->init };
}

void
ps_factors_derive_bias(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	for (size_t k = 0; o->config->has_bias && k < width; k++) {
		float sum = 0;

		for (size_t r = 0; r < o->x.rows; r++)
			sum += ps_factors_slope(ps_factors_of(o->config), o->slopes[r * width + k]);
		o->gradients[0][k] += sum;
	}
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
		                            .l1 = config->tuning.l1 / ps_loss_unit(config),
		                            .l2 = config->tuning.l2 / ps_loss_unit(config),
		                            .init = ps_factors_of(config)->init,
		                            .seed = ps_factors_of(config)->seed };
	float initial[1 + PS_MAX_FACTORS];

	if (!o->is_training)
		ps_zero_untrained(o, &spec, ps_factors_table(config).width, rows, initial);
}

struct options {
	uint32_t factors;
	float decay;
};

static const struct ps_option rows[] = {
	{ "--factors", "K", "in each embedding (8; ffm 4; mf 32, or 64 to rank)",
	  PS_OPTION(struct options, factors, u32), .least = 1, .most = PS_MAX_FACTORS,
	  .agreement = PS_AGREE_IF_GIVEN },
	{ "--decay", "X", "pull a row's factors toward 0 by this times its error",
	  PS_OPTION(struct options, decay, float), .most = 1000, .digits = 9,
	  .agreement = PS_AGREE_IF_GIVEN },
	{ 0 },
};

const struct ps_model_options ps_factors_options = { rows, sizeof(struct options) };

static const struct options *
options_of(const struct ps_train_options *o)
{
	return ps_own_options(o, &ps_factors_options);
}

int
ps_factors_check_options(const struct ps_train_options *o, const struct ps_model_config *config,
                         struct ps_error *err)
{
	uint32_t given = options_of(o)->factors;

	if (!config || !given || given == ps_factors_of(config)->count)
		return 0;
	return ps_fail_usage(err, "--factors %u: the model of --init has %u", given,
	                     ps_factors_of(config)->count);
}

void
ps_factors_create(const struct ps_trainer *t, struct ps_model_config *config,
                  struct ps_factors defaults)
{
	const struct ps_train_options *o = t->options;
	struct ps_factors *f = ps_factors_of(config);

	*f = defaults;
	f->scale = 1;
	f->seed = o->seed;
	if (options_of(o)->factors)
		f->count = options_of(o)->factors;
	ps_scale_scores(t, config, &f->centre, &f->scale);
}

/* A solver that the config does not have yet comes with its defaults. */
int
ps_factors_configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_train_options *o = t->options;
	const struct ps_solver *solver = o->solver ? o->solver : config->solver;

	(void)err;
	if (ps_option_given(o->groups, "--decay"))
		ps_factors_of(config)->decay = options_of(o)->decay;
	if (solver && solver == config->solver)
		return 0;
	ps_config_set_solver(config, solver ? solver : ps_solver_named(PS_DEFAULT_SOLVER));
	config->tuning.rate = config->solver->for_classes.rate; /* since labels are scaled */
	if (config->loss->has_log_link)
		config->tuning.rate *= ps_log_link_rate_factor(&t->profile);
	return 0;
}
