/* Asking a topic model, in a file or on live shards, about its topics and about documents. */
#ifndef PS_LEARN_TOPICS_H
#define PS_LEARN_TOPICS_H

#include <stdio.h>

#include "data/input/prefetch.h"
#include "learn/eval/eval.h"
#include "learn/mixture.h"
#include "learn/score/scorer.h"

/* Fail, naming the row, unless the batch's values are counts. */
int ps_topics_check(const struct ps_inputs *inputs, const struct ps_batch *batch,
                    struct ps_error *err);

/* Add the block that the scorer has fetched to *sum. */
void ps_topics_complete(const struct ps_scorer *scorer, struct ps_completion *sum);

/* Print the figures, or fail if the model knows none of the input's words. */
int ps_topics_print_perplexity(const struct ps_completion *sum, const char *input, FILE *out,
                               struct ps_error *err);

/* Print each topic's options->top commonest words.  An input is a list of their names. */
int ps_topics_print_words(const struct ps_scorer *scorer, const struct ps_eval_options *options,
                          FILE *out, struct ps_error *err);

#endif
