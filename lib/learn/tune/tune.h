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

/* row-limit.c: set the config's, if it needs one.  For a large input every worker must call it. */
int ps_trainer_choose_row_limit(struct ps_trainer *t, struct ps_model_config *config,
                                struct ps_error *err);

/* What the scores of a quantity will be like. */
struct ps_label_scale {
	double mean, variance;
	float curvature; /* as the config has it */
	bool is_known;   /* else the labels are too few, or all alike */
};

/* label-scale.c */
struct ps_label_scale ps_label_scale(const struct ps_input_profile *p, const struct ps_loss *loss);

/* label-scale.c: whether steps follow that scale.  Under a log link they would otherwise diverge.
 */
bool ps_adapts_to_labels(const struct ps_trainer *t, const struct ps_model_config *config);

/* label-scale.c: if they do, set what a model's sum is multiplied by, and then added to. */
void ps_scale_scores(const struct ps_trainer *t, const struct ps_model_config *config,
                     float *centre, float *scale);

/* label-scale.c: what the default rate is multiplied by, for rows of many features. */
float ps_log_link_rate_factor(const struct ps_input_profile *p);

/* scaler.c: the least that is no smaller. */
float ps_power_of_two(double size);

/* initial-bias.c: t->initial_bias for a quantity, or the odds of rare classes. */
int ps_trainer_set_initial_bias(const struct ps_trainer *t, struct ps_error *err);

#endif
