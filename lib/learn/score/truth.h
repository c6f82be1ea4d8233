/*
 * Judging a recommender by held-out pairs, as LightGCN's paper does (He et al., 2020).
 *
 *	ps_truth_read(&truth, &options, err);
 *	config->type->measure_top(scorer, &truth, 20, &figures, err);	as often as is wanted
 */
#ifndef PS_LEARN_SCORE_TRUTH_H
#define PS_LEARN_SCORE_TRUTH_H

#include "learn/core/config.h"
#include "learn/score/pairs.h"

/* Zero it to start, and free it even after a failure. */
struct ps_truth {
	struct ps_pairs held_out; /* of all the users */
	struct ps_pairs seen;     /* of those who are measured */
};

/* `held_out` is given the model's schema, and `seen` has it; neither is kept.  Without is_last
 * they can be read again, though a pipe must have no other reader for now. */
struct ps_truth_options {
	struct ps_inputs *held_out, *seen; /* the second may be NULL */
	const struct ps_model_config *config;
	size_t most_users; /* in a sample by the hash of their keys; 0 for all */
	bool is_last;
};

int ps_truth_read(struct ps_truth *truth, const struct ps_truth_options *options,
                  struct ps_error *err);
void ps_truth_free(struct ps_truth *truth);

/* The held-out items of the user that has this index among the seen. */
struct ps_sorted_keys ps_truth_of(const struct ps_truth *truth, size_t user);

struct ps_top_figures {
	uint64_t users;
	double recall, ndcg;      /* means over the users */
	uint64_t unknown_users;   /* of whom the model has learned nothing */
	uint64_t pairs;           /* the distinct held-out ones; of which these cannot be hit: */
	uint64_t seen_pairs;      /* those that are seen too, */
	uint64_t unknown_pairs;   /* and others, whose item the model lacks */
	bool has_seen;            /* some user had an item to leave out */
	uint64_t incomplete_rows; /* these two are the held-out pairs' */
	uint64_t negative_rows;
};

#endif
