#include "compute/network.h"

#include <math.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/hash.h"
#include "base/util.h"

enum {
	MOST_STORES = 32,
	SCATTER_SHARES = 128
};

struct tensor {
	uint32_t rows, columns;
	const float *weights;
	float *gradients;
	float *own, *mean, *square; /* for local steps: the weights, and the solver's state */
};

struct ps_network {
	struct ps_device *device;
	struct ps_architecture a;
	struct ps_device_buffer stores[MOST_STORES]; /* a lesson claims them in turn */
	size_t claimed;
	struct ps_embedder embedder;
	bool lacks_memory;

	/* The present lesson, in the device's memory. */
	struct ps_examples examples;
	struct tensor tensors[PS_TENSORS];
	float *inputs, *outputs, *slopes[2], *ones, *losses;

	/* The present step. */
	uint32_t first, rows;
	uint64_t seed;
};

size_t
ps_bias_offset(const struct ps_architecture *a, uint32_t layer)
{
	size_t count = 0;

	for (uint32_t l = 0; l < layer; l++)
		count += a->units[l];
	return count;
}

size_t
ps_upper_offset(const struct ps_architecture *a, uint32_t layer)
{
	size_t count = (size_t)ps_embedding_inputs(&a->embedding) * a->units[0];

	for (uint32_t l = 1; l < layer; l++)
		count += (size_t)a->units[l - 1] * a->units[l];
	return count;
}

struct ps_network *
ps_network_new(struct ps_device *device, const struct ps_architecture *a)
{
	struct ps_network *n = calloc(1, sizeof *n);

	if (n) {
		n->device = device;
		n->a = *a;
		n->embedder = (struct ps_embedder){ device, .shape = &n->a.embedding };
	}
	return n;
}

void
ps_network_free(struct ps_network *n)
{
	for (size_t i = 0; n && i < MOST_STORES; i++)
		ps_device_buffer_free(n->device, &n->stores[i]);
	if (n)
		ps_embedder_free(&n->embedder);
	free(n);
}

static bool
embeds(const struct ps_network *n)
{
	return n->a.embedding.factors > 0;
}

static float *
claim(struct ps_network *n, size_t floats)
{
	float *memory =
	    ps_device_buffer_reserve(n->device, &n->stores[n->claimed++], floats * sizeof(float));

	n->lacks_memory |= !memory;
	return memory;
}

static const void *
lend(struct ps_network *n, const void *host, size_t count, size_t item_size)
{
	const void *memory =
	    ps_device_buffer_input(n->device, &n->stores[n->claimed++], host, count * item_size);

	n->lacks_memory |= !memory;
	return memory;
}

static float *
mirror(struct ps_network *n, float *host, size_t floats)
{
	float *memory = ps_device_buffer_output(n->device, &n->stores[n->claimed++], host,
	                                        floats * sizeof(float));

	n->lacks_memory |= !memory;
	return memory;
}

static size_t
size_of(const struct tensor *t)
{
	return (size_t)t->rows * t->columns;
}

static void
place_examples(struct ps_network *n, const struct ps_examples *host)
{
	struct ps_examples *e = &n->examples;
	size_t entries = host->cells ? 0 : host->sparse.starts[host->rows];

	*e = *host;
	e->targets = lend(n, e->targets, e->rows, sizeof(float));
	e->shares = lend(n, e->shares, e->rows, sizeof(float));
	if (e->cells) {
		e->cells = lend(n, e->cells, (size_t)e->rows * e->inputs, e->cell_size);
		e->order = lend(n, e->order, e->inputs, sizeof(uint32_t));
		e->factors = lend(n, e->factors, e->inputs, sizeof(float));
		return;
	}
	e->sparse.starts = lend(n, e->sparse.starts, (size_t)e->rows + 1, sizeof(uint32_t));
	e->sparse.columns = lend(n, e->sparse.columns, entries, e->sparse.long_columns ? 4 : 2);
	if (e->sparse.values)
		e->sparse.values = lend(n, e->sparse.values, entries, sizeof(float));
}

static void
place_tensor(struct ps_network *n, const struct ps_network_request *lesson, enum ps_tensor which,
             uint32_t rows, size_t columns)
{
	struct tensor *t = &n->tensors[which];

	*t = (struct tensor){ .rows = rows, .columns = (uint32_t)columns };
	t->weights = lend(n, lesson->weights[which], size_of(t), sizeof(float));
	t->gradients = mirror(n, lesson->results[which], size_of(t));
	if (!lesson->batch)
		return;
	t->own = t->gradients;
	t->gradients = claim(n, size_of(t));
	t->mean = claim(n, size_of(t));
	t->square = claim(n, size_of(t));
}

static void
place(struct ps_network *n, const struct ps_network_request *lesson, size_t batch)
{
	const struct ps_examples *e = &lesson->examples;
	size_t units = ps_bias_offset(&n->a, n->a.depth + 1), widest = 0;

	for (uint32_t l = 0; l < n->a.depth; l++)
		widest = PS_MAX(widest, n->a.units[l]);
	n->claimed = 0;
	n->lacks_memory = false;
	place_tensor(n, lesson, PS_BIASES, 1, units);
	place_tensor(n, lesson, PS_UPPER, 1, ps_upper_offset(&n->a, n->a.depth + 1));
	place_tensor(n, lesson, PS_FIRST, e->inputs,
	             embeds(n) ? ps_embedding_width(&n->a.embedding) : n->a.units[0]);
	n->losses = mirror(n, lesson->losses, e->rows);
	n->inputs = claim(n, e->cells ? batch * e->inputs : 0);
	n->outputs = claim(n, batch * units);
	n->slopes[0] = claim(n, batch * widest);
	n->slopes[1] = claim(n, batch * widest);
	n->ones = claim(n, batch);
	place_examples(n, e);
	if (embeds(n) &&
	    ps_embedder_upload(&n->embedder, &e->sparse, e->fields, n->examples.sparse, batch) < 0)
		n->lacks_memory = true;
}

static void
run(const struct ps_network *n, enum ps_operation operation, struct ps_op_args task)
{
	if (task.rows && task.columns)
		n->device->run(n->device, operation, &task);
}

static void
multiply(const struct ps_network *n, struct ps_gemm product)
{
	n->device->multiply(n->device, &product);
}

static void
fill(const struct ps_network *n, float *out, uint32_t rows, uint32_t columns, float value)
{
	run(n, PS_FILL, (struct ps_op_args){ rows, columns, out, .scale = value });
}

static float *
outputs_of(const struct ps_network *n, uint32_t layer)
{
	return n->outputs + n->rows * ps_bias_offset(&n->a, layer);
}

static struct ps_sparse_matrix
sparse_rows(const struct ps_network *n)
{
	struct ps_sparse_matrix x = n->examples.sparse;

	x.starts += n->first;
	x.rows = n->rows;
	return x;
}

/* The same cells for a layer's outputs as for their slopes. */
static void
drop(const struct ps_network *n, uint32_t layer, float *out)
{
	if (n->a.dropout > 0)
		run(n, PS_DROP,
		    (struct ps_op_args){ n->rows, n->a.units[layer], out,
		                         .scale = 1 / (1 - n->a.dropout),
		                         .seed = (uint32_t)ps_position(n->seed + layer),
		                         .threshold = (uint32_t)(n->a.dropout * 0x1p32) });
}

static struct ps_embedding_batch
embedded_rows(const struct ps_network *n)
{
	return (struct ps_embedding_batch){ n->first, n->rows, n->examples.inputs,
		                            n->tensors[PS_FIRST].weights };
}

static void
enter(const struct ps_network *n)
{
	const struct ps_examples *e = &n->examples;
	const float *weights = n->tensors[PS_FIRST].weights;
	uint32_t units = n->a.units[0];

	if (embeds(n)) {
		ps_embedder_pool(&n->embedder, embedded_rows(n));
		multiply(n,
		         (struct ps_gemm){ n->rows, units, ps_embedding_inputs(&n->a.embedding),
		                           .a = n->embedder.inputs,
		                           .b = n->tensors[PS_UPPER].weights, .out = n->outputs });
		return;
	}
	if (!e->cells) {
		fill(n, n->outputs, n->rows, units, 0);
		run(n, PS_GATHER,
		    (struct ps_op_args){ n->rows, units, n->outputs, weights,
		                         .sparse = sparse_rows(n) });
		return;
	}
	run(n, e->cell_size == 1 ? PS_TAKE_BYTES : PS_TAKE_FLOATS,
	    (struct ps_op_args){ n->rows, e->inputs, n->inputs, e->factors, .order = e->order,
	                         .cells = (const char *)e->cells +
	                                  (size_t)n->first * e->inputs * e->cell_size });
	multiply(n, (struct ps_gemm){ n->rows, units, e->inputs, .a = n->inputs, .b = weights,
	                              .out = n->outputs });
}

static void
forward(const struct ps_network *n)
{
	const struct ps_architecture *a = &n->a;

	enter(n);
	for (uint32_t l = 0; l <= a->depth; l++) {
		const float *biases = n->tensors[PS_BIASES].weights + ps_bias_offset(a, l);
		float *out = outputs_of(n, l);

		if (l > 0)
			multiply(n, (struct ps_gemm){ n->rows, a->units[l], a->units[l - 1],
			                              .a = outputs_of(n, l - 1),
			                              .b = n->tensors[PS_UPPER].weights +
			                                   ps_upper_offset(a, l),
			                              .out = out });
		run(n, l < a->depth ? a->activation : PS_OFFSET,
		    (struct ps_op_args){ n->rows, a->units[l], out, .in = biases });
		if (l < a->depth)
			drop(n, l, out);
	}
	if (embeds(n))
		ps_embedder_add_pairs(&n->embedder, embedded_rows(n), outputs_of(n, a->depth));
	run(n, a->loss,
	    (struct ps_op_args){ 1, n->rows, outputs_of(n, a->depth),
	                         n->examples.targets + n->first, .width = a->units[a->depth],
	                         .shares = n->examples.shares + n->first,
	                         .losses = n->losses + n->first });
}

static void
derive_biases(const struct ps_network *n, uint32_t layer, const float *slopes)
{
	multiply(n, (struct ps_gemm){ 1, n->a.units[layer], n->rows, .a = n->ones, .b = slopes,
	                              .out = n->tensors[PS_BIASES].gradients +
	                                     ps_bias_offset(&n->a, layer) });
}

/* Set all gradients but PS_FIRST's, and return the slopes of the first layer's sums. */
static const float *
derive_upper(const struct ps_network *n)
{
	const struct ps_architecture *a = &n->a;
	const struct tensor *upper = &n->tensors[PS_UPPER];
	const float *slopes = outputs_of(n, a->depth);

	for (uint32_t l = a->depth; l > 0; l--) {
		uint32_t inputs = a->units[l - 1], units = a->units[l];
		float *below = n->slopes[l % 2];
		size_t at = ps_upper_offset(a, l);

		derive_biases(n, l, slopes);
		multiply(n, (struct ps_gemm){ inputs, units, n->rows, .flip_a = true,
		                              .a = outputs_of(n, l - 1), .b = slopes,
		                              .out = upper->gradients + at });
		multiply(n, (struct ps_gemm){ n->rows, inputs, units, .flip_b = true, .a = slopes,
		                              .b = upper->weights + at, .out = below });
		drop(n, l - 1, below);
		run(n, a->activation == PS_RELU ? PS_RELU_SLOPE : PS_TANH_SLOPE,
		    (struct ps_op_args){ n->rows, inputs, below, outputs_of(n, l - 1),
		                         .scale = 1 - a->dropout });
		slopes = below;
	}
	derive_biases(n, 0, slopes);
	if (embeds(n))
		multiply(n, (struct ps_gemm){ ps_embedding_inputs(&a->embedding), a->units[0],
		                              n->rows, .flip_a = true, .a = n->embedder.inputs,
		                              .b = slopes, .out = upper->gradients });
	return slopes;
}

static void
derive_first(const struct ps_network *n, const float *slopes)
{
	const struct tensor *t = &n->tensors[PS_FIRST];

	if (embeds(n)) {
		multiply(n, (struct ps_gemm){ n->rows, ps_embedding_inputs(&n->a.embedding),
		                              n->a.units[0], .flip_b = true, .a = slopes,
		                              .b = n->tensors[PS_UPPER].weights,
		                              .out = n->embedder.input_slopes });
		ps_embedder_backward(&n->embedder, embedded_rows(n), outputs_of(n, n->a.depth),
		                     t->gradients);
		return;
	}
	if (n->examples.cells) {
		multiply(n, (struct ps_gemm){ t->rows, t->columns, n->rows, .flip_a = true,
		                              .a = n->inputs, .b = slopes, .out = t->gradients });
		return;
	}
	fill(n, t->gradients, t->rows, t->columns, 0);
	run(n, PS_SCATTER,
	    (struct ps_op_args){ SCATTER_SHARES, t->columns, t->gradients, slopes,
	                         .sparse = sparse_rows(n) });
}

static void
deliver(const struct ps_network *n, const struct ps_network_request *lesson, enum ps_tensor which)
{
	const struct tensor *t = &n->tensors[which];

	n->device->download(n->device, lesson->results[which],
	                    lesson->batch ? t->own : t->gradients, size_of(t) * sizeof(float));
}

static int
announce_upper(const struct ps_network *n, const struct ps_network_request *lesson,
               struct ps_error *err)
{
	if (!lesson->on_upper)
		return 0;
	return n->device->collect(n->device, err) < 0 ? -1 : lesson->on_upper(lesson->context, err);
}

/* The upper layers' gradients travel while the first layer's is computed.  The host does that
 * work as it is given, and any other device once it is queued. */
static int
find_gradient(struct ps_network *n, const struct ps_network_request *lesson, struct ps_error *err)
{
	const float *slopes;

	n->first = 0;
	n->rows = n->examples.rows;
	n->seed = ps_random(&n->seed);
	forward(n);
	slopes = derive_upper(n);
	deliver(n, lesson, PS_BIASES);
	deliver(n, lesson, PS_UPPER);
	if (n->device->is_host && announce_upper(n, lesson, err) < 0)
		return -1;
	derive_first(n, slopes);
	if (!n->device->is_host && announce_upper(n, lesson, err) < 0)
		return -1;
	deliver(n, lesson, PS_FIRST);
	return 0;
}

static void
descend(const struct ps_network *n, const struct ps_network_request *lesson, uint32_t step)
{
	float rate =
	    ps_scheduled_rate(lesson->schedule, lesson->rate, (float)(lesson->steps_taken + step));

	for (const struct tensor *t = n->tensors; t < n->tensors + PS_TENSORS; t++)
		run(n, lesson->solver,
		    (struct ps_op_args){ t->rows, t->columns, t->own, t->gradients, .mean = t->mean,
		                         .square = t->square,
		                         .rate = t == &n->tensors[PS_FIRST] && embeds(n)
		                                     ? PS_EMBEDDING_RATE_FACTOR * rate
		                                     : rate,
		                         .l2 = t == &n->tensors[PS_BIASES] ? 0 : lesson->l2,
		                         .mean_factor = (float)(1 / (1 - pow(0.9, step + 1))),
		                         .root_factor =
		                             (float)(1 / sqrt(1 - pow(0.999, step + 1))) });
}

static void
take_steps(struct ps_network *n, const struct ps_network_request *lesson)
{
	for (struct tensor *t = n->tensors; t < n->tensors + PS_TENSORS; t++) {
		run(n, PS_COPY,
		    (struct ps_op_args){ t->rows, t->columns, t->own, .in = t->weights });
		fill(n, t->mean, t->rows, t->columns, 0);
		fill(n, t->square, t->rows, t->columns, 0);
		t->weights = t->own;
	}
	for (n->first = 0; n->first < n->examples.rows; n->first += n->rows) {
		n->rows = PS_MIN(lesson->batch, n->examples.rows - n->first);
		n->seed = ps_random(&n->seed);
		forward(n);
		derive_first(n, derive_upper(n));
		descend(n, lesson, n->first / lesson->batch);
	}
	for (enum ps_tensor which = 0; which < PS_TENSORS; which++)
		deliver(n, lesson, which);
}

int
ps_network_train(struct ps_network *n, const struct ps_network_request *lesson,
                 struct ps_error *err)
{
	uint32_t rows = lesson->examples.rows;
	uint32_t batch = lesson->batch ? PS_MIN(lesson->batch, rows) : rows;

	place(n, lesson, batch);
	if (n->lacks_memory)
		return ps_fail(err, "%s: out of memory; try a smaller --batch or --hidden",
		               n->device->name);
	n->seed = lesson->seed;
	fill(n, n->ones, 1, batch, 1);
	if (lesson->batch)
		take_steps(n, lesson);
	else if (find_gradient(n, lesson, err) < 0)
		return -1;
	n->device->download(n->device, lesson->losses, n->losses, rows * sizeof(float));
	return n->device->wait(n->device, err);
}
