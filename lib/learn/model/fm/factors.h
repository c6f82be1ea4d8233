/* What the models with embeddings share.  formats/embeddings.md has their formulas. */
#ifndef PS_LEARN_MODEL_FM_FACTORS_H
#define PS_LEARN_MODEL_FM_FACTORS_H

#include "learn/core/model-type.h"

enum {
	PS_MAX_FACTORS = 1024,
	PS_MAX_SLOTS = 1024
};

/* A row of table w has, for each score, a linear weight and then the factors. */
struct ps_factors {
	uint32_t count;      /* 0 in a network without embeddings */
	float centre, scale; /* a score is the centre, plus this times the model's sum */
	float pair_scale;    /* on each product of two features' factors */
	float decay;
	float init; /* with the seed, the initial rows */
	uint64_t seed;
	uint32_t field_count; /* those that ffm and deepfm tell apart, ascending */
	uint16_t fields[PS_MAX_SLOTS];
};

/* A config's own part starts with them. */
static inline struct ps_factors *
ps_factors_of(const struct ps_model_config *config)
{
	return (struct ps_factors *)config->own;
}

extern const struct ps_config_field ps_factors_field;
extern const struct ps_model_options ps_factors_options;

/* List the input's first PS_MAX_SLOTS fields, and return how many it has in all. */
uint32_t ps_factors_list_fields(const struct ps_trainer *t, struct ps_factors *factors);

/* The `is_valid` of a model that tells no fields apart. */
bool ps_factors_have_no_fields(const struct ps_model_config *config);

struct ps_table_shape ps_factors_table(const struct ps_model_config *config);
struct ps_table_shape ps_factors_bias_table(const struct ps_model_config *config);

/* A model type's functions.  `create` takes the model's count, pair scale, decay and spread. */
int ps_factors_check_options(const struct ps_train_options *o, const struct ps_model_config *config,
                             struct ps_error *err);
void ps_factors_create(const struct ps_trainer *t, struct ps_model_config *config,
                       struct ps_factors defaults);
int ps_factors_configure(struct ps_trainer *t, struct ps_model_config *config,
                         struct ps_error *err);

/* The score, given the bias plus the linear and the pair terms. */
static inline float
ps_factors_score(const struct ps_factors *factors, float sum)
{
	return factors->centre + factors->scale * sum;
}

/* Gradients are those of the loss over the square of the scale, so one rate suits any labels. */
static inline float
ps_factors_slope(const struct ps_factors *factors, float slope)
{
	return slope / factors->scale;
}

/* Before scoring, unless that is to learn: zero the rows that training never moved. */
void ps_factors_zero_untrained(const struct ps_operands *operands, float *rows);

/* Add to the gradients of the bias table, which is the first, if there is one. */
void ps_factors_derive_bias(const struct ps_operands *operands);

/* fm.c: the pair scale that suits the input; and FM's `create`, which scales the input too. */
float ps_fm_pair_scale(const struct ps_trainer *t);
int ps_fm_create(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err);

/* terms.c: set each score to its linear and pair terms, from the rows of table w; and keep the sums
 * of the factors, if there is room.  Then add to the gradients; x may now be a list. */
void ps_fm_sum_terms(const struct ps_operands *operands, const float *weights);
void ps_fm_derive_terms(const struct ps_operands *operands, const float *weights, float *gradients);

#endif
