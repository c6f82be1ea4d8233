/*
 * The CUDA back end.  One stream computes and another copies, through pinned memory.
 * This keeps to what C and C++ share, so that the tests can run it over a mock of CUDA.
 */
#include <cublas_v2.h>
#include <cuda_runtime.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "compute/kernels.h"
#include "compute/device.h"

#ifdef __cplusplus
#define EXPORT extern "C" __attribute__((visibility("default")))
#else
#define EXPORT __attribute__((visibility("default")))
#endif

enum {
	BLOCK_THREADS = 256,
	MAX_BLOCKS = 4096,
	MAX_DOWNLOADS = 16,
	PINNED_ALIGNMENT = 256
};

/* A download that is on its way to pinned memory. */
struct pending {
	void *to;
	const char *pinned;
	size_t size;
};

struct gpu {
	struct ps_device device;
	int claim; /* a socket whose name tells the host's other workers that this card is in use */
	cudaStream_t computing, copying;
	cudaEvent_t event;
	cublasHandle_t blas;
	char *pinned;
	size_t pinned_size, pinned_used;
	struct pending downloads[MAX_DOWNLOADS];
	size_t download_count;
	const char *failure; /* the first */
};

#define KERNEL(NAME, name)                                                                         \
	static __global__ void kernel_##name(struct ps_op_args args)                                  \
	{                                                                                          \
		size_t count = (size_t)args.rows * args.columns;                                   \
		size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;                          \
                                                                                                   \
		for (; i < count; i += (size_t)gridDim.x * blockDim.x)                             \
			ps_op_##name(&args, i / args.columns, i % args.columns);                 \
	}
#define LIST(NAME, name) (const void *)kernel_##name,

PS_OPERATIONS(KERNEL)

/* These two return whether all is well so far. */
static bool
check(struct gpu *g, cudaError_t status)
{
	if (status != cudaSuccess && !g->failure)
		g->failure = cudaGetErrorString(status);
	return !g->failure;
}

static bool
check_blas(struct gpu *g, cublasStatus_t status)
{
	if (status != CUBLAS_STATUS_SUCCESS && !g->failure)
		g->failure = cublasGetStatusString(status);
	return !g->failure;
}

static int
fail(struct ps_error *err, const char *what, const char *why)
{
	err->kind = PS_ERROR_FAILURE;
	snprintf(err->text, sizeof err->text, "%s: %s", what, why);
	return -1;
}

/* Have one stream wait for all that the other has been given. */
static void
order_streams(struct gpu *g, cudaStream_t waiter, cudaStream_t awaited)
{
	check(g, cudaEventRecord(g->event, awaited));
	check(g, cudaStreamWaitEvent(waiter, g->event, 0));
}

static void
finish_copies(struct gpu *g)
{
	if (check(g, cudaStreamSynchronize(g->copying)))
		for (size_t i = 0; i < g->download_count; i++)
			memcpy(g->downloads[i].to, g->downloads[i].pinned, g->downloads[i].size);
	g->download_count = 0;
	g->pinned_used = 0;
}

/* Pinned memory for one copy, or NULL.  It grows until it holds all that comes between waits. */
static char *
stage(struct gpu *g, size_t size)
{
	size_t wanted;

	size = (size + PINNED_ALIGNMENT - 1) / PINNED_ALIGNMENT * PINNED_ALIGNMENT;
	wanted = g->pinned_used + size;
	if (wanted > g->pinned_size || g->download_count == MAX_DOWNLOADS)
		finish_copies(g);
	if (wanted > g->pinned_size && check(g, cudaFreeHost(g->pinned))) {
		g->pinned = NULL;
		g->pinned_size = 2 * wanted;
		check(g, cudaMallocHost((void **)&g->pinned, g->pinned_size));
	}
	if (g->failure)
		return NULL;
	g->pinned_used += size;
	return g->pinned + g->pinned_used - size;
}

static void
upload(struct ps_device *device, void *to, const void *from, size_t size)
{
	struct gpu *g = (struct gpu *)device;
	char *pinned = size ? stage(g, size) : NULL;

	if (!pinned)
		return;
	memcpy(pinned, from, size);
	check(g, cudaMemcpyAsync(to, pinned, size, cudaMemcpyHostToDevice, g->copying));
	order_streams(g, g->computing, g->copying);
}

static void
download(struct ps_device *device, void *to, const void *from, size_t size)
{
	struct gpu *g = (struct gpu *)device;
	char *pinned = size ? stage(g, size) : NULL;
	struct pending pending = { to, pinned, size };

	if (!pinned)
		return;
	order_streams(g, g->copying, g->computing);
	check(g, cudaMemcpyAsync(pinned, from, size, cudaMemcpyDeviceToHost, g->copying));
	g->downloads[g->download_count++] = pending;
}

/* cuBLAS stores by columns, so it is asked for transpose(b) * transpose(a). */
static void
multiply(struct ps_device *device, const struct ps_gemm *p)
{
	struct gpu *g = (struct gpu *)device;
	int m = (int)p->rows, n = (int)p->columns, k = (int)p->depth;
	const float one = 1, zero = 0;

	if (!g->failure)
		check_blas(g, cublasSgemm(g->blas, p->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N,
		                          p->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N, n, m, k, &one, p->b,
		                          p->transpose_b ? k : n, p->a, p->transpose_a ? m : k, &zero, p->out,
		                          n));
}

static void
run(struct ps_device *device, enum ps_operation operation, const struct ps_op_args *args)
{
	static const void *const kernels[] = { PS_OPERATIONS(LIST) };
	struct gpu *g = (struct gpu *)device;
	size_t blocks = (size_t)args->rows * args->columns / BLOCK_THREADS + 1;
	dim3 grid = { blocks < MAX_BLOCKS ? (unsigned)blocks : (unsigned)MAX_BLOCKS, 1, 1 };
	dim3 block = { BLOCK_THREADS, 1, 1 };
	void *arguments[] = { (void *)args };

	if (!g->failure)
		check(g, cudaLaunchKernel(kernels[operation], grid, block, arguments, 0, g->computing));
}

static int
wait_for_all(struct ps_device *device, struct ps_error *err)
{
	struct gpu *g = (struct gpu *)device;

	finish_copies(g);
	return check(g, cudaStreamSynchronize(g->computing)) ? 0 : fail(err, device->name, g->failure);
}

static int
wait_downloads(struct ps_device *device, struct ps_error *err)
{
	struct gpu *g = (struct gpu *)device;

	finish_copies(g);
	return g->failure ? fail(err, device->name, g->failure) : 0;
}

static void *
allocate(struct ps_device *device, size_t size)
{
	void *memory;

	(void)device;
	return cudaMalloc(&memory, size) == cudaSuccess ? memory : NULL;
}

static void
release(struct ps_device *device, void *memory)
{
	check((struct gpu *)device, cudaFree(memory));
}

static void
close_gpu(struct ps_device *device)
{
	struct gpu *g = (struct gpu *)device;

	cudaDeviceSynchronize();
	if (g->blas)
		cublasDestroy(g->blas);
	if (g->event)
		cudaEventDestroy(g->event);
	if (g->computing)
		cudaStreamDestroy(g->computing);
	if (g->copying)
		cudaStreamDestroy(g->copying);
	cudaFreeHost(g->pinned);
	if (g->claim >= 0)
		close(g->claim);
	free(g);
}

/* Return false if the card already has a user of that number.  An abstract socket's name is free
 * again when its process dies, and a UUID is the same whichever cards a process may see. */
static bool
claim(struct gpu *g, int ordinal, unsigned user)
{
	struct cudaDeviceProp properties;
	struct sockaddr_un name;
	char *at = name.sun_path + 1;

	if (!check(g, cudaGetDeviceProperties(&properties, ordinal)))
		return true;
	memset(&name, 0, sizeof name);
	name.sun_family = AF_UNIX;
	at += snprintf(at, 32, "ps-gpu-%u-", user);
	memcpy(at, &properties.uuid, sizeof properties.uuid);
	return bind(g->claim, (const struct sockaddr *)&name, sizeof name) == 0 || errno != EADDRINUSE;
}

/* Ranks cannot decide this: those of one host need not follow one another, or be of one job. */
static int
choose_gpu(struct gpu *g, unsigned count)
{
	unsigned tried = 0;

	g->claim = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	while (!claim(g, (int)(tried % count), tried / count))
		tried++;
	return (int)(tried % count);
}

static bool
start(struct gpu *g, int ordinal)
{
	struct cudaDeviceProp properties;

	if (!check(g, cudaSetDevice(ordinal)) ||
	    !check(g, cudaGetDeviceProperties(&properties, ordinal)))
		return false;
	snprintf(g->device.name, sizeof g->device.name, "cuda %d (%.100s)", ordinal, properties.name);
	return check(g, cudaStreamCreateWithFlags(&g->computing, cudaStreamNonBlocking)) &&
	       check(g, cudaStreamCreateWithFlags(&g->copying, cudaStreamNonBlocking)) &&
	       check(g, cudaEventCreateWithFlags(&g->event, cudaEventDisableTiming)) &&
	       check_blas(g, cublasCreate(&g->blas)) &&
	       check_blas(g, cublasSetStream(g->blas, g->computing));
}

/* A card that these kernels were not compiled for shows only when one is launched. */
static bool
can_launch(struct gpu *g)
{
	static struct ps_op_args nothing;

	run(&g->device, PS_FILL, &nothing);
	return check(g, cudaStreamSynchronize(g->computing));
}

EXPORT ps_plugin_open_fn ps_cuda_open;

int
ps_cuda_open(struct ps_device **out, unsigned version, struct ps_error *err)
{
	const struct ps_device device = { "",       false, allocate,     release, upload,   download,
		                          multiply, run,   wait_for_all, wait_downloads, close_gpu };
	int count = 0;
	cudaError_t status = cudaGetDeviceCount(&count);
	struct gpu *g;

	if (version != PS_DEVICE_VERSION)
		return fail(err, "the CUDA plug-in is of another version", "build it again");
	if (status != cudaSuccess || count == 0)
		return fail(err, "no usable GPU",
		            status != cudaSuccess ? cudaGetErrorString(status) : "none found");
	if (!(g = (struct gpu *)calloc(1, sizeof *g)))
		return fail(err, "no usable GPU", "out of memory");
	g->device = device;
	if (!start(g, choose_gpu(g, (unsigned)count)) || !can_launch(g)) {
		fail(err, "no usable GPU", g->failure);
		close_gpu(&g->device);
		return -1;
	}
	*out = &g->device;
	return 0;
}
