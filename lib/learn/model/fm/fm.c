/* Factorization machines (Rendle, 2010): a linear model, plus a product for each pair. */
#include "learn/model/fm/factors.h"
#include "learn/step/minibatch.h"
#include "learn/tune/tune.h"

#include <math.h>

/* Table w follows the bias table, if there is one, so its index is has_bias. */
static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	shapes[0] = ps_factors_bias_table(config);
	shapes[config->has_bias] = ps_factors_table(config);
	return config->has_bias + 1;
}

/* Each score's sum of the factors. */
static size_t
kept_floats(const struct ps_model_config *config)
{
	return (size_t)ps_config_outputs(config) * ps_factors_of(config)->count;
}

static void
forward(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	ps_factors_zero_untrained(o, o->weights[o->config->has_bias]);
	ps_fm_sum_terms(o, o->weights[o->config->has_bias]);
	for (size_t k = 0; k < width; k++) {
		float bias = o->config->has_bias ? o->weights[0][k] : 0;

		for (size_t at = k; at < o->x.rows * width; at += width)
			o->scores[at] =
			    ps_factors_score(ps_factors_of(o->config), bias + o->scores[at]);
	}
}

static void
backward_by_entry(const struct ps_operands *o)
{
	ps_fm_derive_terms(o, o->weights[o->config->has_bias], o->gradients[o->config->has_bias]);
}

/* A step moves every pair of a row, so many features want smaller pair terms. */
float
ps_fm_pair_scale(const struct ps_trainer *t)
{
	double features = round(t->profile.features / t->profile.rows); /* alike for any sample */

	return (float)(22 / (1 + fmax(features, 3)));
}

int
ps_fm_create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	ps_factors_create(t, config,
	                  (struct ps_factors){ 8, .pair_scale = ps_fm_pair_scale(t), .decay = 0.03F,
	                                       .init = 0.04F });
	return ps_trainer_choose_scales(t, config, err);
}

const struct ps_model_type ps_fm_model = {
	.name = "fm",
	.traits = PS_HAS_LOSS | PS_TAKES_SOFTMAX | PS_TAKES_L1 | PS_TAKES_NO_BIAS |
	          PS_SCALES_VALUES | PS_HAS_PAIR_TERMS,
	.options = { &ps_factors_options },
	.check_options = ps_factors_check_options,
	.fields = { &ps_factors_field },
	.is_valid = ps_factors_have_no_fields,
	.tables = tables,
	.forward = forward,
	.backward = ps_factors_derive_bias,
	.backward_by_entry = backward_by_entry,
	.kept_floats = kept_floats,
	.create = ps_fm_create,
	.configure = ps_factors_configure,
	.algorithm = &ps_minibatch_algorithm,
};
