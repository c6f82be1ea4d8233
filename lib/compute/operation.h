/* The operations that a device runs on a matrix; kernels.h has their arithmetic. */
#ifndef PS_COMPUTE_OPERATION_H
#define PS_COMPUTE_OPERATION_H

#include <stdint.h>

#include "compute/sparse.h"

/* clang-format off */
#define PS_ELEMENTWISE_OPERATIONS(X) \
	X(FILL, fill) X(COPY, copy) X(LOAD_BYTES, load_bytes) X(LOAD_FLOATS, load_floats) \
	X(ADD_BIAS, add_bias) X(RELU, relu) X(TANH, tanh) X(RELU_BACKWARD, relu_backward) \
	X(TANH_BACKWARD, tanh_backward) X(DROPOUT, dropout) \
	X(LOGISTIC, logistic) X(SQUARED, squared) X(HINGE, hinge) X(SOFTMAX, softmax) \
	X(MOMENTUM, momentum) X(ADAGRAD, adagrad) X(ADAM, adam) \
	X(MULTIPLY, multiply) X(FM, fm) X(FM_BACKWARD, fm_backward)
#define PS_OPERATIONS(X) PS_ELEMENTWISE_OPERATIONS(X) X(GATHER, gather) X(SCATTER, scatter)
#define PS_OPERATION_NAME(NAME, name) PS_##NAME,

enum ps_operation {
	PS_OPERATIONS(PS_OPERATION_NAME)
	PS_OPERATION_COUNT
};
/* clang-format on */

/* Every pointer is the device's.  Each operation says which members it uses. */
struct ps_op_args {
	uint32_t rows, columns;
	float *out;
	const float *in;
	float scale;

	const void *cells;
	const uint32_t *order;
	struct ps_sparse_matrix sparse;

	uint32_t seed, threshold;

	uint32_t width;
	const float *loss_weights;
	float *losses;

	float *mean, *square;
	float rate, l2, mean_factor, root_factor;

	uint32_t slots;
};

#endif
