/* What ps-eval does with a model. */
#ifndef PS_LEARN_EVAL_EVAL_H
#define PS_LEARN_EVAL_EVAL_H

#include "learn/score/evaluation.h"

/* Fill *figures; or print the answer to --top, or a model's own figures, and return 1. */
int ps_evaluate(const struct ps_eval_options *options, struct ps_figures *figures, FILE *out,
                struct ps_error *err);

/* Write one line for each row, as ps-eval(1) describes.  A pipe's rows are answered at once. */
int ps_print_predictions(const struct ps_eval_options *options, FILE *out, struct ps_error *err);

#endif
