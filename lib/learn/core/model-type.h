/* What a kind of model provides.  Each is one file, and one row of the table in learner.c. */
#ifndef PS_LEARN_CORE_MODEL_TYPE_H
#define PS_LEARN_CORE_MODEL_TYPE_H

#include "compute/sparse.h"
#include "learn/core/config.h"
#include "learn/core/dense-keys.h"
#include "store/rule/spec.h"

enum {
	PS_MOST_TABLES = 8
};

struct ps_table_shape {
	const char *name;
	uint32_t width;
	bool by_feature;  /* a row for each key of the input; else one row, of key 0 */
	uint32_t rows;    /* or, in at most one table, this many, of keys from 0 */
	float init;       /* initial weights are uniform within this of 0 */
	bool penalised;   /* by --l1 and --l2 */
	const char *rule; /* where there is no solver to give it */
	bool is_aside;    /* it describes features: bounded as they are, and never pulled */
};

/* One batch.  A table by feature has a row here for each column of x. */
struct ps_operands {
	const struct ps_model_config *notes;
	struct ps_sparse_matrix x;
	float *weights[PS_MOST_TABLES], *gradients[PS_MOST_TABLES];
	const uint64_t *features; /* the position of each column of x */
	size_t feature_count;
	const struct ps_span *span; /* of the table that has `rows`, */
	float *spare;               /* and room for two copies of it */
	float *scores, *slopes;     /* ps_config_outputs for each row of x */
	const uint16_t *fields;     /* of each entry of x, or NULL for all 0 */
	bool learns;                /* gradients will follow the scores */
};

struct ps_model_type {
	const char *name;

	/* Describe the tables, in the order of their names, and return how many there are. */
	size_t (*tables)(const struct ps_model_config *notes, struct ps_table_shape *shapes);

	/* Set the scores from the weights. */
	void (*score)(const struct ps_operands *operands);

	/* Add to the gradients, given the slopes: the loss's derivatives by the scores.
	 * NULL for a network, which a tutor trains. */
	void (*add_gradients)(const struct ps_operands *operands);

	uint32_t factors; /* the default, in a model with embeddings */
	bool is_network;
};

extern const struct ps_model_type ps_fm_model, ps_mf_model, ps_deepfm_model;

/* The option to suggest when there are more than two classes. */
static inline const char *
ps_advice_on_classes(const struct ps_model_type *learner)
{
	return learner == &ps_mf_model ? "--model fm --loss softmax" : "--loss softmax";
}
extern const struct ps_model_type ps_mlp_model;
extern const struct ps_model_type ps_linear_model;
extern const struct ps_model_type ps_sketch_model; /* has only tables, and no loss or solver */
extern const struct ps_model_type ps_lda_model;    /* has scores too */

/* A feature that was never learned from must count for nothing, but the shards give it noise.
 * Zero each row of `stride` floats that starts as the spec's would; `initial` has room for one. */
void ps_zero_untrained(const struct ps_operands *operands, const struct ps_table_spec *spec,
                       size_t stride, float *rows, float *initial);

/* NULL for an unknown name. */
const struct ps_model_type *ps_model_type_named(const char *name);

#endif
