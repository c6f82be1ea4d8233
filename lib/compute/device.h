/*
 * The back-end interface of dense models.  cpu/ and cuda/ each fill in a struct ps_device.
 *
 * Work is queued, and done in order.  A failure is kept, and reported by the next wait.
 */
#ifndef PS_COMPUTE_DEVICE_H
#define PS_COMPUTE_DEVICE_H

#include <ps/error.h>

#include "compute/sparse.h"

/* Rises with any change to the types here or in sparse.h, so that a stale plug-in is refused. */
#define PS_DEVICE_VERSION 6

/* The operations that a device runs on a matrix; kernels.h has their arithmetic. */
/* clang-format off */
#define PS_ELEMENTWISE_OPERATIONS(X) \
	X(FILL, fill) X(COPY, copy) X(LOAD_FLOATS, load_floats) \
	X(ADD_BIAS, add_bias) X(RELU, relu) X(TANH, tanh) X(RELU_BACKWARD, relu_backward) \
	X(TANH_BACKWARD, tanh_backward) X(DROPOUT, dropout) \
	X(LOGISTIC, logistic) X(SQUARED, squared) X(POISSON, poisson) X(HINGE, hinge) \
	X(SOFTMAX, softmax) \
	X(MOMENTUM, momentum) X(ADAGRAD, adagrad) X(ADAM, adam) \
	X(MULTIPLY, multiply) X(FM, fm) X(FM_BACKWARD, fm_backward)
#define PS_OPERATIONS(X) \
	PS_ELEMENTWISE_OPERATIONS(X) X(LOAD_BYTES, load_bytes) X(GATHER, gather) X(SCATTER, scatter)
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
	float centre;

	float *mean, *square;
	float rate, l2, mean_factor, root_factor;

	uint32_t slots;
};

/* out = a * b, for matrices stored row by row. */
struct ps_gemm {
	uint32_t rows, columns, depth;
	bool transpose_a, transpose_b;
	const float *a, *b;
	float *out;
};

struct ps_device {
	char name[160];
	bool is_host; /* it computes on the caller's memory, so nothing need be copied */

	void *(*allocate)(struct ps_device *device, size_t size); /* NULL when memory runs out */
	void (*release)(struct ps_device *device, void *memory);

	/* An upload may overtake queued work, none of which may use its target. */
	void (*upload)(struct ps_device *device, void *to, const void *from, size_t size);

	/* Later work may overtake a download, and must leave its source alone until the wait. */
	void (*download)(struct ps_device *device, void *to, const void *from, size_t size);

	void (*multiply)(struct ps_device *device, const struct ps_gemm *gemm);
	void (*run)(struct ps_device *device, enum ps_operation operation,
	            const struct ps_op_args *args);
	int (*wait)(struct ps_device *device, struct ps_error *err);
	/* Wait for the downloads so far, but not for work that was queued after them. */
	int (*wait_downloads)(struct ps_device *device, struct ps_error *err);
	void (*close)(struct ps_device *device);
};

/* A plug-in exports this as ps_cuda_open.  It takes a GPU that is free, if there is one. */
typedef int ps_plugin_open_fn(struct ps_device **out, unsigned version, struct ps_error *err);

enum ps_device_choice {
	PS_DEVICE_CPU = 1,
	PS_DEVICE_CUDA,
	PS_DEVICE_AUTO /* a GPU if one is usable; the device's name says why not */
};

/* With 0 threads, the CPU takes as many as ps_default_threads. */
int ps_device_open(struct ps_device **out, enum ps_device_choice choice, unsigned threads,
                   struct ps_error *err);

/* The back ends, for ps_device_open.  why, unless it is "", says why there is no GPU. */
int ps_cpu_open(struct ps_device **out, unsigned threads, const char *why, struct ps_error *err);
int ps_cuda_load(struct ps_device **out, struct ps_error *err);

/* The CPU without opening it: all but multiply, which needs ps_blas_load. */
extern const struct ps_device ps_cpu_device;

#endif
