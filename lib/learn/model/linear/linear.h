/* What set-up does for a linear model. */
#ifndef PS_LEARN_MODEL_LINEAR_LINEAR_H
#define PS_LEARN_MODEL_LINEAR_LINEAR_H

#include "learn/tune/tune.h"

/* rate.c: suit the default rate to the profile, and set t->initial_bias. */
void ps_linear_choose_rate(struct ps_trainer *t, struct ps_model_config *config);

/* rate.c: shorten the first steps of a large regression's common keys, in new tables. */
int ps_linear_damp_common_keys(const struct ps_trainer *t, struct ps_error *err);

/* fit.c: put the optimum for the sample in the tables and return 1; or 0 if that is not to be had.
 */
int ps_linear_fit(struct ps_trainer *t, struct ps_error *err);

#endif
