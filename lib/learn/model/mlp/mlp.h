/* Multi-layer perceptrons, alone and in DeepFM; formats/network.md specifies them. */
#ifndef PS_LEARN_MODEL_MLP_MLP_H
#define PS_LEARN_MODEL_MLP_MLP_H

#include "compute/network.h"
#include "learn/model/fm/factors.h"
#include "learn/model/mlp/update.h"

enum {
	PS_UPPER_WIDTH = 256 /* of the rows into which the upper layers are cut */
};

struct ps_mlp {
	uint32_t depth, hidden[PS_MAX_LAYERS];
	bool is_tanh;
	float dropout;
	float score_scale; /* a score is the last layer's output times this, */
	float centre;      /* plus this; DeepFM has its own among the factors' */
	float first_init;  /* with the seed, the initial weights of the first layer */
	uint64_t seed;
	const struct ps_update_rule *update;
};

/* A config's own part. */
struct ps_network_config {
	struct ps_factors factors;
	struct ps_mlp mlp;
};

static inline struct ps_mlp *
ps_mlp_of(const struct ps_model_config *config)
{
	return &((struct ps_network_config *)config->own)->mlp;
}

static inline float
ps_network_centre(const struct ps_model_config *config)
{
	return ps_factors_of(config)->count ? ps_factors_of(config)->centre
	                                    : ps_mlp_of(config)->centre;
}

#define PS_NETWORK_TRAITS                                                                          \
	(PS_HAS_LOSS | PS_TAKES_SOFTMAX | PS_TAKES_SCHEDULE | PS_SCALES_VALUES | PS_SHUFFLES)
#define PS_NETWORK_SOLVER "adam"

/* config.c */
extern const struct ps_config_field ps_mlp_field;
struct ps_architecture ps_mlp_architecture(const struct ps_model_config *config);

/* mlp.c: set sums to one row's outputs.  They start as the first layer's, less the biases; or else
 * spare has the pooled embeddings.  Both have room for any layer; `upper` is in order of key. */
void ps_mlp_forward(const struct ps_architecture *a, const float *biases, const float *upper,
                    float *sums, float *spare);
size_t ps_mlp_tables(const struct ps_model_config *config, struct ps_table_shape *shapes);

/* options.c: a model type's functions.  `create` leaves the first layer's spread to the caller. */
extern const struct ps_model_options ps_mlp_options;
int ps_mlp_check_options(const struct ps_train_options *o, const struct ps_model_config *config,
                         struct ps_error *err);
void ps_mlp_create(const struct ps_train_options *o, struct ps_model_config *config);
int ps_mlp_configure(struct ps_trainer *t, struct ps_model_config *config, struct ps_error *err);

/* options.c: the rows in one step of the solver; the steps between pushes; and where they run. */
uint32_t ps_mlp_batch(const struct ps_train_options *o);
uint32_t ps_mlp_local_steps(const struct ps_train_options *o, const struct ps_update_rule *update);
enum ps_device_choice ps_mlp_device(const struct ps_train_options *o);

/* trainer.c */
extern const struct ps_minibatch_ops ps_network_ops;
void ps_network_report(const struct ps_trainer *t, const struct ps_job_summary *summary, FILE *out);

#endif
