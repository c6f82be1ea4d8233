/*
 * usage: check-gpu [compare|time]
 * Compare the CUDA plug-in with the CPU, operation by operation and over whole runs; or print the
 * seconds that it takes for an epoch.  It needs no OpenBLAS: the CPU's products are plain loops.
 */
#include <err.h>
#include <stdio.h>

#include "base/time.h"
#include "base/util.h"
#include "problem.h"

#define NAME(NAME, name) #name,

enum {
	LOSSES = PS_SOFTMAX - PS_LOGISTIC + 1,
	ROWS = 64,
	COLUMNS = 67,
	WIDTH = 5,
	FLOATS_USED = ROWS * COLUMNS * WIDTH,
	EPOCH_ROWS = 60000,
	EPOCH_BATCH = 128
};

static struct ps_device cpu, *gpu;
static struct ps_error error;
static int failures;

static void
plain_multiply(struct ps_device *device, const struct ps_gemm *p)
{
	(void)device;
	for (size_t i = 0; i < p->rows; i++)
		for (size_t j = 0; j < p->columns; j++) {
			double sum = 0;

			for (size_t k = 0; k < p->depth; k++)
				sum +=
				    (double)
				        p->a[p->transpose_a ? k * p->rows + i : i * p->depth + k] *
				    p->b[p->transpose_b ? j * p->depth + k : k * p->columns + j];
			p->out[i * p->columns + j] = (float)sum;
		}
}

/* NaN on either side is infinitely far. */
static double
worst_error(const float *found, const float *wanted, size_t count)
{
	double worst = 0;

	for (size_t i = 0; i < count; i++) {
		double off = fabs((double)found[i] - wanted[i]) / (1 + fabsf(wanted[i]));

		worst = isnan(off) ? INFINITY : fmax(worst, off);
	}
	return worst;
}

static void
report(const char *what, double worst, double tolerance)
{
	failures += !(worst <= tolerance);
	printf("%-4s %-32s %.2g\n", worst <= tolerance ? "ok" : "FAIL", what, worst);
}

/* Arrays that are copied to a device, and back when it has finished. */
struct transfer {
	struct ps_device *device;
	void *buffers[12], *hosts[12];
	size_t sizes[12], count;
};

static void *
upload(struct transfer *v, const void *host, size_t size)
{
	void *there = v->buffers[v->count] = v->device->allocate(v->device, size);

	if (!there)
		errx(1, "out of memory");
	v->device->upload(v->device, there, host, size);
	v->hosts[v->count] = (void *)host;
	v->sizes[v->count++] = size;
	return there;
}

static void
download_all(struct transfer *v)
{
	for (size_t i = 0; i < v->count; i++)
		v->device->download(v->device, v->hosts[i], v->buffers[i], v->sizes[i]);
	if (v->device->wait(v->device, &error) < 0)
		errx(1, "%s", error.text);
	while (v->count)
		v->device->release(v->device, v->buffers[--v->count]);
}

/* `written` has room for the operation's four outputs. */
static void
run_operation(struct ps_device *device, enum ps_operation operation, float *written)
{
	const struct ps_architecture a = { 1, { 1, 1 }, .loss = PS_SQUARED };
	struct ps_op_args t = {
		ROWS,  COLUMNS,      .scale = 0.7F, .seed = 9, .threshold = 1U << 30,
		WIDTH, .rate = 0.1F, 0.01F,         1.5F,      2.5F
	};
	const size_t size = FLOATS_USED * sizeof(float);
	struct transfer v = { .device = device };
	struct ps_examples *e;
	struct problem p;
	float *in;

	draw_problem(&p, a, operation == PS_LOAD_BYTES ? BYTES : FLOATS, ROWS, COLUMNS);
	draw_sparse(&p, e = &p.request.examples);
	in = random_floats(&p, FLOATS_USED, operation == PS_SOFTMAX ? 0 : -2, 2);
	for (size_t i = 0; i < 4 * (size_t)FLOATS_USED; i++)
		written[i] = uniform(&p.random, i < FLOATS_USED ? -3 : 0, 3);
	t.out = upload(&v, written, 4 * size);
	t.mean = t.out + FLOATS_USED;
	t.square = t.mean + FLOATS_USED;
	t.losses = t.square + FLOATS_USED;
	t.in = t.loss_weights = upload(&v, in, size);
	t.cells = upload(&v, e->cells, size / WIDTH);
	t.order = upload(&v, e->order, COLUMNS * sizeof *t.order);
	t.sparse.rows = ROWS;
	t.sparse.starts = upload(&v, e->sparse.starts, (ROWS + 1) * sizeof(uint32_t));
	t.sparse.columns = upload(&v, e->sparse.columns, e->sparse.starts[ROWS] * sizeof(uint16_t));
	t.sparse.values = upload(&v, e->sparse.values, e->sparse.starts[ROWS] * sizeof(float));
	t.slots = WIDTH - 1;
	if (operation == PS_FM) /* each of the sparse columns has a row of columns * width */
		t.columns = ROWS;
	if (operation == PS_FM_BACKWARD)
		t.columns = COLUMNS / WIDTH * WIDTH;
	device->run(device, operation, &t);
	download_all(&v);
	free_problem(&p);
}

static void
run_gemm(struct ps_device *device, unsigned transposes, float *out)
{
	const size_t size = sizeof(float) * ROWS * COLUMNS;
	struct ps_gemm gemm = { ROWS, COLUMNS, 33, transposes & 1, .transpose_b = transposes & 2 };
	struct transfer v = { .device = device };
	struct problem p = { .random = transposes };

	gemm.a = upload(&v, random_floats(&p, FLOATS_USED, -1, 1), size);
	gemm.b = upload(&v, random_floats(&p, FLOATS_USED, -1, 1), size);
	gemm.out = upload(&v, out, size);
	device->multiply(device, &gemm);
	download_all(&v);
	free_problem(&p);
}

static void
compare_operations(void)
{
	static const char *const names[] = { PS_OPERATIONS(NAME) };
	static float found[4 * FLOATS_USED], wanted[4 * FLOATS_USED];

	for (enum ps_operation operation = 0; operation < PS_OPERATION_COUNT; operation++) {
		run_operation(gpu, operation, found);
		run_operation(&cpu, operation, wanted);
		report(names[operation], worst_error(found, wanted, PS_COUNT(found)), 1e-5);
	}
	for (unsigned transposes = 0; transposes < 4; transposes++) {
		run_gemm(gpu, transposes, found);
		run_gemm(&cpu, transposes, wanted);
		report("product", worst_error(found, wanted, (size_t)ROWS * COLUMNS), 1e-5);
	}
}

/* Each request starts from the last one's result; a gradient is followed a little way. */
static void
train(struct ps_device *device, struct problem *p, int requests)
{
	struct ps_network *network = ps_network_new(device, &p->a);

	for (int i = 0; i < requests; i++, p->request.seed++) {
		if (!network || ps_network_train(network, &p->request, &error) < 0)
			errx(1, "%s", network ? error.text : "out of memory");
		for (size_t t = 0; t < PS_TENSORS; t++)
			if (p->request.batch)
				memcpy(p->weights[t], p->request.results[t],
				       p->sizes[t] * sizeof(float));
			else
				for (size_t k = 0; k < p->sizes[t]; k++)
					p->weights[t][k] -= 0.1F * p->request.results[t][k];
	}
	ps_network_free(network);
}

/* How far apart two runs ended, as a share of how far they went.  NaN stays NaN. */
static double
divergence(const struct problem *start, const struct problem *one, const struct problem *other)
{
	double apart = 0, moved = 0;

	for (size_t t = 0; t < PS_TENSORS; t++)
		for (size_t k = 0; k < start->sizes[t]; k++) {
			apart += pow((double)one->weights[t][k] - other->weights[t][k], 2);
			moved += pow((double)one->weights[t][k] - start->weights[t][k], 2);
		}
	return sqrt(apart / moved);
}

/* An adaptive solver's first steps follow the gradients' signs, which turns rounding into whole
 * steps if it often starts afresh.  So it gets one long request, and the others several short ones.
 */
static void
compare_run(unsigned number, bool is_deepfm)
{
	static const enum ps_operation solvers[] = { PS_FILL, PS_MOMENTUM, PS_ADAGRAD, PS_ADAM };
	enum ps_operation loss = PS_LOGISTIC + number / INPUT_KINDS;
	struct ps_architecture a = { 2,
		                     { 33, 17, loss == PS_SOFTMAX ? WIDTH : 1 },
		                     number % 2 ? PS_TANH : PS_RELU,
		                     loss,
		                     .dropout = number % 5 ? 0 : 0.25F };
	bool is_adaptive = number % 4 >= 2;
	uint32_t rows = is_adaptive ? 1000 : 100;
	struct problem p[3];

	if (is_deepfm)
		a.embedding = embedding_of(3 + number, a.units[a.depth], 0.1F);
	for (int i = 0; i < 3; i++) {
		draw_problem(&p[i], a, is_deepfm ? SPARSE : number % INPUT_KINDS, rows, 29);
		p[i].request.solver = solvers[number % 4];
		p[i].request.batch = number % 4 ? 16 : 0;
		p[i].request.rate = is_adaptive ? 0.001F : 0.01F;
		p[i].request.l2 = 0.001F;
	}
	train(gpu, &p[1], is_adaptive ? 1 : 8);
	train(&cpu, &p[2], is_adaptive ? 1 : 8);
	report(is_deepfm ? "a DeepFM run's weights" : "a training run's weights",
	       divergence(&p[0], &p[1], &p[2]), 1e-3);
	report("and its losses", worst_error(p[1].request.losses, p[2].request.losses, rows), 1e-4);
	for (int i = 0; i < 3; i++)
		free_problem(&p[i]);
}

static void
time_epoch(uint32_t steps)
{
	const struct ps_architecture a = { 2, { 256, 128, 10 }, PS_RELU, PS_SOFTMAX, .dropout = 0 };
	uint32_t rows = steps * EPOCH_BATCH;
	int requests = (int)((EPOCH_ROWS + rows - 1) / rows);
	struct problem p;
	int64_t start;

	draw_problem(&p, a, BYTES, rows, 784);
	p.request.batch = EPOCH_BATCH;
	p.request.solver = PS_ADAM;
	p.request.rate = 0.001F;
	train(gpu, &p, requests);
	start = ps_now_us();
	train(gpu, &p, requests);
	printf("epoch_seconds\t%.4f\twith the weights copied both ways every %u steps\n",
	       (double)(ps_now_us() - start) / PS_SECOND, steps);
	free_problem(&p);
}

int
main(int argc, char *argv[])
{
	cpu = ps_cpu_device;
	cpu.multiply = plain_multiply;
	if (ps_device_open(&gpu, PS_DEVICE_CUDA, 0, &error) < 0)
		errx(1, "%s", error.text);
	printf("device\t%s\n", gpu->name);
	if (argc > 1 && strcmp(argv[1], "time") == 0) {
		time_epoch(1);
		time_epoch(16);
	} else {
		compare_operations();
		for (unsigned number = 0; number < LOSSES * INPUT_KINDS; number++)
			compare_run(number, false);
		for (unsigned number = 0; number < LOSSES * INPUT_KINDS; number += 3)
			compare_run(number, true);
	}
	gpu->close(gpu);
	return failures > 0;
}
