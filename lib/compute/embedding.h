/*
 * The embedding layer of DeepFM.  Each feature has a row of weights; the rows of a field are
 * summed into a network's inputs, and the same rows give a factorization machine's terms.
 *
 *	ps_embedder_upload, then for each step: ps_embedder_pool, _add_pairs and _backward
 */
#ifndef PS_COMPUTE_EMBEDDING_H
#define PS_COMPUTE_EMBEDDING_H

#include "base/bytes.h"
#include "compute/device.h"

/* An embedding is in few rows, so it learns at this many times the network's rate. */
#define PS_EMBEDDING_RATE_FACTOR 8

/* A feature's row has, for each score, a linear weight and then the factors. */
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

/* Set the first two members, and zero the rest. */
struct ps_embedder {
	struct ps_device *device;
	const struct ps_embedding *shape;

	struct ps_buffer starts, columns, values, squares; /* the host's */
	struct ps_device_buffer buffers[7];
	struct ps_sparse_matrix by_row, by_slot; /* the latter has a row for each slot of a row */
	const float *row_squares;
	float *inputs, *input_deltas, *self_terms;
};

void ps_embedder_free(struct ps_embedder *e);

/* Take the host's rows, which the device has as `on_device`, with each entry's field or NULL.
 * A step has at most `batch` of them.  Return -1 when memory runs out. */
int ps_embedder_upload(struct ps_embedder *e, const struct ps_sparse_matrix *host,
                       const uint16_t *fields, struct ps_sparse_matrix on_device, size_t batch);

/* Some rows, and the device's copy of all the features' weights. */
struct ps_embedding_batch {
	uint32_t first, rows, features;
	const float *weights;
};

/* Set e->inputs. */
void ps_embedder_pool(const struct ps_embedder *e, struct ps_embedding_batch step);

/* Add the linear and the pair terms. */
void ps_embedder_add_pairs(const struct ps_embedder *e, struct ps_embedding_batch step,
                           float *scores);

/* Set the weights' gradients, given e->input_deltas and the deltas of the scores. */
void ps_embedder_backward(const struct ps_embedder *e, struct ps_embedding_batch step,
                          const float *deltas, float *gradients);

#endif
