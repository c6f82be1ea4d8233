/* The values of ps-worker's options.  learn/train/option-table.c has their rows. */
#ifndef PS_LEARN_STEP_OPTIONS_H
#define PS_LEARN_STEP_OPTIONS_H

#include <math.h>

#include "data/input/inputs.h"
#include "learn/core/model-type.h"

enum {
	PS_MAX_OPTION_GROUPS = 16
};

#define PS_NEVER_FORGET UINT64_MAX

/* ps_train_options_init sets it up, in place.  What is NULL, NaN or 0 is left to the data or to the
 * model of `init`. */
struct ps_train_options {
	const char *model_name, *loss_name, *solver_name;
	struct ps_tuning tuning;
	struct ps_schedule schedule;
	struct ps_classes classes;
	bool no_bias, no_scaling, shuffle, no_shuffle, resume;
	uint32_t passes, patience, batch, staleness, lanes, filters, threads;
	double tolerance, save_every; /* in seconds */
	struct ps_bounds bounds;      /* an admit of 1, and PS_NEVER_FORGET, lift those of `init` */
	uint64_t seed, checkpoint_steps;
	const char *init, *job, *state, *output, *report;
	char *validation;
	struct ps_text_options text;

	/* For the caller to act on. */
	const char *cluster, *log, *trace;
	bool quiet;

	/* For the caller to set. */
	char *const *inputs;
	size_t input_count;
	struct ps_skipped_rows *skipped; /* set to this worker's bad rows, unless it is NULL */

	/* From ps_train_check_options. */
	const struct ps_model_type *type;
	const struct ps_loss *loss;
	const struct ps_solver *solver;
	bool has_default_passes;
	bool is_automatic; /* no option says how to step, so set-up may choose for small inputs */

	/* The table; and for each group of a model's own, its title and its values. */
	struct ps_option_group groups[PS_MAX_OPTION_GROUPS];
	struct {
		char title[160];
		max_align_t values[16];
	} own[PS_MAX_OPTION_GROUPS];
};

/* The struct that a model's rows have filled. */
static inline const void *
ps_own_options(const struct ps_train_options *o, const struct ps_model_options *options)
{
	const struct ps_option_group *group = o->groups;

	while (group->rows != options->rows)
		group++;
	return group->values;
}

#endif
