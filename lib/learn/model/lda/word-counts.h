/*
 * Counting words over all the workers' inputs, during set-up.  Every worker calls both functions,
 * and reads its part for each.  The sums are of whole numbers, so no order changes them.
 */
#ifndef PS_LEARN_MODEL_LDA_WORD_COUNTS_H
#define PS_LEARN_MODEL_LDA_WORD_COUNTS_H

#include "learn/step/trainer.h"

/* The documents that have tokens, and their entries: one for each distinct word in each. */
struct ps_corpus_size {
	double documents, entries;
};

/* Return a table of how many documents each word is in, which the leader is to drop. */
int ps_count_words(struct ps_trainer *t, struct ps_corpus_size *all, struct ps_error *err);

/* The documents are dealt into two halves by their hash.  Over each half, a row has for every word
 * the sum of that word's count times the count of the row's word. */
struct ps_cooccurrence {
	size_t words, rows; /* the first words have rows; one more row has the plain counts */
	double *sums;       /* [rows + 1][2][words] */
};

static inline double *
ps_cooccurrence_row(const struct ps_cooccurrence *c, size_t row, size_t half)
{
	return c->sums + (2 * row + half) * c->words;
}

/* The leader lists the words, which may be none, and gets the sums.  Free those in any case. */
int ps_count_cooccurrence(struct ps_trainer *t, const uint64_t *keys, size_t count,
                          size_t most_rows, struct ps_cooccurrence *c, struct ps_error *err);

#endif
