/*
 * The back-end interface of dense models.  cpu/ and cuda/ each fill in a struct ps_device.
 *
 * Work is queued, and done in order.  A failure is kept, and reported by the next wait.
 */
#ifndef PS_COMPUTE_DEVICE_H
#define PS_COMPUTE_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include <ps/error.h>

#include "compute/operation.h"

/* Rises with any change to the types here or in operation.h, so that a stale plug-in is refused. */
#define PS_DEVICE_VERSION 4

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

/* Memory on a device that is used again.  Zero it to start. */
struct ps_device_buffer {
	void *memory;
	size_t size;
};

/* Each of these three returns NULL when memory runs out.  The old contents are lost. */
void *ps_device_buffer_reserve(struct ps_device *device, struct ps_device_buffer *buffer,
                               size_t size);

/* Where the device can read these bytes of the host's. */
const void *ps_device_buffer_input(struct ps_device *device, struct ps_device_buffer *buffer,
                                   const void *host, size_t size);

/* Where the device can write what a download will bring to host; or scratch, if that is NULL. */
void *ps_device_buffer_output(struct ps_device *device, struct ps_device_buffer *buffer, void *host,
                              size_t size);

void ps_device_buffer_free(struct ps_device *device, struct ps_device_buffer *buffer);

#endif
