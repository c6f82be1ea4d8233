/* What set-up chooses from the data. */
#ifndef PS_LEARN_TUNE_TUNE_H
#define PS_LEARN_TUNE_TUNE_H

#include "learn/step/trainer.h"

/* job-profile.c: fill in the profile, is_small and the sample.  Every worker calls it. */
int ps_trainer_profile(struct ps_trainer *t, struct ps_error *err);

/* gather-rows.c: append the others' rows to the leader's.  Every worker calls it. */
int ps_trainer_gather_rows(struct ps_trainer *t, struct ps_sparse *rows, struct ps_error *err);

/* Every worker calls these two and gets the same; but for small inputs, only the leader. */

/* labels.c: set the loss and the classes. */
int ps_trainer_choose_loss(struct ps_trainer *t, struct ps_model_config *config,
                           struct ps_error *err);

/* scaler.c: set the scales and the limit, if values are to be scaled. */
int ps_trainer_choose_scales(struct ps_trainer *t, struct ps_model_config *config,
                             struct ps_error *err);

/* scaler.c: under --init, scale the profile's keys from which the model has yet to learn, and start
 * afresh those that have outgrown their scales. */
int ps_trainer_extend_scales(struct ps_trainer *t, struct ps_model_config *config,
                             struct ps_error *err);

/* scaler.c: the mean and the spread of a regression's labels. */
void ps_scale_labels(const struct ps_input_profile *p, bool has_bias, float *centre, float *scale);

/* scaler.c: the least that is no smaller. */
float ps_power_of_two(double size);

/* initial-bias.c: t->initial_bias for a quantity, or the odds of rare classes. */
int ps_trainer_set_initial_bias(const struct ps_trainer *t, struct ps_error *err);

#endif
