/* Linear models: scores = bias + x * w. */
#include "learn/model/linear/linear.h"

#include <math.h>

#include "base/hash.h"
#include "client/kv/tables.h"
#include "learn/step/minibatch.h"
#include "learn/tune/tune.h"

enum {
	TYPICAL_FEATURES = 10,
	PLAIN_LABELS = 16
};

#define DAMPING 8.0F /* errors up to so many of the labels' deviations get steps in proportion */
#define LOG_LINK_DAMPING 1.0F /* since most errors are then far below that deviation */
#define RATE_FACTOR 0.25F     /* of the solver's rate, for each such deviation */
#define TABLE_RATE_FACTOR 3.0F

/* Table w follows the bias table, if there is one, so its index is has_bias. */
static size_t
tables(const struct ps_model_config *config, struct ps_table_shape *shapes)
{
	uint32_t width = ps_config_outputs(config);

	shapes[0] = (struct ps_table_shape){ .name = "bias", .width = width };
	shapes[config->has_bias] =
	    (struct ps_table_shape){ "w", width, .by_feature = true, .penalised = true };
	return config->has_bias + 1;
}

static void
forward(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	for (size_t k = 0; k < width; k++) {
		float bias = o->config->has_bias ? o->weights[0][k] : 0;

		for (size_t r = 0; r < o->x.rows; r++)
			o->scores[r * width + k] = bias;
	}
	ps_sparse_multiply(&o->x, o->weights[o->config->has_bias], (uint32_t)width, o->scores);
}

static void
backward(const struct ps_operands *o)
{
	size_t width = ps_config_outputs(o->config);

	for (size_t k = 0; o->config->has_bias && k < width; k++) {
		float sum = 0;

		for (size_t r = 0; r < o->x.rows; r++)
			sum += o->slopes[r * width + k];
		o->gradients[0][k] += sum;
	}
}

static void
backward_by_entry(const struct ps_operands *o)
{
	ps_sparse_multiply_transposed(&o->x, o->slopes, ps_config_outputs(o->config),
	                              o->gradients[o->config->has_bias]);
}

/* Steps could not be both long enough to reach labels far from 0 and fine enough for their spread,
 * so the bias starts among them.  FTRL's first step for a key follows the error, in their units. */
static void
adapt_to_labels(struct ps_trainer *t, struct ps_model_config *config)
{
	struct ps_label_scale labels = ps_label_scale(&t->profile, config->loss);
	double size = sqrt(labels.variance +
	                   (labels.is_known && config->has_bias ? 0 : labels.mean * labels.mean));
	float unit = ps_power_of_two(fmin(size, 0x1p100));

	if (!labels.is_known && size <= PLAIN_LABELS)
		return;
	t->initial_bias = labels.is_known ? (float)labels.mean : 0;
	if (config->solver->steps_by_rate)
		config->tuning.rate *= unit * RATE_FACTOR;
	if (config->solver == ps_solver_named("ftrl") && isnan(t->options->tuning.rate))
		config->gradient_unit =
		    unit * (config->loss->has_log_link ? LOG_LINK_DAMPING : DAMPING);
}

/* One pass must learn all that it can.  A table's common keys have far to go, so their steps are
 * longer; the damping keeps the first steps of rare ones as they were. */
static void
adapt_to_one_pass(const struct ps_trainer *t, struct ps_model_config *config)
{
	float features = fmaxf(roundf((float)(t->profile.features / t->profile.rows)), 1);

	if (features < TYPICAL_FEATURES)
		config->tuning.rate *= sqrtf(TYPICAL_FEATURES / features);
	if (ps_inputs_schema(t->inputs)->fields > 0) {
		config->tuning.rate *= TABLE_RATE_FACTOR;
		config->gradient_unit = TABLE_RATE_FACTOR;
	}
}

/* Every column of a table moves the score at each step, so many want smaller steps. */
static void
choose_rate(struct ps_trainer *t, struct ps_model_config *config)
{
	size_t columns = ps_inputs_schema(t->inputs)->fields;

	if (ps_adapts_to_labels(t, config))
		adapt_to_labels(t, config);
	if (config->classes.count && t->options->is_automatic)
		adapt_to_one_pass(t, config);
	if (config->loss->has_log_link)
		config->tuning.rate *= ps_log_link_rate_factor(&t->profile);
	else if (columns > TYPICAL_FEATURES)
		config->tuning.rate *= sqrtf((float)TYPICAL_FEATURES / (float)columns);
}

/* A step on a full batch then moves the score by at most twice its error. */
static int
damp_key(const struct ps_trainer *t, int table, uint64_t key, float weight, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	float state[] = { 0, config->tuning.rate / config->gradient_unit * PS_LATE_BLOCK_ROWS / 2 };
	struct ps_table_spec spec;

	if (ps_table_describe(t->client, table, &spec, err) < 0)
		return -1;
	ps_state_set_weights(&spec, state, &(float){ 0 }, &weight);
	return ps_wait(t->client, ps_put_states(t->client, table, &key, 1, state, err), err);
}

/* FTRL shortens a key's steps by its errors so far.  Labels with little noise leave those too small
 * for a key of every row, which would overshoot each time that the batch grows. */
static int
damp_common_keys(const struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	const struct ps_input_profile *p = &t->profile;
	const int *tables = t->model.tables;

	if (config->classes.count || config->gradient_unit == 0 || t->is_small ||
	    !t->options->is_automatic || ps_inputs_are_followed(t->inputs))
		return 0;
	if (config->has_bias && damp_key(t, tables[0], 0, t->initial_bias, err) < 0)
		return -1;
	for (size_t i = 0; i < p->key_count; i++)
		if (2 * p->keys[i].values.count > p->rows &&
		    damp_key(t, tables[config->has_bias], ps_key(p->keys[i].position), 0, err) < 0)
			return -1;
	return 0;
}

static int
create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err)
{
	const struct ps_solver *given = t->options->solver;

	ps_config_set_solver(config, given ? given : ps_solver_named(PS_DEFAULT_SOLVER));
	if (!ps_config_is_fullbatch(config))
		choose_rate(t, config);
	else if (config->loss->has_log_link) /* far from the mean, Newton-like steps fail */
		t->initial_bias = (float)ps_label_scale(&t->profile, config->loss).mean;
	return ps_trainer_choose_scales(t, config, err);
}

static int
initialise(struct ps_trainer *t, struct ps_error *err)
{
	if (!t->options->init && damp_common_keys(t, err) < 0)
		return -1;
	return t->is_small && t->options->is_automatic ? ps_linear_fit(t, err) : 0;
}

const struct ps_model_type ps_linear_model = {
	.name = "linear",
	.traits = PS_HAS_LOSS | PS_TAKES_SOFTMAX | PS_TAKES_FULLBATCH | PS_TAKES_L1 |
	          PS_TAKES_NO_BIAS | PS_SCALES_VALUES | PS_IS_ADDITIVE,
	.tables = tables,
	.forward = forward,
	.backward = backward,
	.backward_by_entry = backward_by_entry,
	.create = create,
	.initialise = initialise,
	.algorithm = &ps_minibatch_algorithm,
};
