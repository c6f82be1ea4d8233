/* Finding users' best items with a matrix factorization. */
#ifndef PS_LEARN_MODEL_MF_RECOMMENDER_H
#define PS_LEARN_MODEL_MF_RECOMMENDER_H

#include "learn/model/mf/item-index.h"
#include "learn/score/pairs.h"
#include "learn/score/scorer.h"

/* Copy the embeddings of distinct features, in any order, as ps_mf_embeddings has them. */
int ps_mf_fetch(const struct ps_scorer *scorer, const uint64_t *positions, size_t count,
                float *embeddings, struct ps_error *err);

/* It holds the items as they were when it was opened.  With a file's model, threads may share it.
 */
struct ps_recommender {
	const struct ps_scorer *scorer; /* borrowed */
	struct ps_id_list items;        /* in order of position, as in the index */
	struct ps_item_index index;
};

/* Close it even after a failure. */
int ps_recommender_open(struct ps_recommender *r, const struct ps_scorer *scorer,
                        struct ps_error *err);
void ps_recommender_close(struct ps_recommender *r);

typedef int ps_answer_visitor(void *context, size_t user, const struct ps_item_query *answer,
                              struct ps_error *err);

/* Find the `top` best items that each user has not seen, on the process's pool.  The answers are
 * visited in order, on the caller's thread. */
int ps_recommend(const struct ps_recommender *r, const struct ps_pairs *seen, size_t top,
                 ps_answer_visitor *visit, void *context, struct ps_error *err);

#endif
