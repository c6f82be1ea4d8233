/* One worker's part in training a model; ps-worker(1) says what the options mean. */
#ifndef PS_LEARN_STEP_OPTIONS_H
#define PS_LEARN_STEP_OPTIONS_H

#include <math.h>

#include <ps/client.h>

#include "data/input/inputs.h"
#include "learn/core/config.h"
#include "learn/endless.h"
#include "learn/factoring.h"
#include "learn/model/mlp/options.h"
#include "learn/score/metrics.h"
#include "learn/step/progress.h"

/* Start from PS_TRAIN_DEFAULTS.  What is NULL, NaN or 0 is left to the data or to `init`. */
struct ps_train_options {
	const struct ps_model_type *learner;
	const struct ps_loss *loss;
	const struct ps_solver *solver;
	struct ps_tuning tuning;
	struct ps_classes classes;
	struct ps_factoring factoring;
	struct ps_plan plan;
	bool no_bias, no_scaling, shuffle, resume;
	char *validation;
	uint32_t passes, patience, batch, staleness, lanes, filters;
	double tolerance;
	uint32_t width, depth; /* of a sketch */
	struct ps_lda lda;
	uint32_t burn_in;
	bool has_burn_in,
	    has_usual_passes; /* was it given; did ps_train_check_options choose them */
	uint64_t seed, checkpoint_steps;
	const char *init, *job, *state, *output, *report;
	const char *log, *trace; /* the caller writes these, once ps_train has returned */
	struct ps_endless endless;
	struct ps_text_options text;
	char *const *inputs;
	size_t input_count;
	struct ps_skipped_rows *skipped; /* set to this worker's bad rows, unless it is NULL */
};

/* clang-format off */
#define PS_TRAIN_DEFAULTS { .tuning = { NAN, NAN, NAN }, .factoring.decay = NAN, .tolerance = NAN }
/* clang-format on */

/* The whole job's, since this run began; in the final one, since the job did. */
struct ps_progress {
	const struct ps_model_config *notes;
	const struct ps_schema *schema; /* NULL if the keys are the text's own indices */
	uint64_t rows;
	double loss, weight; /* summed over those rows, each scored before it was learned from */
	double seconds, rows_per_second;
	double fraction; /* of the work that is done; negative if a pipe hides it */
	const struct ps_verdict *verdict; /* a whole-data solver's, after a pass and at the end */
	double penalty;                   /* that set-up chose for a fit, or 0 */
	uint32_t best_pass;               /* at the end, under --validate */
	bool final;                       /* the results are written */
};

/* Each may be NULL. */
struct ps_train_hooks {
	/* Set-up is over, and stop_wanted is asked from here on. */
	void (*started)(void *context);

	/* Whether to checkpoint and stop; asked at least ten times a second. */
	bool (*stop_wanted)(void *context);

	/* Called often, in one worker of the job. */
	void (*progress)(void *context, const struct ps_progress *progress);

	/* For a network, in every worker.  A slow device is the CPU with a generic BLAS kernel. */
	void (*chose_device)(void *context, const char *name, bool is_slow, bool is_leader);

	/* In the worker that has scored the validation input. */
	void (*validated)(void *context, uint64_t passes, const struct ps_figures *figures);

	/* In the leader, if the job has finished without its last checkpoint. */
	void (*lost_checkpoint)(void *context, const char *why);
	void *context;
};

/* Fill in the defaults that follow from other options, and refuse those that contradict each other,
 * as a usage error.  This comes before ps_train. */
int ps_train_check_options(struct ps_train_options *options, struct ps_error *err);

/* Whether no option says how to step, so that small inputs may be learned in the best way. */
bool ps_train_is_automatic(const struct ps_train_options *options);

/* Join a job and return when its results are in place.  A failure ends the whole job. */
int ps_train(struct ps_client *client, const struct ps_train_options *options,
             const struct ps_train_hooks *hooks, struct ps_error *err);

#endif
