/* The items that a matrix factorization scores highest for a user. */
#ifndef PS_LEARN_RECOMMEND_H
#define PS_LEARN_RECOMMEND_H

#include <stdio.h>

#include "data/input/inputs.h"
#include "learn/score/scorer.h"

/* Print the best `most` for the user, or if that is NULL for each user in the ratings.  Items that
 * a user has there are left out.  The ratings have the model's schema, or are NULL. */
int ps_recommend(struct ps_scorer *scorer, const char *user, struct ps_inputs *ratings,
                 uint64_t most, FILE *out, struct ps_error *err);

#endif
