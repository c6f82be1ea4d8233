/* What the stages of training share: set-up, the lanes, and the results. */
#ifndef PS_LEARN_STEP_TRAINER_H
#define PS_LEARN_STEP_TRAINER_H

#include "client/job.h"
#include "data/input/prefetch.h"
#include "data/profile/profile.h"
#include "learn/core/workspace.h"
#include "learn/step/options.h"

#define PS_DIVERGED_ADVICE "try a smaller --rate, or scale the input's values down"

struct ps_trainer {
	struct ps_client *client;
	const struct ps_train_options *options;
	const struct ps_train_hooks *hooks;
	struct ps_inputs *inputs;
	struct ps_model_spec blueprint;
	struct ps_tutor *tutor; /* NULL unless the model is a network */
	struct ps_buffer notes; /* the blueprint's, encoded */
	uint32_t passes;
	int ledger;       /* its table, or 0 if the lanes have none */
	bool writes_best; /* an earlier pass, from these: */
	int best_tables[PS_MOST_TABLES];

	/* During set-up. */
	struct ps_input_profile profile;
	bool is_small;
	struct ps_sparse sample; /* then, in the leader, all of them */
	struct ps_buffer scales;
	float first_bias;
	double penalty; /* that a fit chose */

	int64_t started_us, save_due_us;
	bool batch_grows;
	double saved_steps;
	uint64_t rows; /* pushed by this worker */
	double loss, weight, saved_by_kkt, max_staleness;
};

/* join.c: open the inputs, check that the results can be written, and join the job. */
int ps_trainer_join(struct ps_trainer *t, struct ps_error *err);

/* loop.c: the cores that this worker may use. */
unsigned ps_trainer_cores(const struct ps_trainer *t);

/* setup.c: agree on the notes, and prepare the tables. */
int ps_trainer_set_up(struct ps_trainer *t, struct ps_error *err);

/* setup.c: ps_job_gather, which frees mine. */
int ps_trainer_gather(struct ps_trainer *t, struct ps_buffer *mine, struct ps_bytes *all,
                      struct ps_error *err);

/* train/profiling.c: fill in the profile, is_small and the rows.  Every worker calls it. */
int ps_trainer_profile(struct ps_trainer *t, struct ps_error *err);

/* train/gather-rows.c: append the others' rows to the leader's.  Every worker calls it. */
int ps_trainer_gather_rows(struct ps_trainer *t, struct ps_sparse *rows, struct ps_error *err);

/* Every worker calls these two and gets the same; but for small inputs, only the leader. */

/* train/labels.c: set the loss and the classes. */
int ps_trainer_choose_loss(struct ps_trainer *t, struct ps_model_config *notes,
                           struct ps_error *err);

/* train/scaler.c: set the scales and the limit. */
int ps_trainer_choose_scales(struct ps_trainer *t, struct ps_model_config *notes,
                             struct ps_error *err);

/* train/scaler.c: scale the profile's keys from which this table has yet to learn, and start
 * afresh those that have outgrown their scales. */
int ps_trainer_extend_scales(struct ps_trainer *t, int table, struct ps_model_config *notes,
                             struct ps_error *err);

/* train/scaler.c: the least that is no smaller. */
float ps_power_of_two(double size);

/* train/rate.c: suit a linear model's default rate to the profile, and set t->first_bias. */
void ps_trainer_choose_rate(struct ps_trainer *t, struct ps_model_config *notes);

/* train/rate.c: shorten the first steps of a large regression's common keys, in new tables. */
int ps_trainer_damp_common_keys(const struct ps_trainer *t, struct ps_error *err);

/* train/first-bias.c: t->first_bias for a quantity, or the odds of rare classes. */
int ps_trainer_set_initial_bias(const struct ps_trainer *t, const struct ps_model_config *notes,
                                struct ps_error *err);

/* train/fit.c: put the optimum for the rows in the tables and return 1; or 0 if that is not to be
 * had for this model. */
int ps_trainer_fit(struct ps_trainer *t, struct ps_error *err);

/* train/early-stopping.c: set *passes to the best number, or leave it 0. */
int ps_trainer_choose_passes(struct ps_trainer *t, uint32_t *passes, struct ps_error *err);

/* sketch.c: refuse a sketch's options for another learner, and the reverse; give a sketch its
 * shape, or check that of --init; and fail if, with what this job added, it has counted too much.
 */
int ps_sketch_check_options(const struct ps_train_options *o, const struct ps_model_type *learner,
                            struct ps_error *err);
int ps_sketch_settle(struct ps_trainer *t, struct ps_sketch *sketch, struct ps_error *err);
int ps_sketch_check_total(struct ps_trainer *t, double added, struct ps_error *err);

/* sketch.c: the name of a given option that means nothing to a model that only counts, or NULL. */
const char *ps_option_for_gradients(const struct ps_train_options *o);

/* trainer.c: add the row's place, and any advice, to an error. */
int ps_trainer_fail_at_row(const struct ps_trainer *t, const struct ps_batch *batch, uint32_t row,
                           const char *advice, struct ps_error *err);
int ps_trainer_fail_at_label(const struct ps_trainer *t, const struct ps_batch *batch, uint32_t row,
                             struct ps_error *err);

/* results.c: write the model and the report, given the totals over all lanes. */
int ps_trainer_write(struct ps_trainer *t, const struct ps_cursor *total, struct ps_error *err);

/* results.c: write the model as it stands.  Return 1 if another worker has taken that over. */
int ps_trainer_write_model(struct ps_trainer *t, bool is_last, struct ps_error *err);

/* interim.c: do that if --save-every calls for it, or if it is the last chance. */
int ps_trainer_save_interim(struct ps_trainer *t, bool is_last, struct ps_error *err);

/* results.c: show what a pass over all the data came to. */
void ps_trainer_tell_verdict(const struct ps_trainer *t, const struct ps_verdict *verdict);

/* results.c: how far the job has come. */
struct ps_progress ps_trainer_progress(const struct ps_trainer *t);

static inline int
ps_trainer_fail_empty(const struct ps_trainer *t, struct ps_error *err)
{
	return ps_fail(err, "%s: no rows to learn from", ps_inputs_name(t->inputs));
}

#endif
