/* One worker's state in a job, which set-up, the lanes and the results share. */
#ifndef PS_LEARN_STEP_TRAINER_H
#define PS_LEARN_STEP_TRAINER_H

#include <stdatomic.h>

#include "client/job.h"
#include "data/input/prefetch.h"
#include "data/profile/profile.h"
#include "learn/core/workspace.h"
#include "learn/score/truth.h"
#include "learn/step/options.h"
#include "learn/step/progress.h"

#define PS_DIVERGED_ADVICE "try a smaller --rate, or scale the input's values down"

struct ps_rows_at {
	uint64_t rows;
	double seconds; /* since all workers joined */
};

/* Set the first three, and zero the rest. */
struct ps_trainer {
	struct ps_client *client;
	const struct ps_train_options *options;
	const struct ps_train_hooks *hooks;

	struct ps_inputs *inputs;
	struct ps_model_spec model;
	struct ps_buffer encoded_config; /* which the model borrows */
	const struct ps_algorithm *algorithm;
	size_t lane_size;
	struct ps_train_lane *lanes_to_help; /* which have lately found no batch */
	atomic_bool has_woken_lane;
	void *own; /* the model's */
	uint32_t passes;
	int global_step;       /* its table, or 0 if the lanes have none */
	struct ps_truth truth; /* what --validate ranks by, once it is read */
	bool writes_best;      /* an earlier pass, from these: */
	int best_tables[PS_MAX_TABLES];

	/* During set-up. */
	bool is_in_set_up, leads_set_up; /* not if it came late, or the job resumed */
	struct ps_model_reader *init;    /* the leader's, which its config borrows from */
	struct ps_input_profile profile;
	bool is_small;
	struct ps_sparse sample; /* if the inputs are small: in the leader, all their rows */
	struct ps_buffer scales, inventory;
	float initial_bias;
	double penalty; /* that a fit chose */
	bool may_run_trials;

	int64_t started_us;
	double setup_seconds;
	bool batch_grows;
	uint64_t rows;                  /* pushed by this worker */
	struct ps_rows_at doublings[2]; /* the last two times that those had doubled, in order */
	double loss, weight, saved_by_kkt, max_staleness;
};

/* What a job came to, once its lanes have ended. */
struct ps_job_summary {
	struct ps_cursor total;
	uint32_t passes, best_pass;
	double validation_loss;
	bool has_convergence;
	struct ps_convergence convergence;
	double seconds, save_seconds, save_bytes; /* of the whole job; of writing the model */
};

/* The time since all workers joined. */
double ps_trainer_seconds(const struct ps_trainer *t);

/* The cores that this worker may use. */
unsigned ps_trainer_cores(const struct ps_trainer *t);

/* ps_job_gather, which frees mine. */
int ps_trainer_gather(struct ps_trainer *t, struct ps_buffer *mine, struct ps_bytes *all,
                      struct ps_error *err);

/* Wait until every worker has called it. */
int ps_trainer_barrier(struct ps_trainer *t, struct ps_error *err);

/* Replace any table of this name with an empty one, and return its number. */
int ps_stage_work_table(struct ps_client *client, const char *name, size_t width, const char *rule,
                        struct ps_error *err);

/* Pull one row, and wait for it. */
int ps_trainer_pull_row(const struct ps_trainer *t, int table, uint64_t key, void *row,
                        struct ps_error *err);

/* Add the row's place, and any advice, to an error.  A row past the batch's has no place. */
int ps_trainer_fail_at_row(const struct ps_trainer *t, const struct ps_batch *batch, uint32_t row,
                           const char *advice, struct ps_error *err);

/* ps_workspace_set_targets, with the place and advice on a label that fails. */
int ps_trainer_set_targets(const struct ps_trainer *t, const struct ps_batch *batch,
                           struct ps_workspace *work, struct ps_error *err);

/* How far the job has come; and showing that with what a pass came to, or with NULL. */
struct ps_progress ps_trainer_progress(const struct ps_trainer *t);
void ps_trainer_show(const struct ps_trainer *t, const struct ps_convergence *convergence);

/* A progress format's introduction, for a model with a loss. */
void ps_introduce_solver(const struct ps_progress *now, ps_notice *notice);

static inline int
ps_trainer_fail_empty(const struct ps_trainer *t, struct ps_error *err)
{
	return ps_fail(err, "%s: no rows to learn from", ps_inputs_name(t->inputs));
}

static inline double
ps_ratio(double part, double whole)
{
	return whole > 0 ? part / whole : 0;
}

#endif
