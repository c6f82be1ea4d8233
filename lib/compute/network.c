#include "compute/network.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "base/util.h"

enum {
	MAX_BUFFERS = 40,
	SCATTER_PARTS = 128
};

/* Memory on the device, kept from one request to the next. */
struct buffer {
	void *memory;
	size_t size;
};

struct tensor {
	uint32_t rows, columns;
	const float *weights;
	float *gradients;
	float *local, *mean, *square; /* for local steps: the weights, and the solver's state */
};

struct embedder {
	struct ps_buffer starts, columns, values, squares; /* in the host's memory */
	struct ps_sparse_matrix by_slot;                   /* has a row for each slot of a row */
	const float *row_squares;
	float *inputs, *input_deltas, *self_terms;
};

struct ps_network {
	struct ps_device *device;
	struct ps_architecture a;
	struct buffer buffers[MAX_BUFFERS]; /* a request takes them in turn */
	size_t buffers_used;
	struct embedder embedder;
	bool out_of_memory;

	/* The current request, in the device's memory. */
	struct ps_examples examples;
	struct tensor tensors[PS_TENSORS];
	float *inputs, *outputs, *deltas[2], *ones, *losses;

	/* The current step.  A delta is the gradient of the loss by a unit's sum. */
	uint32_t first, rows;
	uint64_t seed;
};

uint32_t
ps_embedding_slot(const struct ps_embedding *e, uint16_t field)
{
	uint32_t low = 0, high = e->field_count;

	if (field < high && e->fields[field] == field)
		return field;
	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (e->fields[middle] < field)
			low = middle + 1;
		else
			high = middle;
	}
	return low < e->field_count && e->fields[low] == field ? low : e->field_count;
}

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
	}
	return n;
}

void
ps_network_free(struct ps_network *n)
{
	if (!n)
		return;
	for (size_t i = 0; i < MAX_BUFFERS; i++)
		if (n->buffers[i].memory)
			n->device->release(n->device, n->buffers[i].memory);
	ps_buffer_free(&n->embedder.starts);
	ps_buffer_free(&n->embedder.columns);
	ps_buffer_free(&n->embedder.values);
	ps_buffer_free(&n->embedder.squares);
	free(n);
}

static bool
has_embedding(const struct ps_network *n)
{
	return n->a.embedding.factors > 0;
}

/* The device's copy of host, not yet filled; or scratch, if that is NULL.  The CPU needs no copy.
 */
static void *
next_buffer(struct ps_network *n, void *host, size_t size)
{
	struct buffer *buffer = &n->buffers[n->buffers_used++];

	assert(n->buffers_used <= MAX_BUFFERS);
	if (n->device->is_host && host && size)
		return host;
	if (buffer->memory && size <= buffer->size)
		return buffer->memory;
	buffer->size = size + (buffer->memory ? size / 4 : 1); /* what grew once will again */
	if (buffer->memory)
		n->device->release(n->device, buffer->memory);
	buffer->memory = n->device->allocate(n->device, buffer->size);
	n->out_of_memory |= !buffer->memory;
	return buffer->memory;
}

static float *
reserve(struct ps_network *n, float *host, size_t floats)
{
	return next_buffer(n, host, floats * sizeof(float));
}

static const void *
upload(struct ps_network *n, const void *host, size_t count, size_t item_size)
{
	void *memory = next_buffer(n, (void *)host, count * item_size);

	if (memory)
		n->device->upload(n->device, memory, host, count * item_size);
	return memory;
}

static size_t
size_of(const struct tensor *t)
{
	return (size_t)t->rows * t->columns;
}

static void
upload_examples(struct ps_network *n, const struct ps_examples *host)
{
	struct ps_examples *e = &n->examples;
	size_t entries = host->cells ? 0 : host->sparse.starts[host->rows];

	*e = *host;
	e->targets = upload(n, e->targets, e->rows, sizeof(float));
	e->loss_weights = upload(n, e->loss_weights, e->rows, sizeof(float));
	if (e->cells) {
		e->cells = upload(n, e->cells, (size_t)e->rows * e->inputs, e->cell_size);
		e->order = upload(n, e->order, e->inputs, sizeof(uint32_t));
		e->scales = upload(n, e->scales, e->inputs, sizeof(float));
		return;
	}
	e->sparse.starts = upload(n, e->sparse.starts, (size_t)e->rows + 1, sizeof(uint32_t));
	e->sparse.columns = upload(n, e->sparse.columns, entries, e->sparse.long_columns ? 4 : 2);
	if (e->sparse.values)
		e->sparse.values = upload(n, e->sparse.values, entries, sizeof(float));
}

static void
upload_tensor(struct ps_network *n, const struct ps_network_request *request, enum ps_tensor which,
              uint32_t rows, size_t columns)
{
	struct tensor *t = &n->tensors[which];

	*t = (struct tensor){ .rows = rows, .columns = (uint32_t)columns };
	t->weights = upload(n, request->weights[which], size_of(t), sizeof(float));
	t->gradients = reserve(n, request->results[which], size_of(t));
	if (!request->batch)
		return;
	t->local = t->gradients;
	t->gradients = reserve(n, NULL, size_of(t));
	t->mean = reserve(n, NULL, size_of(t));
	t->square = reserve(n, NULL, size_of(t));
}

/* A counting sort of the entries by row and slot.  The starts run one ahead while it fills. */
static int
group_by_slot(struct embedder *e, const struct ps_embedding *shape,
              const struct ps_sparse_matrix *x, const uint16_t *fields)
{
	size_t entries = x->starts[x->rows], slots = shape->field_count + 1,
	       groups = x->rows * slots;
	uint32_t *starts = ps_buffer_zeros(&e->starts, (groups + 2) * sizeof *starts);
	uint32_t *columns = ps_buffer_zeros(&e->columns, entries * sizeof *columns);
	float *values = ps_buffer_zeros(&e->values, entries * sizeof *values);
	float *squares = ps_buffer_zeros(&e->squares, entries * sizeof *squares);

	if (!starts || !columns || !values || !squares || groups >= UINT32_MAX)
		return -1;
	for (size_t r = 0; r < x->rows; r++)
		for (uint32_t at = x->starts[r]; at < x->starts[r + 1]; at++)
			starts[r * slots + ps_embedding_slot(shape, fields ? fields[at] : 0) + 2]++;
	for (size_t i = 2; i < groups + 2; i++)
		starts[i] += starts[i - 1];
	for (size_t r = 0; r < x->rows; r++)
		for (uint32_t at = x->starts[r]; at < x->starts[r + 1]; at++) {
			size_t slot = ps_embedding_slot(shape, fields ? fields[at] : 0);
			uint32_t to = starts[r * slots + slot + 1]++;

			columns[to] = (uint32_t)ps_entry_column(x, at);
			values[to] = x->values ? x->values[at] : 1;
			squares[at] = values[to] * values[to];
		}
	return 0;
}

static void
upload_embedding(struct ps_network *n, const struct ps_examples *host, size_t batch)
{
	const struct ps_embedding *shape = &n->a.embedding;
	struct embedder *e = &n->embedder;

	n->out_of_memory |= group_by_slot(e, shape, &host->sparse, host->fields) < 0;
	e->by_slot.long_columns = true;
	e->by_slot.starts = upload(n, e->starts.data, e->starts.size, 1);
	e->by_slot.columns = upload(n, e->columns.data, e->columns.size, 1);
	e->by_slot.values = upload(n, e->values.data, e->values.size, 1);
	e->row_squares = upload(n, e->squares.data, e->squares.size, 1);
	e->inputs = reserve(n, NULL, batch * ps_embedding_inputs(shape));
	e->input_deltas = reserve(n, NULL, batch * ps_embedding_inputs(shape));
	e->self_terms = reserve(n, NULL, batch * ps_embedding_width(shape));
}

static void
upload_request(struct ps_network *n, const struct ps_network_request *request, size_t batch)
{
	const struct ps_examples *e = &request->examples;
	size_t units = ps_bias_offset(&n->a, n->a.depth + 1), widest = 0;

	for (uint32_t l = 0; l < n->a.depth; l++)
		widest = PS_MAX(widest, n->a.units[l]);
	n->buffers_used = 0;
	n->out_of_memory = false;
	upload_tensor(n, request, PS_BIASES, 1, units);
	upload_tensor(n, request, PS_UPPER, 1, ps_upper_offset(&n->a, n->a.depth + 1));
	upload_tensor(n, request, PS_FIRST, e->inputs,
	              has_embedding(n) ? ps_embedding_width(&n->a.embedding) : n->a.units[0]);
	n->losses = reserve(n, request->losses, e->rows);
	n->inputs = reserve(n, NULL, e->cells ? batch * e->inputs : 0);
	n->outputs = reserve(n, NULL, batch * units);
	n->deltas[0] = reserve(n, NULL, batch * widest);
	n->deltas[1] = reserve(n, NULL, batch * widest);
	n->ones = reserve(n, NULL, batch);
	if (has_embedding(n))
		upload_embedding(n, e, batch);
	upload_examples(n, e);
}

static void
run(const struct ps_network *n, enum ps_operation operation, struct ps_op_args args)
{
	if (args.rows && args.columns)
		n->device->run(n->device, operation, &args);
}

static void
multiply(const struct ps_network *n, struct ps_gemm gemm)
{
	n->device->multiply(n->device, &gemm);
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

static struct ps_sparse_matrix
slot_rows(const struct ps_network *n)
{
	struct ps_sparse_matrix x = n->embedder.by_slot;
	uint32_t slots = n->a.embedding.field_count + 1;

	x.starts += (size_t)n->first * slots;
	x.rows = n->rows * slots;
	return x;
}

/* It drops the same elements of a layer's outputs as of their deltas. */
static void
dropout(const struct ps_network *n, uint32_t layer, float *out)
{
	if (n->a.dropout > 0)
		run(n, PS_DROPOUT,
		    (struct ps_op_args){ n->rows, n->a.units[layer], out,
		                         .scale = 1 / (1 - n->a.dropout),
		                         .seed = (uint32_t)ps_position(n->seed + layer),
		                         .threshold = (uint32_t)(n->a.dropout * 0x1p32) });
}

static void
forward_first(const struct ps_network *n)
{
	const struct ps_examples *e = &n->examples;
	const float *weights = n->tensors[PS_FIRST].weights;
	uint32_t units = n->a.units[0];

	if (has_embedding(n)) {
		struct ps_op_args pool = { slot_rows(n).rows, ps_embedding_width(&n->a.embedding),
			                   n->embedder.inputs, weights, .sparse = slot_rows(n) };

		run(n, PS_FILL, pool);
		run(n, PS_GATHER, pool);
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
	run(n, e->cell_size == 1 ? PS_LOAD_BYTES : PS_LOAD_FLOATS,
	    (struct ps_op_args){ n->rows, e->inputs, n->inputs, e->scales, .order = e->order,
	                         .cells = (const char *)e->cells +
	                                  (size_t)n->first * e->inputs * e->cell_size });
	multiply(n, (struct ps_gemm){ n->rows, units, e->inputs, .a = n->inputs, .b = weights,
	                              .out = n->outputs });
}

static void
forward(const struct ps_network *n)
{
	const struct ps_architecture *a = &n->a;

	forward_first(n);
	for (uint32_t l = 0; l <= a->depth; l++) {
		const float *biases = n->tensors[PS_BIASES].weights + ps_bias_offset(a, l);
		float *out = outputs_of(n, l);

		if (l > 0)
			multiply(n, (struct ps_gemm){ n->rows, a->units[l], a->units[l - 1],
			                              .a = outputs_of(n, l - 1),
			                              .b = n->tensors[PS_UPPER].weights +
			                                   ps_upper_offset(a, l),
			                              .out = out });
		run(n, l < a->depth ? a->activation : PS_ADD_BIAS,
		    (struct ps_op_args){ n->rows, a->units[l], out, .in = biases });
		if (l < a->depth)
			dropout(n, l, out);
	}
	if (has_embedding(n))
		run(n, PS_FM,
		    (struct ps_op_args){ n->rows, a->embedding.scores, outputs_of(n, a->depth),
		                         n->tensors[PS_FIRST].weights, a->embedding.pair_scale,
		                         .sparse = sparse_rows(n),
		                         .width = 1 + a->embedding.factors });
	run(n, a->loss,
	    (struct ps_op_args){ 1, n->rows, outputs_of(n, a->depth),
	                         n->examples.targets + n->first, a->scale, .centre = a->centre,
	                         .width = a->units[a->depth],
	                         .loss_weights = n->examples.loss_weights + n->first,
	                         .losses = n->losses + n->first });
}

static void
backward_biases(const struct ps_network *n, uint32_t layer, const float *deltas)
{
	multiply(n, (struct ps_gemm){ 1, n->a.units[layer], n->rows, .a = n->ones, .b = deltas,
	                              .out = n->tensors[PS_BIASES].gradients +
	                                     ps_bias_offset(&n->a, layer) });
}

/* Set all gradients but PS_FIRST's, and return the deltas of the first layer's sums. */
static const float *
backward_upper(const struct ps_network *n)
{
	const struct ps_architecture *a = &n->a;
	const struct tensor *upper = &n->tensors[PS_UPPER];
	const float *deltas = outputs_of(n, a->depth);

	for (uint32_t l = a->depth; l > 0; l--) {
		uint32_t inputs = a->units[l - 1], units = a->units[l];
		float *below = n->deltas[l % 2];
		size_t at = ps_upper_offset(a, l);

		backward_biases(n, l, deltas);
		multiply(n, (struct ps_gemm){ inputs, units, n->rows, .transpose_a = true,
		                              .a = outputs_of(n, l - 1), .b = deltas,
		                              .out = upper->gradients + at });
		multiply(n,
		         (struct ps_gemm){ n->rows, inputs, units, .transpose_b = true, .a = deltas,
		                           .b = upper->weights + at, .out = below });
		dropout(n, l - 1, below);
		run(n, a->activation == PS_RELU ? PS_RELU_BACKWARD : PS_TANH_BACKWARD,
		    (struct ps_op_args){ n->rows, inputs, below, outputs_of(n, l - 1),
		                         .scale = 1 - a->dropout });
		deltas = below;
	}
	backward_biases(n, 0, deltas);
	if (has_embedding(n))
		multiply(n, (struct ps_gemm){ ps_embedding_inputs(&a->embedding), a->units[0],
		                              n->rows, .transpose_a = true, .a = n->embedder.inputs,
		                              .b = deltas, .out = upper->gradients });
	return deltas;
}

/* Each feature is paired with itself too, and that term is then subtracted. */
static void
backward_embedding(const struct ps_network *n, const struct tensor *t)
{
	const struct ps_embedding *shape = &n->a.embedding;
	const struct embedder *e = &n->embedder;
	struct ps_op_args whole = { t->rows, t->columns, t->gradients, .in = t->weights };
	struct ps_op_args scatter = { SCATTER_PARTS, t->columns, t->gradients, e->self_terms,
		                      .sparse = sparse_rows(n) };

	run(n, PS_FM_BACKWARD,
	    (struct ps_op_args){ n->rows, t->columns, e->input_deltas, e->inputs, shape->pair_scale,
	                         .width = 1 + shape->factors,
	                         .loss_weights = outputs_of(n, n->a.depth), .mean = e->self_terms,
	                         .l2 = shape->decay, .slots = shape->field_count + 1 });
	run(n, PS_FILL, whole);
	scatter.sparse.values = e->row_squares;
	run(n, PS_SCATTER, scatter);
	run(n, PS_MULTIPLY, whole);
	scatter.in = e->input_deltas;
	scatter.sparse = slot_rows(n);
	run(n, PS_SCATTER, scatter);
}

static void
backward_first(const struct ps_network *n, const float *deltas)
{
	const struct tensor *t = &n->tensors[PS_FIRST];

	if (has_embedding(n)) {
		multiply(n, (struct ps_gemm){ n->rows, ps_embedding_inputs(&n->a.embedding),
		                              n->a.units[0], .transpose_b = true, .a = deltas,
		                              .b = n->tensors[PS_UPPER].weights,
		                              .out = n->embedder.input_deltas });
		backward_embedding(n, t);
		return;
	}
	if (n->examples.cells) {
		multiply(n, (struct ps_gemm){ t->rows, t->columns, n->rows, .transpose_a = true,
		                              .a = n->inputs, .b = deltas, .out = t->gradients });
		return;
	}
	fill(n, t->gradients, t->rows, t->columns, 0);
	run(n, PS_SCATTER,
	    (struct ps_op_args){ SCATTER_PARTS, t->columns, t->gradients, deltas,
	                         .sparse = sparse_rows(n) });
}

static void
download(const struct ps_network *n, const struct ps_network_request *request, enum ps_tensor which)
{
	const struct tensor *t = &n->tensors[which];

	n->device->download(n->device, request->results[which],
	                    request->batch ? t->local : t->gradients, size_of(t) * sizeof(float));
}

static int
notify_upper(const struct ps_network *n, const struct ps_network_request *request,
             struct ps_error *err)
{
	if (!request->on_upper)
		return 0;
	return n->device->wait_downloads(n->device, err) < 0
	           ? -1
	           : request->on_upper(request->context, err);
}

/* The upper layers' gradients travel while the first layer's is computed.  The host does that
 * work as it is given, and any other device once it is queued. */
static int
compute_gradient(struct ps_network *n, const struct ps_network_request *request,
                 struct ps_error *err)
{
	const float *deltas;

	n->first = 0;
	n->rows = n->examples.rows;
	n->seed = ps_random(&n->seed);
	forward(n);
	deltas = backward_upper(n);
	download(n, request, PS_BIASES);
	download(n, request, PS_UPPER);
	if (n->device->is_host && notify_upper(n, request, err) < 0)
		return -1;
	backward_first(n, deltas);
	if (!n->device->is_host && notify_upper(n, request, err) < 0)
		return -1;
	download(n, request, PS_FIRST);
	return 0;
}

static void
optimizer_step(const struct ps_network *n, const struct ps_network_request *request, uint32_t step)
{
	float rate = ps_scheduled_rate(request->schedule, request->rate,
	                               (float)(request->steps_taken + step));

	for (const struct tensor *t = n->tensors; t < n->tensors + PS_TENSORS; t++)
		run(n, request->solver,
		    (struct ps_op_args){ t->rows, t->columns, t->local, t->gradients,
		                         .mean = t->mean, .square = t->square,
		                         .rate = t == &n->tensors[PS_FIRST] && has_embedding(n)
		                                     ? PS_EMBEDDING_RATE_FACTOR * rate
		                                     : rate,
		                         .l2 = t == &n->tensors[PS_BIASES] ? 0 : request->l2,
		                         .mean_factor = (float)(1 / (1 - pow(0.9, step + 1))),
		                         .root_factor =
		                             (float)(1 / sqrt(1 - pow(0.999, step + 1))) });
}

static void
train_locally(struct ps_network *n, const struct ps_network_request *request)
{
	for (struct tensor *t = n->tensors; t < n->tensors + PS_TENSORS; t++) {
		run(n, PS_COPY,
		    (struct ps_op_args){ t->rows, t->columns, t->local, .in = t->weights });
		fill(n, t->mean, t->rows, t->columns, 0);
		fill(n, t->square, t->rows, t->columns, 0);
		t->weights = t->local;
	}
	for (n->first = 0; n->first < n->examples.rows; n->first += n->rows) {
		n->rows = PS_MIN(request->batch, n->examples.rows - n->first);
		n->seed = ps_random(&n->seed);
		forward(n);
		backward_first(n, backward_upper(n));
		optimizer_step(n, request, n->first / request->batch);
	}
	for (enum ps_tensor which = 0; which < PS_TENSORS; which++)
		download(n, request, which);
}

int
ps_network_train(struct ps_network *n, const struct ps_network_request *request,
                 struct ps_error *err)
{
	uint32_t rows = request->examples.rows;
	uint32_t batch = request->batch ? PS_MIN(request->batch, rows) : rows;

	upload_request(n, request, batch);
	if (n->out_of_memory)
		return ps_fail(err, "%s: out of memory; try a smaller --batch or --hidden",
		               n->device->name);
	n->seed = request->seed;
	fill(n, n->ones, 1, batch, 1);
	if (request->batch)
		train_locally(n, request);
	else if (compute_gradient(n, request, err) < 0)
		return -1;
	n->device->download(n->device, request->losses, n->losses, rows * sizeof(float));
	return n->device->wait(n->device, err);
}
