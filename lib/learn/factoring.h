/* The options of the models with embeddings, and what set-up makes of them. */
#ifndef PS_LEARN_FACTORING_H
#define PS_LEARN_FACTORING_H

#include <stdio.h>

#include "learn/core/config.h"

/* What is 0 or NaN takes its default, or is left to `init`. */
struct ps_factoring {
	uint32_t factors;
	float decay;
};

struct ps_input_profile;
struct ps_train_options;
struct ps_trainer;

/* Give a matrix factorization the defaults in which it differs, then check as with no notes. */
int ps_factoring_settle(struct ps_train_options *o, struct ps_error *err);

/* Refuse, as a usage error, options that do not suit the model of `init`. */
int ps_factoring_check(const struct ps_train_options *o, const struct ps_model_config *notes,
                       struct ps_error *err);

/* Print those that were given, as a job's settings. */
void ps_factoring_print(const struct ps_factoring *factoring, FILE *out);

/* Describe a new model, and scale its input. */
int ps_factoring_draw(struct ps_trainer *t, struct ps_model_config *notes, struct ps_error *err);

/* The mean and the spread of the labels, which a perceptron takes too. */
void ps_scale_labels(const struct ps_input_profile *p, bool has_bias, float *centre, float *scale);

/* Take the options' decay; and their solver, with its defaults, unless the notes have it. */
void ps_factoring_apply(const struct ps_train_options *o, struct ps_model_config *notes);

#endif
