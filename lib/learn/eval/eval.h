/* Scoring a model on labelled rows, and predicting with it. */
#ifndef PS_LEARN_EVAL_EVAL_H
#define PS_LEARN_EVAL_EVAL_H

#include <stdio.h>

#include <ps/client.h>

#include "data/input/inputs.h"
#include "learn/score/metrics.h"

struct ps_eval_options {
	const char *model;        /* a file, or NULL for */
	struct ps_client *client; /* the model on this cluster's shards */
	uint64_t top;             /* list so many of a sketch's keys, or of a user's items */
	const char *user;         /* or NULL for each in the inputs */
	struct ps_text_options text;
	char *const *inputs;
	size_t input_count;
	const char *output; /* where the results go, which must not be an input; or NULL */
	struct ps_skipped_rows *skipped; /* set to the bad rows, unless it is NULL */
};

/* Fill *figures; or, for a sketch, print its own to out and return 1. */
int ps_evaluate(const struct ps_eval_options *options, struct ps_figures *figures, FILE *out,
                struct ps_error *err);

/* Write one line for each row, as ps-eval(1) describes.  A pipe's rows are answered as they come.
 */
int ps_print_predictions(const struct ps_eval_options *options, FILE *out, struct ps_error *err);

#endif
