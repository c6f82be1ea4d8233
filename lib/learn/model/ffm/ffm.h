/* Field-aware factorization machines; formats/embeddings.md has the formulas. */
#ifndef PS_LEARN_MODEL_FFM_FFM_H
#define PS_LEARN_MODEL_FFM_FFM_H

#include "learn/model/fm/factors.h"

enum {
	PS_FFM_MAX_FIELDS = UINT8_MAX,
	PS_FFM_MAX_WIDTH = 16384 /* of table v */
};

/* Tables v and w follow the bias table, if there is one. */
static inline size_t
ps_ffm_table_v(const struct ps_model_config *config)
{
	return config->has_bias;
}

/* One for each listed field, and one for all others. */
static inline size_t
ps_ffm_slots(const struct ps_model_config *config)
{
	return ps_factors_of(config)->field_count + 1;
}

/* terms.c: make scores of the sums of the other terms.  In training, also derive table v. */
void ps_ffm_finish_scores(const struct ps_operands *operands);
size_t ps_ffm_scratch_floats(const struct ps_model_config *config);

#endif
