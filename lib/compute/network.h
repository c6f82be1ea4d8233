/* A multi-layer perceptron or a DeepFM on a device: its gradient, or several steps of a solver. */
#ifndef PS_COMPUTE_NETWORK_H
#define PS_COMPUTE_NETWORK_H

#include "compute/device.h"
#include "compute/schedule.h"

enum {
	PS_MAX_LAYERS = 64,
	PS_MAX_UNITS = 16384
};

/* A matrix has a row for each input of its layer, and a column for each unit. */
enum ps_tensor {
	PS_BIASES, /* of every layer in turn */
	PS_UPPER,  /* the matrices of every layer but the first, in turn */
	PS_FIRST,  /* the first layer's matrix; or the embeddings, and that matrix leads PS_UPPER */
	PS_TENSORS
};

/* An embedding is in few rows, so it learns at this many times the network's rate. */
#define PS_EMBEDDING_RATE_FACTOR 8

/* The embedding layer of DeepFM.  Each feature has a row of weights; the rows of a field are summed
 * into the network's inputs, and the same rows give a factorization machine's terms.
 * A row has, for each score, a linear weight and then the factors. */
struct ps_embedding {
	uint32_t factors, scores; /* 0 in a network that has none */
	float pair_scale, decay;
	uint32_t field_count;
	const uint16_t *fields; /* ascending; each has a slot, and all others share one more */
};

static inline uint32_t
ps_embedding_width(const struct ps_embedding *e)
{
	return e->scores * (1 + e->factors);
}

/* The inputs that it gives the network. */
static inline uint32_t
ps_embedding_inputs(const struct ps_embedding *e)
{
	return (e->field_count + 1) * ps_embedding_width(e);
}

uint32_t ps_embedding_slot(const struct ps_embedding *e, uint16_t field);

struct ps_architecture {
	uint32_t depth;                    /* hidden layers; at least 1 */
	uint32_t units[PS_MAX_LAYERS + 1]; /* of each, and then the number of scores */
	enum ps_operation activation, loss;
	float dropout;
	struct ps_embedding embedding; /* of a DeepFM, whose rows are sparse */
	float centre, scale;           /* of the scores, for PS_POISSON */
};

/* The floats that the layers below this one take in PS_BIASES, and in PS_UPPER. */
size_t ps_bias_offset(const struct ps_architecture *a, uint32_t layer);
size_t ps_upper_offset(const struct ps_architecture *a, uint32_t layer);

/* Rows to learn from, all in the host's memory. */
struct ps_examples {
	uint32_t rows, inputs;
	struct ps_sparse_matrix sparse; /* unless there are cells */
	const void *cells;              /* [rows][inputs], of cell_size 1 or 4 */
	uint32_t cell_size;
	const uint32_t *order; /* input i is column order[i] of the cells, */
	const float *scales;   /* times scales[i] */
	const float *targets;
	const float *loss_weights; /* of each row in its step's gradient */
	const uint16_t *fields;    /* of each entry, for embeddings; NULL: all 0 */
};

/* The arguments and the results of one ps_network_train. */
struct ps_network_request {
	struct ps_examples examples;
	uint64_t seed; /* for dropout */
	const float *weights[PS_TENSORS];
	float *results[PS_TENSORS];
	float *losses; /* of each row, before it was learned from */

	/* With a batch of 0 the results are the gradient over all rows.  Otherwise they are the
	 * weights after a step for each batch, by a solver that starts afresh. */
	uint32_t batch;
	enum ps_operation solver;
	float rate, l2;
	struct ps_schedule schedule;
	uint64_t steps_taken;

	/* Unless NULL, and with a batch of 0: called once all results but PS_FIRST's are there. */
	int (*on_upper)(void *context, struct ps_error *err);
	void *context;
};

struct ps_network;

/* The device is borrowed.  NULL when memory runs out. */
struct ps_network *ps_network_new(struct ps_device *device, const struct ps_architecture *a);
void ps_network_free(struct ps_network *network);

int ps_network_train(struct ps_network *network, const struct ps_network_request *request,
                     struct ps_error *err);

#endif
