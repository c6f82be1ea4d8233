/* What the notes say of a multi-layer perceptron; formats/model-config.md specifies it. */
#ifndef PS_LEARN_MODEL_MLP_MLP_H
#define PS_LEARN_MODEL_MLP_MLP_H

#include "base/bytes.h"
#include "compute/network.h"
#include "learn/model/mlp/update.h"

enum {
	PS_UPPER_WIDTH = 256 /* of the rows into which the upper layers are cut */
};

struct ps_mlp {
	uint32_t depth; /* 0 in any other kind of model */
	uint32_t hidden[PS_MAX_LAYERS];
	bool is_tanh;
	float dropout;
	float score_scale; /* a score is the last layer's output times this, */
	float centre;      /* plus this; DeepFM has its own among the factors' */
	float first_init;  /* with the seed, the initial weights of the first layer */
	uint64_t seed;
	const struct ps_update_rule *update;
};

struct ps_model_config;

struct ps_architecture ps_mlp_architecture(const struct ps_model_config *notes);

/* For scoring one row: out = in * matrix. */
void ps_mlp_multiply(const float *in, size_t inputs, const float *matrix, size_t units, float *out);

/* Replace the first layer's sums, less their biases, with the last layer's outputs.  The weights
 * are in the order of their keys; sums and spare have room for any layer. */
void ps_mlp_forward(const struct ps_architecture *a, const float *biases, const float *upper,
                    float *sums, float *spare);

void ps_mlp_encode(const struct ps_mlp *mlp, struct ps_buffer *out);

/* Bad bytes set in->failed.  Return false for a name that this version does not know. */
bool ps_mlp_decode(struct ps_mlp *mlp, struct ps_bytes *in);

#endif
