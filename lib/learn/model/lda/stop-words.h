/*
 * Finding stop words without a list.  No one limit on documents does it: "you" is in a tenth of
 * short messages, and a topic's word may be in half of a narrow corpus.  So a frequent word is a
 * stop word unless it is topical: documents that have it are clearly more alike than others.
 * formats/topics.md has the sums.
 */
#ifndef PS_LEARN_MODEL_LDA_STOP_WORDS_H
#define PS_LEARN_MODEL_LDA_STOP_WORDS_H

#include "learn/model/lda/word-counts.h"

enum {
	PS_RANKED_WORDS = 1000, /* by which documents are compared */
	PS_JUDGED_WORDS = 500   /* the first of those, which may be found topical */
};

/* The words that are in most documents, in descending order. */
struct ps_word_ranking {
	struct ps_corpus_size all;
	uint32_t ngrams; /* the longest that are among them */
	size_t count, judged;
	uint64_t keys[PS_RANKED_WORDS];
	double documents[PS_RANKED_WORDS];
	bool is_stop_word[PS_JUDGED_WORDS];
};

/* Take in a word, if it ranks.  Of equals the earlier stays ahead. */
void ps_ranking_add(struct ps_word_ranking *r, uint64_t key, double documents);

/* Judge the words that have rows, given the sums for all those that rank. */
void ps_ranking_judge(struct ps_word_ranking *r, const struct ps_cooccurrence *c);

/* After that, for any word. */
bool ps_is_stop_word(const struct ps_word_ranking *r, uint64_t key, double documents);

#endif
