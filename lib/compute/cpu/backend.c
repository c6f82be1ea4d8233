/* The CPU back end.  Its work is done at once. */
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/util.h"
#include "compute/cpu/blas.h"
#include "compute/kernels.h"

enum {
	ALIGNMENT = 64,
	CELLS_AT_ONCE = 1024,
	ROWS_AT_ONCE = 4
};

#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

/* The arguments come by value, so that a loop knows that its stores leave them alone. */
#define LOOP(NAME, name)                                                                           \
	PS_KERNEL(loop_##name, (struct ps_op_args args), (args))                                   \
	{                                                                                          \
		for (size_t r = 0; r < args.rows; r++) {                                           \
			INDEPENDENT for (size_t c = 0; c < args.columns; c++)                      \
			    ps_op_##name(&args, r, c);                                             \
		}                                                                                  \
	}
#define LIST(NAME, name) [PS_##NAME] = loop_##name,

PS_ELEMENTWISE_OPERATIONS(LOOP)

static __attribute__((noinline)) void
order_bytes(const uint8_t *const *restrict rows, const uint32_t *restrict order, size_t count,
            uint8_t (*restrict ordered)[CELLS_AT_ONCE])
{
	for (size_t c = 0; c < count; c++)
#pragma GCC unroll 4
		for (size_t i = 0; i < ROWS_AT_ONCE; i++)
			ordered[i][c] = rows[i][order[c]];
}

/* No vector unit gathers bytes, so they are put in order first, several rows for each index. */
PS_KERNEL(loop_load_bytes, (struct ps_op_args args), (args))
{
	uint8_t ordered[ROWS_AT_ONCE][CELLS_AT_ONCE];
	const uint8_t *rows[ROWS_AT_ONCE];

	for (size_t r = 0; r < args.rows; r += ROWS_AT_ONCE) {
		for (size_t i = 0; i < ROWS_AT_ONCE; i++)
			rows[i] = (const uint8_t *)args.cells +
			          PS_MIN(r + i, args.rows - 1) * args.columns;
		for (size_t first = 0, count; first < args.columns; first += count) {
			count = PS_MIN(args.columns - first, CELLS_AT_ONCE);
			order_bytes(rows, args.order + first, count, ordered);
			for (size_t i = 0; i < PS_MIN(args.rows - r, ROWS_AT_ONCE); i++) {
				float *out = args.out + (r + i) * args.columns + first;

				INDEPENDENT for (size_t c = 0; c < count; c++) out[c] =
				    (float)ordered[i][c] * args.in[first + c];
			}
		}
	}
}

static void
loop_gather(struct ps_op_args args)
{
	ps_sparse_multiply(&args.sparse, args.in, args.columns, args.out);
}

static void
loop_scatter(struct ps_op_args args)
{
	ps_sparse_multiply_transposed(&args.sparse, args.in, args.columns, args.out);
}

static void
run(struct ps_device *device, enum ps_operation operation, const struct ps_op_args *args)
{
	static void (*const loops[])(struct ps_op_args) = { PS_OPERATIONS(LIST) };
	unsigned mode = ps_flush_subnormals();

	(void)device;
	loops[operation](*args);
	ps_restore_subnormals(mode);
}

static void
multiply(struct ps_device *device, const struct ps_gemm *gemm)
{
	unsigned mode = ps_flush_subnormals();

	(void)device;
	ps_blas_multiply(gemm);
	ps_restore_subnormals(mode);
}

static void *
allocate(struct ps_device *device, size_t size)
{
	(void)device;
	return aligned_alloc(ALIGNMENT, (size / ALIGNMENT + 1) * ALIGNMENT);
}

static void
release(struct ps_device *device, void *memory)
{
	(void)device;
	free(memory);
}

static void
copy(struct ps_device *device, void *to, const void *from, size_t size)
{
	(void)device;
	if (to != from)
		ps_copy(to, from, size);
}

static int
wait_for_nothing(struct ps_device *device, struct ps_error *err)
{
	(void)device;
	(void)err;
	return 0;
}

static void
close_cpu(struct ps_device *device)
{
	free(device);
}

const struct ps_device ps_cpu_device = {
	.name = "cpu",
	.is_host = true,
	.allocate = allocate,
	.release = release,
	.upload = copy,
	.download = copy,
	.multiply = multiply,
	.run = run,
	.wait = wait_for_nothing,
	.wait_downloads = wait_for_nothing,
	.close = close_cpu,
};

int
ps_cpu_open(struct ps_device **out, unsigned threads, const char *why, struct ps_error *err)
{
	if (ps_blas_load(threads, err) < 0)
		return -1;
	if (!(*out = malloc(sizeof **out)))
		return ps_fail_memory(err);
	**out = ps_cpu_device;
	snprintf((*out)->name, sizeof(*out)->name, "cpu (OpenBLAS %s, %u thread%s)%s%.100s",
	         ps_blas_kernel(), threads, threads == 1 ? "" : "s", why[0] ? ", given " : "", why);
	return 0;
}
