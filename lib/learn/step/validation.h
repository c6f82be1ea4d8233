/* --validate: scoring the model after each pass, keeping the best on the shards, and stopping. */
#ifndef PS_LEARN_STEP_VALIDATION_H
#define PS_LEARN_STEP_VALIDATION_H

#include "learn/step/global-step.h"
#include "learn/step/trainer.h"

/* Fail now if the input cannot be read, or an output would replace it. */
int ps_validation_check(const struct ps_trainer *t, struct ps_error *err);

/* In each worker, before its lanes. */
int ps_validation_start(struct ps_trainer *t, struct ps_error *err);

/* Score the shards' model after so many passes, and set what to push because of that. */
int ps_validate(struct ps_trainer *t, uint64_t passes, const struct ps_global_step *pulled,
                struct ps_global_step *delta, struct ps_error *err);

/* Once the lanes have ended: find the best pass.  If it is not the last, set t->best_tables, and
 * leave it in the model's tables. */
int ps_validation_conclude(struct ps_trainer *t, const struct ps_global_step *global_step,
                           struct ps_job_summary *summary, struct ps_error *err);

#endif
