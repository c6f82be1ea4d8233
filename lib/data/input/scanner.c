#include "data/input/scanner.h"

#include <inttypes.h>

#include "base/util.h"
#include "data/record/slice.h"

enum {
	TURN_ROWS = 16
};

static int
start_text(struct ps_scanner *s, struct ps_stream *stream, struct ps_error *err)
{
	struct ps_parser *p = &s->parser;
	const struct ps_text_format *format = p->schema->format;
	struct ps_bytes head;

	if (ps_stream_peek(stream, 1, &head, err) < 0 || ps_lines_open(&p->lines, stream, err) < 0)
		return -1;
	/* A file that cannot be split is read whole by the split that has its start. */
	s->is_empty = head.size == 0 || !format || (format->is_unsplittable && p->split.start > 0);
	return s->is_empty ? 0 : (format->start ? format->start : ps_parser_seek)(p, err);
}

/* Whoever starts in the middle of a file goes by its first header, so a reader that leaves the rest
 * to others must see that this is right. */
static int
use_header(struct ps_scanner *s, struct ps_error *err)
{
	struct ps_bytes schema = s->frames.header.schema, first = ps_buffer_bytes(&s->first_schema);

	if (ps_adapter_start(&s->adapter, schema, err) < 0)
		return -1;
	if (s->frames.offset == 0) {
		ps_buffer_set(&s->first_schema, schema.data, schema.size);
		s->first_is_adapted = s->adapter.is_needed;
		return s->first_schema.failed ? ps_fail_memory(err) : 0;
	}
	if (s->frames.stop == UINT64_MAX || (!s->first_is_adapted && !s->adapter.is_needed) ||
	    (first.size == schema.size && memcmp(first.data, schema.data, schema.size) == 0))
		return 0;
	return ps_fail(err,
	               "streams that were converted apart cannot be read in parts from one file; "
	               "give them as separate files, or pass this one through ps-partition");
}

static int
use_first_header(struct ps_scanner *s, struct ps_stream *stream, struct ps_error *err)
{
	if (s->first_schema.size > 0)
		return ps_adapter_start(&s->adapter, ps_buffer_bytes(&s->first_schema), err);
	if (ps_frames_read_header(&s->frames, stream, err) < 0)
		return -1;
	return use_header(s, err) < 0 ? ps_frames_fail_at(&s->frames, err) : 0;
}

int
ps_scanner_start(struct ps_scanner *s, struct ps_stream *stream, struct ps_split split,
                 struct ps_error *err)
{
	int is_records = ps_peek_records(stream, err);

	if (split.input != s->parser.split.input) {
		ps_parser_reset(&s->parser);
		ps_buffer_clear(&s->first_schema);
	}
	s->parser.split = split;
	s->seen = s->left = s->is_empty = 0;
	s->is_records = is_records;
	s->adapter.wanted = s->parser.schema = &s->inputs->schema;
	s->adapter.options = s->parser.options = &s->inputs->text;
	s->parser.labels = s->inputs->label_spool;
	if (is_records <= 0)
		return is_records < 0 ? -1 : start_text(s, stream, err);
	/* Only a table's rows may need adapting. */
	if (split.start > 0 && s->parser.schema->fields > 0 && use_first_header(s, stream, err) < 0)
		return -1;
	return ps_frames_start(&s->frames, stream, split.start, split.stop, err);
}

static bool
is_our_turn(const struct ps_scanner *s)
{
	const struct ps_split *split = &s->parser.split;

	return split->turns == 1 || s->seen / TURN_ROWS % split->turns == split->turn;
}

static int
skip_bad_row(struct ps_scanner *s, struct ps_error *err)
{
	struct ps_skipped_rows *skipped = &s->inputs->skipped;
	uint64_t most = s->inputs->text.most_bad;

	if (++s->bad_rows > most && !s->parser.is_sampling) {
		if (most > 0)
			ps_error_set(err, err->kind, 0,
			             "%s; that is more bad rows than --max-bad %" PRIu64, err->text,
			             most);
		return ps_parser_fail_at(&s->parser, err);
	}
	pthread_mutex_lock(&s->inputs->lock);
	if (s->count_skipped && skipped->count++ < PS_SHOWN_BAD_ROWS) {
		ps_parser_fail_at(&s->parser, err);
		skipped->shown[skipped->count - 1] = *err;
	}
	pthread_mutex_unlock(&s->inputs->lock);
	return 0;
}

/* The readers of one row return 0 at the end, and 1 after any progress. */

static int
read_text_row(struct ps_scanner *s, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_parser *p = &s->parser;
	const struct ps_text_format *format = p->schema->format;
	bool ours = is_our_turn(s);
	size_t row = rows->rows;
	struct ps_str text;
	int status;

	if (format->next) {
		status = format->next(p, &text, err);
	} else {
		status = ps_lines_next(&p->lines, &text, err);
		p->line = p->lines.number;
	}
	if (status <= 0)
		return status;
	s->seen++;
	if (ours && format->parse(p, text, rows, err) < 0) {
		ps_sparse_truncate(rows, row);
		if (rows->failed || p->is_lost)
			return ps_parser_fail_at(p, err);
		return skip_bad_row(s, err) < 0 ? -1 : 1;
	}
	if (rows->rows > row)
		rows->origins[row] =
		    (struct ps_origin){ p->split.input, 0, p->lines.first, p->line };
	return 1;
}

static int
load_block(struct ps_scanner *s, struct ps_error *err)
{
	while (s->left == 0) {
		int kind = ps_frames_next(&s->frames, err);

		if (kind <= 0)
			return kind;
		if (kind == PS_FRAME_BLOCK)
			s->left = s->frames.body.block.rows;
		else if (use_header(s, err) < 0)
			return ps_frames_fail_at(&s->frames, err);
	}
	return 1;
}

static struct ps_origin
stored_origin(const struct ps_scanner *s, uint32_t row)
{
	return (struct ps_origin){ s->parser.split.input, row + 1, s->frames.offset, 0 };
}

static int
read_stored_row(struct ps_scanner *s, struct ps_sparse *rows, struct ps_error *err)
{
	const struct ps_block *block = &s->frames.body.block;
	int status = load_block(s, err);

	if (status <= 0)
		return status;
	if (is_our_turn(s)) {
		const uint64_t *keys = (const uint64_t *)s->frames.keys.data;
		uint32_t row = block->rows - s->left;

		if (ps_sparse_expand_row(rows, block, keys, row, err) < 0)
			return -1;
		rows->origins[rows->rows - 1] = stored_origin(s, row);
		if (s->adapter.is_needed && ps_adapt_row(&s->adapter, rows, err) < 0) {
			ps_sparse_truncate(rows, rows->rows - 1);
			return ps_fail_at_origin(ps_stream_name(s->frames.stream),
			                         &rows->origins[rows->rows], err);
		}
	}
	s->left--;
	s->seen++;
	return 1;
}

int
ps_scanner_wait(struct ps_scanner *s, int64_t until_us, struct ps_error *err)
{
	if (s->is_records)
		return s->left > 0 ? 1 : ps_frames_wait(&s->frames, until_us, err);
	if (s->parser.schema->format && s->parser.schema->format->has_magic)
		return ps_stream_wait(s->parser.lines.stream, until_us);
	return ps_lines_wait(&s->parser.lines, until_us, err);
}

int
ps_scanner_read(struct ps_scanner *s, struct ps_sparse *rows, struct ps_read_limit limit,
                struct ps_error *err)
{
	int status = !s->is_empty;

	while (status > 0 && !ps_limit_reached(rows, limit)) {
		if (limit.until_us && rows->rows > 0 &&
		    (status = ps_scanner_wait(s, limit.until_us, err)) <= 0)
			return status < 0 ? -1 : 1;
		status =
		    s->is_records ? read_stored_row(s, rows, err) : read_text_row(s, rows, err);
	}
	return status;
}

/* How many of the stored block's rows that are left it takes to reach the limit, or all of them. */
static uint32_t
rows_to_take(const struct ps_scanner *s, struct ps_read_limit limit, bool *reaches)
{
	const struct ps_block *block = &s->frames.body.block;
	uint32_t first = block->rows - s->left, count = (uint32_t)PS_MIN(s->left, limit.rows);

	*reaches = count == limit.rows;
	while (count > 0 && !block->cells &&
	       block->starts[first + count] - block->starts[first] >= limit.entries) {
		*reaches = true;
		if (block->starts[first + count - 1] - block->starts[first] < limit.entries)
			break;
		count--;
	}
	return count;
}

int
ps_scanner_take_block(struct ps_scanner *s, struct ps_read_limit limit, bool as_part,
                      unsigned wants, struct ps_block_buffer *out, struct ps_origin *origin,
                      struct ps_error *err)
{
	struct ps_block_buffer *stored = &s->frames.body, spare = *out;
	int status = !s->is_records || s->parser.split.turns > 1 ? 0 : load_block(s, err);
	uint32_t first = stored->block.rows - s->left, count;
	bool reaches, is_whole;

	if (status <= 0 || s->adapter.is_needed)
		return PS_MIN(status, 0);
	count = rows_to_take(s, limit, &reaches);
	is_whole = count == stored->block.rows;
	if (!reaches && !as_part)
		return 0;
	if (!ps_can_slice(&stored->block, wants) &&
	    !(is_whole && !as_part && (!stored->block.cells || wants & PS_WANT_MATRIX)))
		return 0;
	if (is_whole) {
		*out = *stored;
		*stored = spare;
	} else if (ps_slice_block(out, &stored->block, first, count, &s->scratch, err) < 0) {
		return -1;
	}
	*origin = stored_origin(s, first);
	s->left -= count;
	return 1;
}

void
ps_scanner_free(struct ps_scanner *s)
{
	ps_parser_free(&s->parser);
	ps_frames_free(&s->frames);
	ps_adapter_free(&s->adapter);
	ps_buffer_free(&s->first_schema);
	ps_buffer_free(&s->scratch);
}
