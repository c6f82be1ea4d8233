/*
 * What dense models compute on: the CPU, or a GPU through a plug-in.
 *
 * Work is queued, and done in order.  A failure is kept, and told by the next wait.
 */
#ifndef PS_COMPUTE_DEVICE_H
#define PS_COMPUTE_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include <ps/error.h>

#include "base/thread.h"
#include "compute/operation.h"

/* Rises with any change to this file or to task.h, so that a stale plug-in is refused. */
#define PS_DEVICE_VERSION 4

/* out = a * b, for matrices stored row by row.  One that is flipped is stored transposed. */
struct ps_gemm {
	uint32_t rows, columns, depth;
	bool flip_a, flip_b;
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

	void (*multiply)(struct ps_device *device, const struct ps_gemm *product);
	void (*run)(struct ps_device *device, enum ps_operation operation,
	            const struct ps_op_args *task);
	int (*wait)(struct ps_device *device, struct ps_error *err);
	/* Wait for the downloads so far, but not for work that was queued after them. */
	int (*collect)(struct ps_device *device, struct ps_error *err);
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

/* The CPU, whose products work once ps_blas_load has. */
extern const struct ps_device ps_cpu_device;

/* Memory on a device that is used again.  Zero it to start. */
struct ps_device_buffer {
	void *memory;
	size_t size;
};

/* Each of these three returns NULL when memory runs out.  The old contents are lost. */
void *ps_device_buffer_reserve(struct ps_device *device, struct ps_device_buffer *store,
                               size_t size);

/* Where the device can read these bytes of the host's. */
const void *ps_device_buffer_input(struct ps_device *device, struct ps_device_buffer *store,
                                   const void *host, size_t size);

/* Where the device can write what a download will bring to host. */
void *ps_device_buffer_output(struct ps_device *device, struct ps_device_buffer *store, void *host,
                              size_t size);

void ps_device_buffer_free(struct ps_device *device, struct ps_device_buffer *store);

#endif
