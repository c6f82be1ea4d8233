/* The function words of some languages.  Statistics alone cannot find them all: "how" goes with
 * "long" as surely as "bread" goes with "flour". */
#ifndef PS_LEARN_MODEL_LDA_STOP_LISTS_H
#define PS_LEARN_MODEL_LDA_STOP_LISTS_H

#include "learn/model/lda/word-counts.h"

/* Add the keys of those whose language the corpus is in, and of their pairs.
 * `frequencies` is what ps_count_words gave. */
int ps_list_stop_words(const struct ps_trainer *t, int frequencies, struct ps_corpus_size all,
                       struct ps_buffer *keys, struct ps_error *err);

#endif
