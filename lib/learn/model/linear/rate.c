/* Suiting the steps of a linear model to its labels and its rows. */
#include <math.h>

#include "base/hash.h"
#include "client/kv/tables.h"
#include "learn/model/linear/linear.h"

enum {
	USUAL_FEATURES = 10,
	PLAIN_LABELS = 16,
	LEAST_ROWS = 16 /* to tell the labels' spread */
};

#define DAMPING 8.0F /* errors up to so many of the labels' deviations get steps in proportion */
#define PACE 0.25F   /* of the solver's rate, for each such deviation */
#define TABLE_PACE 3.0F

/* Steps could not be both long enough to reach labels far from 0 and fine enough for their spread,
 * so the bias starts among them.  FTRL's first step for a key follows the error, in their units. */
static void
suit_labels(struct ps_trainer *t, struct ps_model_config *config)
{
	struct ps_moments labels = t->profile.labels;
	bool is_spread_known = t->profile.rows >= LEAST_ROWS && labels.variance > 0;
	double size = is_spread_known && config->has_bias ? sqrt(labels.variance)
	                                                  : ps_root_mean_square(labels);
	float unit = ps_power_of_two(fmin(size, 0x1p100));

	if (!is_spread_known && size <= PLAIN_LABELS)
		return;
	t->initial_bias = is_spread_known ? (float)labels.mean : 0;
	if (config->solver->steps_by_rate)
		config->tuning.rate *= unit * PACE;
	if (config->solver == ps_solver_named("ftrl") && isnan(t->options->tuning.rate))
		config->gradient_unit = unit * DAMPING;
}

/* One pass must learn all that it can.  A table's common keys have far to go, so their steps are
 * longer; the damping keeps the first steps of rare ones as they were. */
static void
suit_one_pass(const struct ps_trainer *t, struct ps_model_config *config)
{
	float features = fmaxf(roundf((float)(t->profile.features / t->profile.rows)), 1);

	if (features < USUAL_FEATURES)
		config->tuning.rate *= sqrtf(USUAL_FEATURES / features);
	if (ps_inputs_schema(t->inputs)->fields > 0) {
		config->tuning.rate *= TABLE_PACE;
		config->gradient_unit = TABLE_PACE;
	}
}

/* Every column of a table moves the score at each step, so many want smaller steps. */
void
ps_linear_choose_rate(struct ps_trainer *t, struct ps_model_config *config)
{
	size_t columns = ps_inputs_schema(t->inputs)->fields;

	if (!config->classes.count && !t->options->no_scaling)
		suit_labels(t, config);
	if (config->classes.count && t->options->is_automatic)
		suit_one_pass(t, config);
	if (columns > USUAL_FEATURES)
		config->tuning.rate *= sqrtf((float)USUAL_FEATURES / (float)columns);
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
int
ps_linear_damp_common_keys(const struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	const struct ps_input_profile *p = &t->profile;
	const int *tables = t->model.tables;

	if (config->classes.count || config->gradient_unit == 0 || t->is_small ||
	    !t->options->is_automatic || ps_inputs_are_followed(t->inputs))
		return 0;
	if (config->has_bias && damp_key(t, tables[0], 0, t->initial_bias, err) < 0)
		return -1;
	for (const struct ps_key_profile *key = p->keys;
	     p->key_count && key < p->keys + p->key_count; key++)
		if (2 * key->values.count > p->rows &&
		    damp_key(t, tables[config->has_bias], ps_key(key->position), 0, err) < 0)
			return -1;
	return 0;
}
