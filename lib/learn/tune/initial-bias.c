/* Starting the bias where small steps from 0 would take long to bring it. */
#include <math.h>
#include <stdlib.h>

#include "client/kv/tables.h"
#include "learn/tune/tune.h"

enum {
	MIN_ROWS = 256 /* to call a class rare */
};

#define RARE 0.1 /* of the share that even classes have */

/* Return whether a class is rare.  The logarithms are rounded, so that another sample of the same
 * rows gives the same. */
static bool
find_log_shares(const struct ps_trainer *t, const struct ps_classes *classes, float *logs)
{
	const struct ps_input_profile *p = &t->profile;
	bool has_rare = false;

	for (uint32_t k = 0; k < classes->count; k++) {
		double share = fmax(ps_profile_share(p, ps_label_hash(ps_class_label(classes, k))),
		                    0.5 / p->rows);

		has_rare |= share * classes->count < RARE;
		logs[k] = (float)(round(2 * log(share)) / 2);
	}
	return has_rare && p->share_count > 0 && p->rows >= MIN_ROWS;
}

/* The bias table is the first, and in a network its row ends with the last layer's. */
int
ps_trainer_set_initial_bias(const struct ps_trainer *t, struct ps_error *err)
{
	const struct ps_model_config *config = &t->model.config;
	float biases[PS_MAX_CLASSES] = { t->initial_bias }, *state, *weights;
	size_t width = ps_config_outputs(config);
	int table = t->model.tables[0];
	struct ps_table_spec spec;
	int64_t ticket;

	if (config->loss->probabilities && !ps_config_is_fullbatch(config)
	        ? !find_log_shares(t, &config->classes, biases)
	        : !t->initial_bias)
		return 0;
	if (config->loss->target == PS_TARGET_TWO_CLASSES)
		biases[0] = biases[1] - biases[0];
	if (ps_table_describe(t->client, table, &spec, err) < 0)
		return -1;
	if (!(state = calloc(ps_state_width(&spec) + spec.width, sizeof *state)))
		return ps_fail_memory(err);
	weights = state + ps_state_width(&spec);
	memcpy(weights + spec.width - width, biases, width * sizeof *biases);
	ps_state_from_weights(&spec, weights, 1, state);
	ticket = ps_put_states(t->client, table, &ps_key_0, 1, state, err);
	free(state);
	return ps_wait(t->client, ticket, err);
}
