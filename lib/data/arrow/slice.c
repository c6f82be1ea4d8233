/* The arrays of a slice.  Each value of its dictionary is read once, and not for each row. */
#include <stdlib.h>

#include "data/arrow/cells.h"

static void
drop_dictionary(struct ps_arrow_dictionary *d)
{
	if (!d || d->shares-- > 0)
		return;
	free(d->texts);
	free(d->keys);
	ps_buffer_free(&d->text);
	free(d);
}

void
ps_arrow_slice_free(struct ps_arrow_slice *s)
{
	PS_ARROW_RELEASE(&s->batch);
	drop_dictionary(s->dictionary);
	s->dictionary = NULL;
}

static const struct ArrowArray *
leaf_of(const struct ps_arrow_slice *s)
{
	const struct ArrowArray *a = &s->batch;

	for (uint32_t depth = 0; depth < s->column.depth; depth++)
		a = a->children[0];
	return a;
}

int64_t
ps_arrow_slice_bytes(const struct ps_arrow_slice *s)
{
	const struct ps_arrow_column *c = &s->column;
	const struct ArrowArray *a = leaf_of(s);
	int64_t bytes = a->length * (c->index_width ? c->index_width : c->width);

	if (c->type == PS_ARROW_STRING && !c->index_width && a->length > 0)
		bytes += ps_arrow_integer(a->buffers[1], a->offset + a->length, PS_ARROW_SIGNED,
		                          c->width);
	for (int64_t i = 0;
	     c->type == PS_ARROW_STRING_VIEW && !c->index_width && i + 3 < a->n_buffers; i++)
		bytes += ((const int64_t *)a->buffers[a->n_buffers - 1])[i];
	return bytes;
}

static bool
are_same_strings(const struct ArrowArray *a, const struct ArrowArray *b)
{
	size_t size = (size_t)((const int32_t *)a->buffers[1])[a->length];

	return a->length == b->length &&
	       memcmp(a->buffers[1], b->buffers[1], (size_t)(a->length + 1) * sizeof(int32_t)) ==
	           0 &&
	       (size == 0 || memcmp(a->buffers[2], b->buffers[2], size) == 0);
}

/* Return 0 if some are not UTF-8.  Until the text has stopped moving, ends holds their offsets. */
static int
copy_texts(struct ps_arrow_dictionary *d, const struct ArrowArray *a, bool is_v1, uint64_t *ends,
           struct ps_error *err)
{
	const int32_t *offsets = a->buffers[1];
	const char *text = a->buffers[2] ? a->buffers[2] : "";
	bool is_clean = ps_is_ascii((struct ps_str){ text, text + offsets[a->length] });
	struct ps_buffer room = { 0 };
	int status = 0;

	if (is_clean)
		ps_put(&d->text, text, (size_t)offsets[a->length]);
	for (int64_t i = 0; status == 0 && i < a->length; i++) {
		struct ps_str cell = { text + offsets[i], text + offsets[i + 1] };

		if (!is_clean && (status = ps_clean_line(&cell, is_v1, &room, err)) == 0)
			ps_put(&d->text, cell.text, ps_str_size(cell));
		ends[i] = is_clean ? (uint64_t)offsets[i + 1] : d->text.size;
	}
	ps_buffer_free(&room);
	ends[a->length] = d->text.size;
	ps_put_line_padding(&d->text);
	if (status < 0 || d->text.failed)
		return status < 0 ? 0 : ps_fail_memory(err);
	text = (const char *)d->text.data;
	for (int64_t i = 0; i <= a->length; i++)
		d->texts[i] =
		    ps_trim((struct ps_str){ text + (i ? ends[i - 1] : 0), text + ends[i] });
	return 1;
}

static int
fill(struct ps_arrow_dictionary *d, const struct ArrowArray *a, const struct ps_cell_target *to,
     struct ps_error *err)
{
	size_t count = (size_t)a->length + 1;
	int status;

	d->texts = malloc(count * sizeof *d->texts);
	d->keys = malloc(count * sizeof *d->keys);
	if (!d->texts || !d->keys)
		return ps_fail_memory(err);
	if ((status = copy_texts(d, a, to->parser->schema->is_v1, d->keys, err)) <= 0)
		return status;
	if (to->binding && to->binding->kind == PS_CATEGORY && !to->binding->has_dates)
		return ps_category_keys(to->parser, to->binding, d->texts, d->keys, count, err) < 0
		           ? -1
		           : 1;
	free(d->keys);
	d->keys = NULL;
	return 1;
}

/* Other sorts than the reader of Parquet makes are left to the general path. */
static bool
is_plain(const struct ps_arrow_column *c, const struct ArrowArray *a)
{
	return !c->is_list && c->type == PS_ARROW_STRING && c->width == sizeof(int32_t) &&
	       a->length > 0 && a->offset == 0 && a->null_count == 0 &&
	       *(const int32_t *)a->buffers[1] == 0;
}

int
ps_arrow_slice_prepare(struct ps_arrow_slice *s, const struct ps_arrow_slice *last,
                       const struct ps_cell_target *to, struct ps_error *err)
{
	const struct ArrowArray *strings = leaf_of(s)->dictionary,
	                        *known = last ? leaf_of(last)->dictionary : NULL;
	int status;

	if (!strings || !is_plain(&s->column, strings))
		return 0;
	if (last && last->dictionary && are_same_strings(strings, known)) {
		(s->dictionary = last->dictionary)->shares++;
		return 0;
	}
	/* One that has grown is likely to grow again. */
	if (known && known->length != strings->length && strings->length > s->batch.length)
		return 0;
	if (!(s->dictionary = calloc(1, sizeof *s->dictionary)))
		return ps_fail_memory(err);
	if ((status = fill(s->dictionary, strings, to, err)) > 0)
		return 0;
	drop_dictionary(s->dictionary);
	s->dictionary = NULL;
	return status;
}
