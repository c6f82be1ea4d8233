/* Seeing that every worker of a job, and every run of it, reads the same bytes. */
#ifndef PS_LEARN_STEP_INPUT_CHECK_H
#define PS_LEARN_STEP_INPUT_CHECK_H

#include "learn/step/trainer.h"

/* Every worker calls it as set-up begins. */
int ps_input_check_agree(struct ps_trainer *t, struct ps_error *err);

/* For a worker that came after set-up, or resumes. */
int ps_input_check_late(struct ps_trainer *t, struct ps_error *err);

/* Fail if the files of --validate are no longer those that the job began with. */
int ps_input_check_validation(struct ps_trainer *t, struct ps_error *err);

#endif
