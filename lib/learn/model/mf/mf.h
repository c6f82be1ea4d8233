/* Biased matrix factorization: its tables, and the score of a user and an item. */
#ifndef PS_LEARN_MODEL_MF_MF_H
#define PS_LEARN_MODEL_MF_MF_H

#include "learn/model/fm/factors.h"

enum ps_mf_field {
	PS_USER_FIELD,
	PS_ITEM_FIELD,
	PS_MF_FIELDS
};

/* After any bias table come the items' names, and then w. */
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

/* From their rows of table w. */
float ps_mf_score(const struct ps_factors *factors, float bias, const float *user,
                  const float *item);

void ps_mf_forward(const struct ps_operands *o);
void ps_mf_backward(const struct ps_operands *o);

/* recommend.c: print the best items for --user, or else for each user in the inputs.  Items that a
 * user has there are left out. */
int ps_mf_recommend(struct ps_evaluation *e, struct ps_error *err);

#endif
