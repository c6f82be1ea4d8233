#include "data/row-reader.h"

#include <math.h>

#include "compute/simd.h"
#include "data/lex/str.h"
#include "data/record/localize.h"

static const struct ps_text_options options = { .header = PS_HEADER_ABSENT,
	                                        .any_label = true,
	                                        .is_new_data = true };

static int
read_image(struct ps_row_reader *r, const void *cells, size_t size, struct ps_error *err)
{
	size_t width = r->schema->width;

	if (width == 0 || (size != width && size != width * sizeof(float)))
		return ps_fail(err, "an image of %zu bytes: expected %zu bytes, or as many floats",
		               size, width);
	ps_buffer_set(&r->scratch, cells, size); /* which is aligned */
	if (r->scratch.failed)
		return ps_fail_memory(err);
	if (size > width && !ps_all_finite((const void *)r->scratch.data, width))
		return ps_fail(err, "a cell of the image is not finite");
	return ps_sparse_add_cells(
	    &r->row, NAN, (struct ps_dense_shape){ (uint32_t)width, (uint32_t)(size / width) },
	    r->scratch.data, err);
}

/* A model does not say which of the formats with plain indices it was trained on. */
static const struct ps_text_format *
format_of(const struct ps_schema *schema, struct ps_str line)
{
	struct ps_str token, last = { line.text, line.text };

	if (schema->format->family != PS_FAMILY_INDEX)
		return schema->format;
	for (line = ps_without_comment(line); ps_next_token(&line, &token);)
		last = token;
	if (!(last.text = ps_find(last, ':')))
		return &ps_libsvm_format;
	last.text++;
	return ps_find(last, ':') ? &ps_ffm_format : &ps_libsvm_format;
}

static int
read_line(struct ps_row_reader *r, const struct ps_text_format *format, struct ps_error *err)
{
	struct ps_parser *p = &r->parser;
	struct ps_str line;

	if (format->start && !p->state && format->start(p, 0, UINT64_MAX, err) < 0)
		return -1;
	return ps_lines_next(&p->lines, &line, err) < 0 ? -1 : format->parse(p, line, &r->row, err);
}

static int
read_text(struct ps_row_reader *r, struct ps_str text, struct ps_error *err)
{
	const struct ps_text_format *format = format_of(r->schema, text);
	struct ps_parser *p = &r->parser;

	p->schema = r->schema;
	p->options = &options;
	if (ps_lines_of_text(&p->lines, text, err) < 0 ||
	    (format->family == PS_FAMILY_TABLE
	         ? ps_csv_parse_single(p, r->is_label, r->context, &r->row, err)
	         : read_line(r, format, err)) < 0)
		return -1;
	if (ps_lines_next(&p->lines, &text, err) != 0)
		return ps_fail(err, "expected one row, and found more lines");
	return r->row.rows == 1 ? 0
	                        : ps_fail(err, "expected a row, and found a blank or a comment");
}

int
ps_row_read(struct ps_row_reader *r, const void *data, size_t size, struct ps_error *err)
{
	const char *text = size ? data : "";

	ps_sparse_clear(&r->row);
	if ((r->schema->format->family == PS_FAMILY_MATRIX
	         ? read_image(r, data, size, err)
	         : read_text(r, (struct ps_str){ text, text + size }, err)) < 0)
		return -1;
	return ps_localize_block(&r->packed, &r->row, &r->scratch, err);
}

void
ps_row_reader_free(struct ps_row_reader *r)
{
	ps_parser_free(&r->parser);
	ps_sparse_free(&r->row);
	ps_buffer_free(&r->packed.bytes);
	ps_buffer_free(&r->scratch);
}
