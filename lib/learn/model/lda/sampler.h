/*
 * A lane's Gibbs sampler.  It takes a slice's tokens by word where their documents have fewer
 * topics than their words, as in a large corpus, and else by document.
 */
#ifndef PS_LEARN_MODEL_LDA_SAMPLER_H
#define PS_LEARN_MODEL_LDA_SAMPLER_H

#include "learn/model/lda/gibbs.h"
#include "learn/model/lda/lda.h"

/* Zero it to start. */
struct ps_sampler {
	struct ps_lda lda; /* the priors may change between sweeps */
	struct ps_corpus *corpus;
	struct ps_gibbs gibbs; /* the caller fills in their `others` */
	struct ps_topic_counts documents;
	struct ps_topic_counts words; /* those of the slice, from 0 */
	struct ps_word_slice slice;

	/* The slice's tokens by document. */
	uint32_t *starts;
	struct ps_buffer inner_rows, places, topics;
};

/* The corpus is borrowed.  ps_topic_counts_prefer_dense advises on is_dense. */
int ps_sampler_open(struct ps_sampler *s, const struct ps_lda *lda, struct ps_corpus *corpus,
                    bool is_dense, struct ps_error *err);
void ps_sampler_free(struct ps_sampler *s);

/* Follow the corpus's topics, whenever something else has set them. */
void ps_sampler_recount(struct ps_sampler *s);

/* Take a slice's sparse rows, as the shards send them. */
int ps_sampler_load(struct ps_sampler *s, struct ps_word_slice slice, struct ps_bytes rows,
                    struct ps_error *err);

/* Whether the slice is swept faster by document. */
bool ps_sampler_prefers_documents(struct ps_sampler *s);

/* Draw the topics of the slice's tokens anew.  Dense documents must be swept by word. */
int ps_sampler_sweep(struct ps_sampler *s, bool by_document, uint64_t seed, struct ps_error *err);

#endif
