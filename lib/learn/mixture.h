/* A new document's mixture of topics, with the model held fixed; formats/topics.md has the sums. */
#ifndef PS_LEARN_MIXTURE_H
#define PS_LEARN_MIXTURE_H

#include "learn/core/model-type.h"

/* The learner's score: a row's scores are its mixture. */
void ps_mixture_score(const struct ps_operands *operands);

/* How well the model predicts some tokens.  Those of words that it lacks are only counted. */
struct ps_completion {
	uint64_t rows;
	double likelihood, tokens, unknown;
};

/* Predict each half of a row's tokens from the mixture of the other, and add that to *sum.  The
 * row's values are whole numbers.  Its scores and slopes are overwritten. */
void ps_mixture_complete(const struct ps_operands *operands, uint32_t row, double weight,
                         struct ps_completion *sum);

#endif
