/*
 * The draws of collapsed Gibbs sampling.  A token is in a document and of a word, and takes topic k
 * in proportion to
 *
 *	(n_dk + alpha) * (n_wk + beta) / (n_k + V * beta)
 *
 * where the counts leave it out.  Documents and words play the same part in that.  Tokens are taken
 * by one of the two, the outer, whose factor and the divisor make q_k.  The inner one's count times
 * q_k is summed over the few topics that it has.  For its prior, the sum of all q_k is kept in a
 * tree, since it changes in only two places a token.  That split is from Yu et al., "A scalable
 * asynchronous distributed algorithm for topic modeling", 2015.  A dense row needs no tree.
 *
 * A draw does not start afresh.  Lay the row's weights round a circle: the token lies somewhere in
 * its topic's arc, and moves about half way round.  That keeps the distribution as a fresh draw
 * would, but the token seldom keeps its topic, and a quarter fewer passes are needed.  See Neal,
 * "Modifying Gibbs sampling to avoid self transitions", 2024.  It goes to the tree as often as a
 *fresh draw does; and one that lies in the prior's part of its topic's weight is drawn afresh.
 *
 * Each draw waits for the one before it, so several streams draw together, each with its own outer
 * row.  A stream may see n_k a little late, as lanes do.
 */
#ifndef PS_LEARN_MODEL_LDA_GIBBS_H
#define PS_LEARN_MODEL_LDA_GIBBS_H

#include "learn/model/lda/topic-counts.h"

enum {
	PS_GIBBS_STREAMS = 8
};

struct ps_gibbs_stream {
	uint32_t outer, token, end;
	int32_t *counts;          /* for each topic, */
	float *q;                 /* as is this */
	uint64_t *marks;          /* for each branch, a bit for each count that may not be 0 */
	double sum, *branch_sums; /* of q, unless the inner rows are dense */

	/* The draw under way, if an inner row is held. */
	struct ps_topic_count_place *held;
	struct ps_topic_count_row row;
	float *running; /* for each place, the weights up to it in its column */
};

/* Some tokens, by their outer row.  Rows of both kinds follow the new topics. */
struct ps_token_order {
	uint32_t count;             /* of outer rows */
	const uint32_t *starts;     /* where each one's tokens start */
	const uint32_t *inner_rows; /* each token's inner row; PS_CORPUS_PADDING more may be read */
	uint16_t *topics;
	struct ps_topic_counts outer, inner;
	float outer_prior, inner_prior;
};

/* Zero it to start. */
struct ps_gibbs {
	uint32_t topics, count, branches;
	uint64_t generator;
	uint16_t *listed; /* the topics of an outer row that is being returned */
	int32_t *own;     /* each topic's tokens in this lane, */
	float *others;    /* and all its others, plus V * beta */
	struct ps_gibbs_stream streams[PS_GIBBS_STREAMS];
	struct ps_token_order order; /* the present one, */
	uint32_t taken;              /* and how many of its outer rows have been */
};

/* Return -1 when memory runs out. */
int ps_gibbs_open(struct ps_gibbs *g, uint32_t topics, uint32_t count);
void ps_gibbs_free(struct ps_gibbs *g);

/* Draw the tokens' topics anew.  Earlier calls matter only through the topics. */
void ps_gibbs_draw(struct ps_gibbs *g, const struct ps_token_order *order, uint64_t seed);

#endif
