#include "data/input/spans.h"

#include <assert.h>
#include <inttypes.h>

#include "base/array.h"
#include "base/util.h"

enum {
	LOOK_AHEAD = 8,
	FETCHED_BYTES = 512,
	CACHE_LINE = 64
};

static inline struct ps_row_totals
totals_with(struct ps_row_totals totals, struct ps_span span)
{
	const struct ps_chunk *c = span.chunk;
	const uint32_t *starts = c->has_rows ? c->rows.starts : c->packed.block.starts;
	const uint32_t *ends = (const uint32_t *)c->string_ends.data, end = span.first + span.count;

	totals.rows += span.count;
	totals.entries +=
	    starts[end] - starts[span.first] +
	    span.count * ps_shape_bytes(c->has_rows ? c->rows.shape : c->packed.block.shape);
	if (c->string_ends.size > 0)
		totals.strings += ends[end - 1] - (span.first ? ends[span.first - 1] : 0);
	return totals;
}

int
ps_spans_add(struct ps_spans *s, struct ps_span span, struct ps_error *err)
{
	if (PS_RESERVE(s->items, s->room, s->count + 1) < 0)
		return ps_fail_memory(err);
	s->items[s->count++] = span;
	s->totals = totals_with(s->totals, span);
	return 0;
}

static void
release(struct ps_chunk *c, size_t rows)
{
	if (atomic_fetch_sub(&c->unreleased, rows) == rows)
		ps_chunk_free(c);
}

void
ps_spans_release(struct ps_spans *s)
{
	for (size_t i = 0, rows = 0; i < s->count; i++) {
		rows += s->items[i].count;
		if (i + 1 == s->count || s->items[i + 1].chunk != s->items[i].chunk) {
			release(s->items[i].chunk, rows);
			rows = 0;
		}
	}
	s->count = 0;
	s->totals = (struct ps_row_totals){ 0 };
}

struct ps_chunk *
ps_spans_whole_chunk(const struct ps_spans *s)
{
	struct ps_chunk *c = s->count == 1 ? s->items->chunk : NULL;

	return c && s->items->count == (c->has_rows ? c->rows.rows : c->packed.block.rows) ? c
	                                                                                   : NULL;
}

static inline __attribute__((always_inline)) void
prefetch_items(const void *items, size_t size, size_t first, size_t end)
{
	const char *from = (const char *)items + first * size;
	size_t bytes = PS_MIN((end - first) * size, FETCHED_BYTES);

	for (size_t at = 0; at < bytes; at += CACHE_LINE)
		__builtin_prefetch(from + at);
	__builtin_prefetch(from + bytes);
}

/* Scattered rows come from far more memory than the cache holds. */
static inline __attribute__((always_inline)) void
prefetch(struct ps_span soon, struct ps_span later)
{
	const struct ps_sparse *rows = &later.chunk->rows;
	const uint32_t *ends = (const uint32_t *)soon.chunk->string_ends.data;
	uint32_t first, end;

	__builtin_prefetch(&rows->starts[later.first]);
	__builtin_prefetch(&rows->labels[later.first]);
	__builtin_prefetch(&rows->row_meta[later.first]);
	__builtin_prefetch(&rows->origins[later.first]);
	rows = &soon.chunk->rows;
	first = rows->starts[soon.first];
	end = rows->starts[soon.first + 1];
	prefetch_items(rows->keys, sizeof *rows->keys, first, end);
	prefetch_items(rows->values, sizeof *rows->values, first, end);
	if (rows->shape.width > 0)
		prefetch_items(rows->cells.data, ps_shape_bytes(rows->shape), soon.first,
		               soon.first + 1);
	if (first < rows->meta_count)
		prefetch_items(rows->meta, sizeof *rows->meta, first, end);
	if (soon.chunk->string_ends.size > 0 && soon.first > 0)
		prefetch_items(rows->strings.data, 1, ends[soon.first - 1], ends[soon.first]);
}

static int
expand_span(struct ps_span span, struct ps_sparse *rows, struct ps_buffer *scratch,
            struct ps_error *err)
{
	const struct ps_block *block = &span.chunk->packed.block;
	const uint64_t *keys = ps_block_keys(block, scratch);

	if (!keys)
		return ps_fail_memory(err);
	for (uint32_t row = span.first; row < span.first + span.count; row++) {
		if (ps_sparse_expand_row(rows, block, keys, row, err) < 0)
			return -1;
		rows->origins[rows->rows - 1] = ps_chunk_origin(span.chunk, row);
	}
	return 0;
}

int
ps_spans_copy(const struct ps_spans *s, struct ps_sparse *rows, struct ps_buffer *scratch,
              struct ps_error *err)
{
	for (size_t i = 0; i < s->count; i++) {
		struct ps_span span = s->items[i];
		const struct ps_chunk *c = span.chunk;
		struct ps_origin origin;

		if (c->options.is_scattered && i + 2 * (size_t)LOOK_AHEAD < s->count)
			prefetch(s->items[i + LOOK_AHEAD], s->items[i + 2 * (size_t)LOOK_AHEAD]);
		if ((c->has_rows ? ps_sparse_copy_rows(rows, &c->rows, span.first, span.count, err)
		                 : expand_span(span, rows, scratch, err)) == 0)
			continue;
		origin = ps_chunk_origin(c, span.first);
		return (origin.row && origin.row != PS_NUMBERED_ROW) || rows->failed
		           ? -1
		           : ps_inputs_fail_at(c->inputs, &origin, err);
	}
	return 0;
}

int
ps_spans_compact(struct ps_spans *s, struct ps_error *err)
{
	struct ps_chunk *c;

	if (s->count < 2)
		return 0;
	if (!(c = ps_chunk_new(s->items->chunk->inputs, s->items->chunk->options)))
		return ps_fail_memory(err);
	if (ps_spans_copy(s, &c->rows, &c->origins, err) < 0 || ps_chunk_count_rows(c, err) < 0) {
		ps_chunk_free(c);
		return -1;
	}
	ps_spans_release(s);
	return ps_spans_add(s, (struct ps_span){ c, 0, (uint32_t)c->count }, err);
}

static void
end_at_bad_row(struct ps_chunk *c, const struct ps_bad_row *bad)
{
	uint64_t most = c->inputs->text.most_bad;

	c->count = PS_MIN(c->count, bad->rows_before);
	c->after = PS_READ_FAILED;
	c->error = bad->error;
	if (most > 0)
		ps_error_set(&c->error, bad->error.kind, 0,
		             "%s; that is more bad rows than --max-bad %" PRIu64, bad->error.text,
		             most);
	(void)ps_inputs_fail_at(c->inputs, &bad->origin, &c->error);
}

static void
skip_bad_rows(struct ps_chunk_reader *r, struct ps_chunk *c)
{
	const struct ps_bad_row *bad = (const void *)c->bad_rows.data;

	for (size_t i = 0; i < c->bad_rows.size / sizeof *bad; i++) {
		if (++r->bad_rows > c->inputs->text.most_bad && !r->is_sampling) {
			end_at_bad_row(c, &bad[i]);
			break;
		}
		if (r->count_skipped)
			ps_inputs_count_skipped(c->inputs, &bad[i].origin, &bad[i].error);
	}
	ps_buffer_free(&c->bad_rows);
}

void
ps_chunk_reader_feed(struct ps_chunk_reader *r, struct ps_chunk *c)
{
	assert(ps_chunk_reader_is_empty(r));
	skip_bad_rows(r, c);
	r->missing_rows += c->expected - PS_MIN(c->count, c->expected);
	r->left = (struct ps_span){ c, 0, (uint32_t)c->count };
	r->count = c->count;
	r->after = c->after;
	r->caught_up = c->caught_up;
	r->from = r->to;
	r->to = c->fraction;
	if (c->after == PS_READ_FAILED)
		r->error = c->error;
	c->unreleased = c->count;
	if (c->count == 0)
		ps_chunk_free(c);
}

/* The shortest start of the span that reaches the limit, or else all of it. */
static struct ps_span
shorten(struct ps_span span, struct ps_row_totals had, struct ps_read_limit limit)
{
	uint32_t too_few = 0, enough = (uint32_t)PS_MIN(span.count, limit.rows - had.rows);

	for (span.count = enough - 1; span.count > too_few; span.count = (too_few + enough) / 2)
		if (ps_limit_reached(totals_with(had, span), limit))
			enough = span.count;
		else
			too_few = span.count;
	span.count = enough;
	return span;
}

enum ps_read_status
ps_chunk_reader_read(struct ps_chunk_reader *r, struct ps_spans *to, struct ps_read_limit limit,
                     struct ps_error *err)
{
	enum ps_read_status after = r->after;

	if (r->left.count > 0 && !ps_limit_reached(to->totals, limit)) {
		struct ps_span span = shorten(r->left, to->totals, limit);

		if (ps_spans_add(to, span, err) < 0)
			return PS_READ_FAILED;
		r->left.first += span.count;
		r->left.count -= span.count;
	}
	if (ps_limit_reached(to->totals, limit))
		return PS_READ_FULL;
	if (after == PS_READ_FAILED)
		*err = r->error;
	if (after == PS_READ_TIMED_OUT)
		r->after = PS_READ_NEEDS_CHUNK;
	return after;
}

double
ps_chunk_reader_fraction(const struct ps_chunk_reader *r)
{
	return r->left.count ? r->to - (r->to - r->from) * r->left.count / (double)r->count : r->to;
}

void
ps_chunk_reader_drop(struct ps_chunk_reader *r)
{
	if (r->left.count > 0)
		release(r->left.chunk, r->left.count);
	r->left.count = 0;
	r->after = PS_READ_NEEDS_CHUNK;
}
