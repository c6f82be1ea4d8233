/* Linear models: scores = bias + x * w. */
#include "learn/model/linear/linear.h"

#include "learn/step/minibatch.h"

enum {
	BIAS = 0
};

static size_t
table_w(const struct ps_model_config *config)
{
	return config->has_bias ? BIAS + 1 : 0;
}

static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	uint32_t width = ps_config_outputs(config);

	if (config->has_bias)
		shapes[BIAS] = (struct ps_table_shape){ .name = "bias", .width = width };
	shapes[table_w(config)] = (struct ps_table_shape){
		.name = "w", .width = width, .by_feature = true, .penalised = true
	};
	return table_w(config) + 1;
}

static void
forward(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	for (size_t k = 0; k < width; k++) {
		float bias = o->config->has_bias ? o->weights[BIAS][k] : 0;

		for (size_t r = 0; r < o->x.rows; r++)
			o->scores[r * width + k] = bias;
	}
	ps_sparse_multiply(&o->x, o->weights[table_w(o->config)], (uint32_t)width, o->scores);
}

static void
backward(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	for (size_t k = 0; o->config->has_bias && k < width; k++) {
		float sum = 0;

		for (size_t r = 0; r < o->x.rows; r++)
			sum += o->slopes[r * width + k];
		o->gradients[BIAS][k] += sum;
	}
	ps_sparse_multiply_transposed(&o->x, o->slopes, (uint32_t)width,
	                              o->gradients[table_w(o->config)]);
}

static int
create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_solver *given = t->options->solver;

	ps_config_set_solver(config, given ? given : ps_solver_named(PS_DEFAULT_SOLVER));
	if (!ps_config_is_fullbatch(config))
		ps_linear_choose_rate(t, config);
	return ps_trainer_choose_scales(t, config, err);
}

static int
initialise(struct ps_trainer *t, struct ps_error *err)
{
	if (!t->options->init && ps_linear_damp_common_keys(t, err) < 0)
		return -1;
	return t->is_small && t->options->is_automatic ? ps_linear_fit(t, err) : 0;
}

const struct ps_model_type ps_linear_model = {
	.name = "linear",
	.traits = PS_HAS_LOSS | PS_TAKES_SOFTMAX | PS_TAKES_FULLBATCH | PS_TAKES_L1 |
	          PS_TAKES_NO_BIAS | PS_SCALES_VALUES,
	.tables = tables,
	.forward = forward,
	.backward = backward,
	.create = create,
	.initialise = initialise,
	.algorithm = &ps_minibatch_algorithm,
};
