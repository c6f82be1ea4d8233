/* What the models with embeddings share: fm, mf and deepfm.  formats/embeddings.md has formulas. */
#ifndef PS_LEARN_MODEL_FM_FACTORS_H
#define PS_LEARN_MODEL_FM_FACTORS_H

#include "base/bytes.h"

enum {
	PS_MOST_FACTORS = 1024,
	PS_MOST_SLOTS = 1024
};

/* A row of table w has, for each score, a linear weight and then the factors. */
struct ps_factors {
	uint32_t count;      /* 0 in any other kind of model */
	float centre, scale; /* a score is the centre, plus this times the model's sum */
	float pair_scale;    /* on each product of two features' factors */
	float decay;
	float init; /* with the seed, the initial rows */
	uint64_t seed;
	uint32_t field_count; /* those that a DeepFM's network tells apart, ascending */
	uint16_t fields[PS_MOST_SLOTS];
};

struct ps_model_config;
struct ps_operands;
struct ps_table_shape;

void ps_factors_encode(const struct ps_factors *factors, struct ps_buffer *out);

/* Bad bytes set in->failed. */
void ps_factors_decode(struct ps_factors *factors, struct ps_bytes *in);

/* Whether decoded notes have factors just if their kind of model does, and all that those need. */
bool ps_factors_suit(const struct ps_model_config *notes);

struct ps_table_shape ps_factors_table(const struct ps_model_config *notes);

/* Of a DeepFM's network. */
uint64_t ps_factors_inputs(const struct ps_model_config *notes);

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

/* fm.c: a row's linear and pair terms, from the weights of one score in the first column's row. */
float ps_fm_sum(const struct ps_operands *operands, uint32_t row, const float *weights);

#endif
