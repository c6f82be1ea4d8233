/* DeepFM (Guo et al., 2017): one set of embeddings, under both FM and a network. */
#include "compute/kernels.h"
#include "learn/model/mlp/mlp.h"
#include "learn/step/minibatch.h"

static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	size_t count = ps_mlp_tables(config, shapes);

	shapes[PS_FIRST] = ps_factors_table(config);
	shapes[PS_FIRST].solver_rule = shapes[PS_UPPER].solver_rule;
	shapes[PS_FIRST].rate_factor = PS_EMBEDDING_RATE_FACTOR;
	return count;
}

/* Sum the rows of a row's features, slot by slot. */
static void
pool(const struct ps_operands *o, const struct ps_embedding *e, uint32_t row, float *inputs)
{
	size_t width = ps_embedding_width(e);

	memset(inputs, 0, ps_embedding_inputs(e) * sizeof *inputs);
	for (uint32_t at = o->x.starts[row]; at < o->x.starts[row + 1]; at++) {
		const float *weights = o->weights[PS_FIRST] + ps_entry_column(&o->x, at) * width;
		float *sums = inputs + ps_embedding_slot(e, o->fields ? o->fields[at] : 0) * width;
		float value = o->x.values ? o->x.values[at] : 1;

		for (size_t k = 0; k < width; k++)
			sums[k] += value * weights[k];
	}
}

static void
forward(const struct ps_operands *o)
{
	const struct ps_factors *f = ps_factors_of(o->config);
	struct ps_architecture a = ps_mlp_architecture(o->config);
	float sums[PS_MAX_UNITS], spare[PS_MAX_UNITS];

	ps_factors_zero_untrained(o, o->weights[PS_FIRST]);
	ps_fm_sum_terms(o, o->weights[PS_FIRST]);
	ps_dense_keys_to_keys(o->dense, PS_UPPER_WIDTH, o->weights[PS_UPPER], o->spare);
	for (uint32_t row = 0; row < o->x.rows; row++) {
		float *scores = o->scores + (size_t)row * a.embedding.scores;

		pool(o, &a.embedding, row, spare);
		ps_mlp_forward(&a, o->weights[PS_BIASES], o->spare, sums, spare);
		for (size_t k = 0; k < a.embedding.scores; k++)
			scores[k] = ps_factors_score(f, sums[k] + scores[k]);
	}
}

static uint64_t
network_inputs(const struct ps_model_config *config)
{
	return (uint64_t)(ps_factors_of(config)->field_count + 1) * ps_factors_table(config).width;
}

static bool
is_valid(const struct ps_model_config *config)
{
	return network_inputs(config) <= PS_MAX_UNITS && ps_mlp_of(config)->centre == 0 &&
	       ps_mlp_of(config)->score_scale == ps_factors_of(config)->scale;
}

static int
check_options(const struct ps_train_options *o, const struct ps_model_config *config,
              struct ps_error *err)
{
	return ps_factors_check_options(o, config, err) < 0 ? -1
	                                                    : ps_mlp_check_options(o, config, err);
}

static int
create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	struct ps_factors *f = ps_factors_of(config);

	if (ps_fm_create(t, config, err) < 0)
		return -1;
	ps_factors_list_fields(t, f);
	ps_mlp_create(t->options, config);
	ps_mlp_of(config)->score_scale = f->scale;
	ps_mlp_of(config)->first_init = f->init;
	if (network_inputs(config) <= PS_MAX_UNITS)
		return 0;
	return ps_fail_usage(
	    err,
	    "%u fields would give the network %llu inputs, and it may have %d; try "
	    "fewer --factors",
	    f->field_count, (unsigned long long)network_inputs(config), PS_MAX_UNITS);
}

static int
configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	return ps_mlp_configure(t, config, err) < 0 ? -1 : ps_factors_configure(t, config, err);
}

const struct ps_model_type ps_deepfm_model = {
	.name = "deepfm",
	.traits = PS_NETWORK_TRAITS | PS_HAS_PAIR_TERMS,
	.options = { &ps_factors_options, &ps_mlp_options },
	.solver = PS_NETWORK_SOLVER,
	.check_options = check_options,
	.fields = { &ps_mlp_field, &ps_factors_field },
	.is_valid = is_valid,
	.tables = tables,
	.forward = forward,
	.create = create,
	.configure = configure,
	.algorithm = &ps_minibatch_algorithm,
	.minibatch = &ps_network_ops,
	.report = ps_network_report,
};
