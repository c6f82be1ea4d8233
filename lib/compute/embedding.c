#include "compute/embedding.h"

#include "base/util.h"
#include "compute/kernels.h"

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

void
ps_embedder_free(struct ps_embedder *e)
{
	for (size_t i = 0; i < PS_COUNT(e->buffers); i++)
		ps_device_buffer_free(e->device, &e->buffers[i]);
	ps_buffer_free(&e->starts);
	ps_buffer_free(&e->columns);
	ps_buffer_free(&e->values);
	ps_buffer_free(&e->squares);
}

static uint32_t
slot_count(const struct ps_embedder *e)
{
	return e->shape->field_count + 1;
}

/* A counting sort of the entries by row and slot.  The starts run one ahead while it fills. */
static int
group_by_slot(struct ps_embedder *e, const struct ps_sparse_matrix *x, const uint16_t *fields)
{
	size_t entries = x->starts[x->rows], slots = slot_count(e), groups = x->rows * slots;
	uint32_t *starts = ps_buffer_zeros(&e->starts, (groups + 2) * sizeof *starts);
	uint32_t *columns = ps_buffer_zeros(&e->columns, entries * sizeof *columns);
	float *values = ps_buffer_zeros(&e->values, entries * sizeof *values);
	float *squares = ps_buffer_zeros(&e->squares, entries * sizeof *squares);

	if (!starts || !columns || !values || !squares || groups >= UINT32_MAX)
		return -1;
	for (size_t r = 0; r < x->rows; r++)
		for (uint32_t at = x->starts[r]; at < x->starts[r + 1]; at++)
			starts[r * slots + ps_embedding_slot(e->shape, fields ? fields[at] : 0) +
			       2]++;
	for (size_t i = 2; i < groups + 2; i++)
		starts[i] += starts[i - 1];
	for (size_t r = 0; r < x->rows; r++)
		for (uint32_t at = x->starts[r]; at < x->starts[r + 1]; at++) {
			size_t slot = ps_embedding_slot(e->shape, fields ? fields[at] : 0);
			uint32_t to = starts[r * slots + slot + 1]++;

			columns[to] = (uint32_t)ps_entry_column(x, at);
			values[to] = x->values ? x->values[at] : 1;
			squares[at] = values[to] * values[to];
		}
	return 0;
}

static const void *
upload(struct ps_embedder *e, size_t index, const struct ps_buffer *host)
{
	return ps_device_buffer_input(e->device, &e->buffers[index], host->data, host->size);
}

int
ps_embedder_upload(struct ps_embedder *e, const struct ps_sparse_matrix *host,
                   const uint16_t *fields, struct ps_sparse_matrix on_device, size_t batch)
{
	size_t size = batch * ps_embedding_inputs(e->shape) * sizeof(float);

	if (group_by_slot(e, host, fields) < 0)
		return -1;
	e->by_row = on_device;
	e->by_slot = (struct ps_sparse_matrix){ .long_columns = true };
	return (e->by_slot.starts = upload(e, 0, &e->starts)) &&
	               (e->by_slot.columns = upload(e, 1, &e->columns)) &&
	               (e->by_slot.values = upload(e, 2, &e->values)) &&
	               (e->row_squares = upload(e, 3, &e->squares)) &&
	               (e->inputs = ps_device_buffer_reserve(e->device, &e->buffers[4], size)) &&
	               (e->input_deltas =
	                    ps_device_buffer_reserve(e->device, &e->buffers[5], size)) &&
	               (e->self_terms = ps_device_buffer_reserve(e->device, &e->buffers[6],
	                                                         size / slot_count(e)))
	           ? 0
	           : -1;
}

static struct ps_sparse_matrix
rows_of(struct ps_sparse_matrix x, struct ps_embedding_batch step, uint32_t groups)
{
	x.starts += (size_t)step.first * groups;
	x.rows = step.rows * groups;
	return x;
}

void
ps_embedder_pool(const struct ps_embedder *e, struct ps_embedding_batch step)
{
	struct ps_op_args args = { step.rows * slot_count(e), ps_embedding_width(e->shape),
		                   e->inputs, step.weights,
		                   .sparse = rows_of(e->by_slot, step, slot_count(e)) };

	ps_device_run(e->device, PS_FILL, args);
	ps_device_run(e->device, PS_GATHER, args);
}

void
ps_embedder_add_pairs(const struct ps_embedder *e, struct ps_embedding_batch step, float *scores)
{
	ps_device_run(e->device, PS_FM,
	              (struct ps_op_args){
	                  step.rows, e->shape->scores, scores, step.weights, e->shape->pair_scale,
	                  .sparse = rows_of(e->by_row, step, 1), .width = 1 + e->shape->factors });
}

/* Each feature is paired with itself too, and that term is then subtracted. */
void
ps_embedder_backward(const struct ps_embedder *e, struct ps_embedding_batch step,
                     const float *deltas, float *gradients)
{
	uint32_t width = ps_embedding_width(e->shape);
	struct ps_op_args whole = { step.features, width, gradients, .in = step.weights };
	struct ps_op_args scatter = { PS_SCATTER_PARTS, width, gradients, e->self_terms,
		                      .sparse = rows_of(e->by_row, step, 1) };

	ps_device_run(e->device, PS_FM_BACKWARD,
	              (struct ps_op_args){ step.rows, width, e->input_deltas, e->inputs,
	                                   e->shape->pair_scale, .width = 1 + e->shape->factors,
	                                   .loss_weights = deltas, .mean = e->self_terms,
	                                   .l2 = e->shape->decay, .slots = slot_count(e) });
	ps_device_run(e->device, PS_FILL, whole);
	scatter.sparse.values = e->row_squares;
	ps_device_run(e->device, PS_SCATTER, scatter);
	ps_device_run(e->device, PS_MULTIPLY, whole);
	scatter.in = e->input_deltas;
	scatter.sparse = rows_of(e->by_slot, step, slot_count(e));
	ps_device_run(e->device, PS_SCATTER, scatter);
}
