/* Latent Dirichlet allocation (Blei, Ng and Jordan, 2003), as formats/topics.md lays it out. */
#ifndef PS_LEARN_MODEL_LDA_LDA_H
#define PS_LEARN_MODEL_LDA_LDA_H

#include "learn/core/model-type.h"

enum {
	PS_LDA_MAX_TOKENS = (1 << 24) - 1 /* in a document */
};

#define PS_LDA_MIN_PRIOR 1e-6
#define PS_LDA_MAX_PRIOR 1e6

/* In the order of their names.  There are words only where keys have names. */
enum ps_lda_table {
	PS_LDA_TOPICS,
	PS_LDA_TOTALS, /* one row: each topic's tokens, and then the number of words */
	PS_LDA_WORDS
};

/* A row of table words.  It starts as a sketch's does, for the same rule. */
enum ps_lda_word {
	PS_WORD_PRESENT,
	PS_WORD_KNOWN,
	PS_WORD_FIELD_LOW,
	PS_WORD_FIELD_HIGH,
	PS_WORD_BYTES, /* one a float */
	PS_WORD_FLOATS = 64
};

struct ps_lda {
	uint32_t topics;
	float alpha, beta;
};

static inline struct ps_lda *
ps_lda_of(const struct ps_model_config *config)
{
	return (struct ps_lda *)config->own;
}

extern const struct ps_algorithm ps_lda_algorithm; /* lane.c */

/* options.c: the options, and applying them to a new model or to that of --init. */
extern const struct ps_model_options ps_lda_options;
int ps_lda_configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err);
uint32_t ps_lda_burn_in(const struct ps_train_options *o);

/* On how many documents a word is in, as they were given; NaN if they were not. */
struct ps_df_limits {
	double min_df, max_df;
};

struct ps_df_limits ps_lda_df_limits(const struct ps_train_options *o);

/* The priors for a pass, from 1, where a document and a word have so many tokens on average. */
struct ps_lda ps_lda_priors(const struct ps_lda *lda, uint32_t burn_in, uint64_t pass,
                            double document_tokens, double word_tokens);

/* corpus.c: count a row's tokens, or fail if its values or its weight are not counts. */
int ps_lda_count_tokens(const struct ps_block *block, uint32_t row, uint32_t *tokens,
                        struct ps_error *err);

/* inference.c: a row's scores are its mixture of topics, with the model held fixed. */
void ps_lda_forward(const struct ps_operands *operands);
int ps_lda_infer(struct ps_inference *in, const struct ps_block *block, struct ps_error *err);
int ps_lda_print_perplexity(struct ps_evaluation *e, struct ps_error *err);

/* top-words.c: print each topic's commonest words.  An input is a list of their names. */
int ps_lda_print_top(struct ps_evaluation *e, struct ps_error *err);

#endif
