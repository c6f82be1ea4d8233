/* Fitting a linear model of small inputs in set-up. */
#ifndef PS_LEARN_MODEL_LINEAR_LINEAR_H
#define PS_LEARN_MODEL_LINEAR_LINEAR_H

#include "learn/step/trainer.h"

/* Put the optimum for the sample in the tables and return 1; or 0 if that is not to be had. */
int ps_linear_fit(struct ps_trainer *t, struct ps_error *err);

#endif
