/*
 * CUDA on the CPU, as lazy as its rules allow: a stream does nothing until something waits for it,
 * so a missing wait gives a wrong answer.  New memory is full of NaN.
 *
 * $MOCK_GPUS is the number of cards (1), and the launch after $MOCK_LAUNCHES fails (none).
 * Processes with the same $MOCK_HOST, a number, see the same cards.
 */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compute/device.h"
#include "cublas_v2.h"

struct event {
	struct stream *stream;
	size_t count; /* of the stream's jobs that come before it */
};

struct product {
	size_t m, n, k, a_down, a_across, b_down, b_across, c_across;
	const float *a, *b;
	float alpha, beta, *c;
};

struct job {
	void (*run)(const struct job *job);
	void *to;
	const void *from;
	size_t size;
	struct event event;
	void (*kernel)(struct ps_op_args args);
	struct ps_op_args args;
	dim3 grid, block;
	struct product product;
};

enum {
	RING = 4096,
	MOST_STREAMS = 8
};

static struct stream {
	bool exists;
	size_t queued, done;
	struct job jobs[RING];
} streams[MOST_STREAMS];

struct blas {
	struct stream *stream;
};

dim3 gridDim, blockDim, blockIdx, threadIdx;

static long
setting(const char *name, long otherwise)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 10) : otherwise;
}

static void
run_to(struct stream *stream, size_t count)
{
	while (stream->done < count) {
		const struct job *job = &stream->jobs[stream->done++ % RING];

		job->run(job);
	}
}

static cudaError_t
queue(struct stream *stream, struct job job)
{
	if (stream->queued - stream->done == RING)
		run_to(stream, stream->done + 1);
	stream->jobs[stream->queued++ % RING] = job;
	return cudaSuccess;
}

const char *
cudaGetErrorString(cudaError_t error)
{
	return error == cudaErrorNoDevice ? "the mock has no card" : "the mock's card failed";
}

cudaError_t
cudaGetDeviceCount(int *count)
{
	if (setting("MOCK_GPUS", 1) == 0)
		return cudaErrorNoDevice;
	*count = (int)setting("MOCK_GPUS", 1);
	return cudaSuccess;
}

cudaError_t
cudaSetDevice(int ordinal)
{
	return ordinal < setting("MOCK_GPUS", 1) ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t
cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal)
{
	snprintf(properties->name, sizeof properties->name, "mock %d", ordinal);
	memcpy(&properties->uuid, (int[4]){ (int)setting("MOCK_HOST", 0), ordinal },
	       sizeof properties->uuid);
	return cudaSuccess;
}

cudaError_t
cudaStreamSynchronize(cudaStream_t stream)
{
	run_to(stream, stream->queued);
	return cudaSuccess;
}

cudaError_t
cudaDeviceSynchronize(void)
{
	for (size_t i = 0; i < MOST_STREAMS; i++)
		cudaStreamSynchronize(&streams[i]);
	return cudaSuccess;
}

cudaError_t
cudaMalloc(void **memory, size_t size)
{
	if (!(*memory = malloc(size)))
		return cudaErrorMemoryAllocation;
	memset(*memory, 0xff, size);
	return cudaSuccess;
}

cudaError_t
cudaFree(void *memory)
{
	cudaDeviceSynchronize();
	return cudaFreeHost(memory);
}

cudaError_t
cudaMallocHost(void **memory, size_t size)
{
	return cudaMalloc(memory, size);
}

cudaError_t
cudaFreeHost(void *memory)
{
	free(memory);
	return cudaSuccess;
}

cudaError_t
cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags)
{
	(void)flags;
	for (*stream = streams; (*stream)->exists; ++*stream)
		if (*stream + 1 == streams + MOST_STREAMS)
			abort();
	(*stream)->exists = true;
	return cudaSuccess;
}

cudaError_t
cudaStreamDestroy(cudaStream_t stream)
{
	stream->exists = false;
	return cudaSuccess;
}

cudaError_t
cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags)
{
	(void)flags;
	return (*event = calloc(1, sizeof **event)) ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t
cudaEventDestroy(cudaEvent_t event)
{
	return cudaFreeHost(event);
}

cudaError_t
cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
	*event = (struct event){ stream, stream->queued };
	return cudaSuccess;
}

static void
await(const struct job *job)
{
	run_to(job->event.stream, job->event.count);
}

cudaError_t
cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags)
{
	(void)flags;
	return queue(stream, (struct job){ await, .event = *event });
}

static void
copy(const struct job *job)
{
	memcpy(job->to, job->from, job->size);
}

cudaError_t
cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                cudaStream_t stream)
{
	(void)kind;
	return queue(stream, (struct job){ copy, to, from, .size = size });
}

/* Backwards, since threads have no order. */
static void
launch(const struct job *job)
{
	gridDim = job->grid;
	blockDim = job->block;
	for (blockIdx.x = gridDim.x; blockIdx.x-- > 0;)
		for (threadIdx.x = blockDim.x; threadIdx.x-- > 0;)
			job->kernel(job->args);
}

cudaError_t
cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments, size_t shared_size,
                 cudaStream_t stream)
{
	static long launches;
	struct job job = { launch, .args = *(struct ps_op_args *)arguments[0], grid, block };

	if (launches++ == setting("MOCK_LAUNCHES", -1) || !grid.x || !block.x || shared_size)
		return cudaErrorLaunchFailure;
	memcpy(&job.kernel, &kernel, sizeof kernel);
	return queue(stream, job);
}

const char *
cublasGetStatusString(cublasStatus_t status)
{
	return status == CUBLAS_STATUS_SUCCESS ? "success" : "an invalid value";
}

cublasStatus_t
cublasCreate(cublasHandle_t *blas)
{
	return (*blas = calloc(1, sizeof **blas)) ? CUBLAS_STATUS_SUCCESS
	                                          : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t
cublasDestroy(cublasHandle_t blas)
{
	free(blas);
	return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t
cublasSetStream(cublasHandle_t blas, cudaStream_t stream)
{
	blas->stream = stream;
	return CUBLAS_STATUS_SUCCESS;
}

static void
multiply(const struct job *job)
{
	const struct product *p = &job->product;

	for (size_t j = 0; j < p->n; j++)
		for (size_t i = 0; i < p->m; i++) {
			float sum = 0, *c = &p->c[i + j * p->c_across];

			for (size_t l = 0; l < p->k; l++)
				sum += p->a[i * p->a_down + l * p->a_across] *
				       p->b[l * p->b_down + j * p->b_across];
			*c = p->alpha * sum + (p->beta != 0 ? p->beta * *c : 0);
		}
}

/* Matrices are stored column by column. */
cublasStatus_t
cublasSgemm(cublasHandle_t blas, cublasOperation_t form_a, cublasOperation_t form_b, int m, int n,
            int k, const float *alpha, const float *a, int lda, const float *b, int ldb,
            const float *beta, float *c, int ldc)
{
	bool flip_a = form_a == CUBLAS_OP_T, flip_b = form_b == CUBLAS_OP_T;

	if (lda < (flip_a ? k : m) || ldb < (flip_b ? n : k) || ldc < m)
		return CUBLAS_STATUS_INVALID_VALUE;
	queue(blas->stream,
	      (struct job){ multiply, .product = { m, n, k, flip_a ? lda : 1, flip_a ? 1 : lda,
	                                           flip_b ? ldb : 1, flip_b ? 1 : ldb, ldc, a, b,
	                                           *alpha, *beta, c } });
	return CUBLAS_STATUS_SUCCESS;
}
