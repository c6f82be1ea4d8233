/* IDX, as MNIST comes: two zero bytes, a type, a rank, that many big-endian sizes, then the cells.
 * The first size counts the rows.  Labels are in a file of their own. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "compute/simd.h"
#include "data/record/frames.h"
#include "data/text/formats.h"

enum type {
	UNSIGNED_BYTE = 8,
	SIGNED_BYTE,
	SHORT = 11,
	INT,
	FLOAT,
	DOUBLE
};

struct tensor {
	struct ps_stream *stream;
	enum type type;
	uint32_t rank, rows, width;
	struct ps_buffer row;
};

struct images {
	struct tensor cells, labels; /* only the labels' stream is our own */
	uint32_t rows_read;
};

/* 0 for an unknown type. */
static size_t
type_size(enum type type)
{
	static const unsigned char sizes[] = { 1, 1, 0, 2, 4, 4, 8 };

	return type >= UNSIGNED_BYTE && type <= DOUBLE ? sizes[type - UNSIGNED_BYTE] : 0;
}

static uint64_t
big_endian(const unsigned char *bytes, size_t size)
{
	uint64_t value = 0;

	for (size_t i = 0; i < size; i++)
		value = value << 8 | bytes[i];
	return value;
}

static double
cell_at(const struct tensor *t, size_t cell)
{
	size_t size = type_size(t->type);
	union {
		uint64_t bits;
		int8_t signed_byte;
		int16_t signed_short;
		int32_t signed_int;
		float single;
		double twice;
	} v = { big_endian(t->row.data + cell * size, size) };

	switch (t->type) {
	case SIGNED_BYTE:
		return v.signed_byte;
	case SHORT:
		return v.signed_short;
	case INT:
		return v.signed_int;
	case FLOAT:
		return v.single;
	case DOUBLE:
		return v.twice;
	default:
		return (double)v.bits;
	}
}

static int
has_magic(struct ps_stream *stream, struct ps_error *err)
{
	struct ps_bytes head;

	if (ps_peek_magic(stream, 0, 3, &head, err) < 0)
		return -1;
	return head.size == 3 && !head.data[1] && head.data[2] >= 8 && head.data[2] < 0x10;
}

static int
read_exactly(const struct tensor *t, void *data, size_t size, struct ps_error *err)
{
	ssize_t got = ps_stream_read(t->stream, data, size, err);

	if (got < 0 || (size_t)got == size)
		return got < 0 ? -1 : 0;
	return ps_fail(err, "%s: byte %" PRIu64 ": truncated: less than the IDX header promises",
	               ps_stream_name(t->stream), ps_stream_offset(t->stream));
}

static int
read_header(struct tensor *t, struct ps_error *err)
{
	const char *name = ps_stream_name(t->stream);
	unsigned char magic[4], size[4];
	uint64_t width = 1;

	if (read_exactly(t, magic, sizeof magic, err) < 0)
		return -1;
	t->type = magic[2];
	t->rank = magic[3];
	if (magic[0] || magic[1] || !type_size(t->type) || t->rank == 0)
		return ps_fail(err, "%s: byte 0: this is not an IDX file", name);
	for (uint32_t i = 0; i < t->rank; i++) {
		if (read_exactly(t, size, sizeof size, err) < 0)
			return -1;
		if (i == 0)
			t->rows = (uint32_t)big_endian(size, sizeof size);
		else
			width *= big_endian(size, sizeof size);
		if (width == 0 || width > PS_WIDEST_MATRIX)
			return ps_fail(err, "%s: a row must have from 1 to %u cells", name,
			               PS_WIDEST_MATRIX);
	}
	t->width = (uint32_t)width;
	return 0;
}

static int
read_image_header(struct tensor *t, struct ps_error *err)
{
	if (read_header(t, err) < 0)
		return -1;
	return t->rank > 1 ? 0
	                   : ps_fail(err,
	                             "%s: these are IDX labels; give the images as the input, "
	                             "and this with --label-file",
	                             ps_stream_name(t->stream));
}

static int
infer_schema(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err)
{
	struct tensor cells = { .stream = p->lines.stream };

	if (read_image_header(&cells, err) < 0)
		return -1;
	schema->width = cells.width;
	return 0;
}

static int
open_label_stream(const struct ps_parser *p, struct ps_stream **out, struct ps_error *err)
{
	struct ps_channel *channel;

	if (!p->labels)
		return ps_stream_open(out, p->options->label_file, err);
	if (ps_spool_open(&channel, p->labels, true, err) < 0)
		return -1;
	return ps_stream_start(out, p->options->label_file, channel, NULL, err);
}

static int
open_labels(struct images *m, const struct ps_parser *p, struct ps_error *err)
{
	if (open_label_stream(p, &m->labels.stream, err) < 0 || read_header(&m->labels, err) < 0)
		return -1;
	if (m->labels.width != 1)
		return ps_fail(err, "%s: these are IDX images, and --label-file takes labels",
		               ps_stream_name(m->labels.stream));
	if (m->labels.rows != m->cells.rows)
		return ps_fail(err, "%s has %u labels, but %s has %u images",
		               ps_stream_name(m->labels.stream), m->labels.rows,
		               ps_stream_name(m->cells.stream), m->cells.rows);
	return 0;
}

static int
start(struct ps_parser *p, struct ps_error *err)
{
	struct images *m = p->state = p->state ? p->state : calloc(1, sizeof *m);

	if (!m)
		return ps_fail_memory(err);
	ps_stream_close(m->labels.stream);
	m->labels.stream = NULL;
	m->cells.stream = p->lines.stream;
	m->rows_read = 0;
	if (read_image_header(&m->cells, err) < 0)
		return -1;
	if (m->cells.width != p->schema->width)
		return ps_fail(err,
		               "%s: these images have %u cells, but those of the model or the "
		               "first input have %u",
		               ps_stream_name(m->cells.stream), m->cells.width, p->schema->width);
	return p->options->label_file ? open_labels(m, p, err) : 0;
}

static int
read_row(struct tensor *t, struct ps_error *err)
{
	ps_buffer_clear(&t->row);
	if (!ps_put_space(&t->row, t->width * type_size(t->type)))
		return ps_fail_memory(err);
	return read_exactly(t, t->row.data, t->row.size, err);
}

static int
expect_end(struct tensor *t, struct ps_error *err)
{
	struct ps_bytes rest;

	if (ps_stream_peek(t->stream, 1, &rest, err) < 0)
		return -1;
	return rest.size == 0
	           ? 0
	           : ps_fail(err, "%s: byte %" PRIu64 ": more than the IDX header promises",
	                     ps_stream_name(t->stream), ps_stream_offset(t->stream));
}

static int
next_image(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	struct images *m = p->state;
	bool ended = m->rows_read == m->cells.rows;
	int (*step)(struct tensor *, struct ps_error *) = ended ? expect_end : read_row;

	*row = ps_str_of("");
	if (step(&m->cells, err) < 0 || (m->labels.stream && step(&m->labels, err) < 0))
		return -1;
	p->line = m->rows_read += !ended;
	return !ended;
}

static int
add_image(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows, struct ps_error *err)
{
	struct images *m = p->state;
	struct ps_dense_shape shape = { m->cells.width, 1 };
	double label = m->labels.stream ? cell_at(&m->labels, 0) + 0.0 : NAN;

	(void)row;
	if (m->labels.stream && !isfinite(label))
		return ps_fail(err, "this image's label is not finite");
	if (m->cells.type == UNSIGNED_BYTE)
		return ps_sparse_add_cells(rows, label, shape, m->cells.row.data, err);
	ps_buffer_clear(&p->clean);
	for (size_t c = 0; c < shape.width; c++) {
		float value = (float)cell_at(&m->cells, c);

		if (!isfinite(value))
			return ps_fail(err, "cell %zu of this image is not a finite 32-bit float",
			               c + 1);
		ps_put_f32(&p->clean, value);
	}
	shape.cell_size = sizeof(float);
	return p->clean.failed ? ps_fail_memory(err)
	                       : ps_sparse_add_cells(rows, label, shape, p->clean.data, err);
}

/* The bare cells, as bytes or as floats. */
static int
parse_single(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows, struct ps_error *err)
{
	size_t width = p->schema->width, size = ps_str_size(row);
	struct ps_dense_shape shape = { (uint32_t)width, size > width ? sizeof(float) : 1 };

	if (width == 0 || size != ps_shape_bytes(shape))
		return ps_fail(err, "an image of %zu bytes: expected %zu bytes, or as many floats",
		               size, width);
	ps_buffer_set(&p->clean, row.text, size); /* which is aligned */
	if (p->clean.failed)
		return ps_fail_memory(err);
	if (size > width && !ps_all_finite((const void *)p->clean.data, width))
		return ps_fail(err, "a cell of the image is not finite");
	return ps_sparse_add_cells(rows, NAN, shape, p->clean.data, err);
}

static void
free_images(void *state)
{
	struct images *m = state;

	ps_stream_close(m->labels.stream);
	ps_buffer_free(&m->cells.row);
	ps_buffer_free(&m->labels.row);
	free(m);
}

const struct ps_text_format ps_idx_format = {
	.name = "idx",
	.family = PS_FAMILY_MATRIX,
	.options = PS_TAKES_LABEL_FILE,
	.is_unsplittable = true,
	.has_magic = has_magic,
	.infer_schema = infer_schema,
	.start = start,
	.next = next_image,
	.parse = add_image,
	.parse_single = parse_single,
	.free = free_images,
};
