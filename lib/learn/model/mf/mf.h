/* Biased matrix factorization: its tables, and the score of a user and an item. */
#ifndef PS_LEARN_MODEL_MF_MF_H
#define PS_LEARN_MODEL_MF_MF_H

#include "learn/model/fm/factors.h"
#include "learn/score/pairs.h"

enum {
	PS_MF_FIELDS = PS_ITEM_FIELD + 1
};

/* After any bias table come the names, and then w. */
static inline size_t
ps_mf_table_items(const struct ps_model_config *config)
{
	return config->has_bias;
}

static inline size_t
ps_mf_table_w(const struct ps_model_config *config)
{
	return ps_mf_table_items(config) + 1;
}

/* forward-backward.c: turn a batch's weights, in place, into an embedding for each feature: its
 * bias, then its factors.  One that training never moved is zeros.  Every score comes from these.
 */
const float *ps_mf_embeddings(const struct ps_operands *o);

/* centre + scale·(bias + their two biases + pair_scale·the product of their factors) */
float ps_mf_score(const struct ps_factors *factors, float bias, const float *user,
                  const float *item);

void ps_mf_forward(const struct ps_operands *o);
void ps_mf_backward(const struct ps_operands *o);

/* The model type's functions for ps-eval, in print-top.c, measure-top.c and vectors.c. */
int ps_mf_print_top(struct ps_evaluation *e, struct ps_error *err);
int ps_mf_measure_top(const struct ps_scorer *scorer, const struct ps_truth *truth, size_t top,
                      struct ps_top_figures *figures, struct ps_error *err);
int ps_mf_write_vectors(const struct ps_scorer *scorer, const char *path, struct ps_error *err);

#endif
