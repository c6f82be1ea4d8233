/* The stages of training, in their order. */
#ifndef PS_LEARN_TRAIN_STAGES_H
#define PS_LEARN_TRAIN_STAGES_H

#include "learn/step/lane.h"

/* options.c: refuse what a model does not take.  The config is that of --init, or NULL. */
int ps_options_check_model(const struct ps_train_options *o, const struct ps_model_type *type,
                           const struct ps_model_config *config, struct ps_error *err);

/* options.c: a line for each option on which workers must agree.  The caller frees it; NULL when
 * memory runs out. */
char *ps_options_settings(const struct ps_train_options *o);

/* outputs.c: refuse outputs that would clobber each other, or that cannot be written twice. */
int ps_options_check_outputs(const struct ps_train_options *o, struct ps_error *err);

/* join.c: open the inputs, check that the results can be written, and join the job. */
int ps_trainer_join(struct ps_trainer *t, struct ps_error *err);

/* setup.c: join; then, unless the job has started, the leader makes the config and the tables. */
int ps_trainer_prepare(struct ps_trainer *t, struct ps_error *err);

/* trials.c: put the best passes, or the best of the model's candidates, in the config. */
int ps_trainer_run_trials(struct ps_trainer *t, struct ps_error *err);

/* setup.c: the leader publishes them, and every worker takes them. */
int ps_trainer_start(struct ps_trainer *t, struct ps_error *err);
void ps_trainer_free_set_up(struct ps_trainer *t);

/* driver.c: unless the status so far is a failure, start and run the lanes.  Then leave the job,
 * free what the trainer holds, and return the last status. */
int ps_trainer_run(struct ps_trainer *t, int status, struct ps_error *err);

/* results.c: write the model as it stands.  Return 1 if another worker has taken that over. */
int ps_trainer_write_model(struct ps_trainer *t, bool is_last, struct ps_error *err);

/* results.c: write the last model and the report, given the totals over all lanes. */
int ps_trainer_write_results(struct ps_trainer *t, const struct ps_cursor *total,
                             struct ps_error *err);

/* report.c.  The first is called as rows are learned, and notes the time for the report. */
void ps_trainer_note_doubling(struct ps_trainer *t);
int ps_trainer_write_report(const struct ps_trainer *t, const struct ps_job_summary *summary,
                            struct ps_error *err);

#endif
