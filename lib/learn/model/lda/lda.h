/* Latent Dirichlet allocation (Blei, Ng and Jordan, 2003), as formats/topics.md lays it out. */
#ifndef PS_LEARN_MODEL_LDA_LDA_H
#define PS_LEARN_MODEL_LDA_LDA_H

#include <stdio.h>

#include "base/bytes.h"
#include "base/error.h"
#include "store/rule/topic-pages.h"

enum {
	PS_LDA_MOST_TOPICS = PS_MAX_TOPICS,
	PS_LDA_LONGEST = (1 << 24) - 1 /* tokens in a document */
};

#define PS_LDA_LEAST_PRIOR 1e-6
#define PS_LDA_MOST_PRIOR 1e6

/* In the order of their names.  There are words only where keys have names. */
enum ps_lda_table {
	PS_LDA_TOPICS,
	PS_LDA_TOTALS, /* one row: each topic's tokens, and then the number of words */
	PS_LDA_WORDS
};

/* A row of table words.  It starts as a sketch's does, for the same rule. */
enum ps_lda_word {
	PS_WORD_NOTED,
	PS_WORD_KNOWN,
	PS_WORD_FIELD_LOW,
	PS_WORD_FIELD_HIGH,
	PS_WORD_BYTES, /* one a float */
	PS_WORD_FLOATS = 64
};

/* In options, 0 is the default. */
struct ps_lda {
	uint32_t topics;
	float alpha, beta;
};

struct ps_block;
struct ps_cursor;
struct ps_model_type;
struct ps_train_options;
struct ps_trainer;

void ps_lda_encode(const struct ps_lda *lda, struct ps_buffer *out);
void ps_lda_decode(struct ps_lda *lda, struct ps_bytes *in);

/* Refuse this model's options for another learner, and the reverse. */
int ps_lda_check_options(const struct ps_train_options *o, const struct ps_model_type *learner,
                         struct ps_error *err);

/* Fill in the passes of --model lda, and the burn-in, unless they were given. */
void ps_lda_choose_passes(struct ps_train_options *o);

/* Print the options that were given, as a job's settings. */
void ps_lda_print(const struct ps_train_options *o, FILE *out);

/* Apply the options to a new model, or to that of --init. */
int ps_lda_settle(const struct ps_train_options *o, struct ps_lda *lda, struct ps_error *err);

/* The priors for a pass, from 1, where a document and a word have so many tokens on average. */
struct ps_lda ps_lda_priors(const struct ps_lda *lda, uint32_t burn_in, uint64_t pass,
                            double document_tokens, double word_tokens);

/* Set *tokens to a row's number of them, or fail if its values or its weight are not counts. */
int ps_lda_count_tokens(const struct ps_block *block, uint32_t row, uint32_t *tokens,
                        struct ps_error *err);

/* work-tables.c: the leader makes the tables that the lanes work in, once the model's are there. */
int ps_lda_prepare(struct ps_trainer *t, const struct ps_lda *lda, struct ps_error *err);

/* work-tables.c: when the lanes have ended, write the totals, and make total->loss -log p(w, z). */
int ps_lda_conclude(struct ps_trainer *t, struct ps_cursor *total, struct ps_error *err);

#endif
