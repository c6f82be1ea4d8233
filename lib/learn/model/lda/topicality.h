/*
 * Finding the frequent words that say nothing of a document's subject.  No limit on documents does
 * it alone, since a topic's word may be in half of a narrow corpus.  A word is topical if the
 * documents that have it differ from the rest in their other words.  formats/topics.md has the
 * sums.
 */
#ifndef PS_LEARN_MODEL_LDA_TOPICALITY_H
#define PS_LEARN_MODEL_LDA_TOPICALITY_H

#include "learn/model/lda/word-counts.h"

enum {
	PS_RANKED_WORDS = 1000, /* by which documents are compared */
	PS_JUDGED_WORDS = 500   /* the first of those, which may be found topical */
};

/* The words that are in most documents, in descending order.  Zero it to start. */
struct ps_word_ranking {
	size_t count;
	uint64_t keys[PS_RANKED_WORDS];
	double documents[PS_RANKED_WORDS];
};

/* Take in a word, if it ranks.  Of equals the earlier stays ahead. */
void ps_word_ranking_add(struct ps_word_ranking *r, uint64_t key, double documents);

/* Add the keys of the words that are frequent and not topical, given the ranked words' sums. */
void ps_list_untopical(const struct ps_word_ranking *r, const struct ps_cooccurrence *c,
                       double all_documents, struct ps_buffer *keys);

#endif
