/* Cutting text into words, and those into n-grams. */
#ifndef PS_DATA_FEATURE_NGRAMS_H
#define PS_DATA_FEATURE_NGRAMS_H

#include "data/schema/format.h"

/* Make room for a row of so many entries, and for those that its other columns may give. */
int ps_reserve_features(const struct ps_parser *p, struct ps_sparse *rows, size_t count,
                        struct ps_error *err);

/* Write an entry of value 1 for each run of up to p->schema->ngrams words, after the *count entries
 * that the unfinished row has, and raise *count. */
int ps_add_ngrams(struct ps_parser *p, struct ps_str text, uint64_t seed, uint32_t field,
                  struct ps_sparse *rows, size_t *count, struct ps_error *err);

#endif
