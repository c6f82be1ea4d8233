/* As much of the CUDA runtime as the plug-in uses; mock.c runs it on the CPU. */
#ifndef MOCK_CUDA_RUNTIME_H
#define MOCK_CUDA_RUNTIME_H

#include <stddef.h>

#define __global__ /* NOLINT: CUDA's word */

typedef enum {
	cudaSuccess,
	cudaErrorMemoryAllocation,
	cudaErrorNoDevice,
	cudaErrorLaunchFailure
} cudaError_t;

enum cudaMemcpyKind {
	cudaMemcpyHostToDevice,
	cudaMemcpyDeviceToHost
};

enum {
	cudaStreamNonBlocking = 1,
	cudaEventDisableTiming = 2
};

typedef struct {
	unsigned x, y, z;
} dim3;

struct cudaDeviceProp {
	char name[256];
	struct {
		char bytes[16];
	} uuid;
};

typedef struct stream *cudaStream_t;
typedef struct event *cudaEvent_t;

extern dim3 gridDim, blockDim, blockIdx, threadIdx;

const char *cudaGetErrorString(cudaError_t error);
cudaError_t cudaGetDeviceCount(int *count);
cudaError_t cudaSetDevice(int ordinal);
cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int ordinal);
cudaError_t cudaDeviceSynchronize(void);
cudaError_t cudaMalloc(void **memory, size_t size);
cudaError_t cudaFree(void *memory);
cudaError_t cudaMallocHost(void **memory, size_t size);
cudaError_t cudaFreeHost(void *memory);
cudaError_t cudaStreamCreateWithFlags(cudaStream_t *stream, unsigned flags);
cudaError_t cudaStreamDestroy(cudaStream_t stream);
cudaError_t cudaStreamSynchronize(cudaStream_t stream);
cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags);
cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned flags);
cudaError_t cudaEventDestroy(cudaEvent_t event);
cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream);
cudaError_t cudaMemcpyAsync(void *to, const void *from, size_t size, enum cudaMemcpyKind kind,
                            cudaStream_t stream);
cudaError_t cudaLaunchKernel(const void *kernel, dim3 grid, dim3 block, void **arguments,
                             size_t shared_size, cudaStream_t stream);

#endif
