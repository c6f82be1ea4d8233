/* The options of a network, and what set-up makes of them. */
#ifndef PS_LEARN_MODEL_MLP_OPTIONS_H
#define PS_LEARN_MODEL_MLP_OPTIONS_H

#include <stdio.h>

#include "base/error.h"
#include "learn/core/config.h"
#include "store/rule/spec.h"

/* What is NULL or 0 takes its default, or is left to `init`. */
struct ps_plan {
	const char *given; /* one of these options that was, to name in a refusal */
	uint32_t depth, hidden[PS_MAX_LAYERS];
	const char *activation;
	bool has_dropout, no_shuffle;
	float dropout;
	const struct ps_update_rule *update;
	uint32_t local_steps, threads;
	struct ps_schedule schedule;
	enum ps_device_choice device;
};

struct ps_train_options;
struct ps_trainer;

/* Refuse, as a usage error, options that do not suit the kind of model.  The notes are NULL until
 * they are known. */
int ps_plan_check(const struct ps_train_options *o, const struct ps_model_config *notes,
                  struct ps_error *err);

/* Print those that were given and that change the result, as a job's settings. */
void ps_plan_print(const struct ps_plan *plan, FILE *out);

/* Describe a new network, and scale its input. */
int ps_plan_draw(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err);

/* Before the notes take the options' solver: take their update rule and dropout, and choose the
 * default rate unless the notes' own still suits. */
void ps_plan_apply(const struct ps_train_options *o, struct ps_model_config *notes);

/* The rule that the shards run on a network's tables. */
const char *ps_plan_shard_rule(const struct ps_model_config *notes);

/* The rows in one step of the solver, and the steps that a lane takes between pushes. */
uint32_t ps_plan_batch(const struct ps_train_options *o);
uint32_t ps_plan_steps(const struct ps_train_options *o, const struct ps_model_config *notes);

#endif
