#include "data/input/scanner.h"

#include "base/util.h"
#include "data/record/slice.h"
#include "io/codec/magic.h"

enum {
	TURN_ROWS = 16
};

/* Our own files that hold no rows; the stream refuses other programs' files. */
static const struct {
	const char *magic, *advice;
} strangers[] = {
	{ PS_MAGIC_PREFIX "M", "a model, not text or records" },
	{ PS_MAGIC_PREFIX "R", "a record stream whose start is truncated or damaged" },
};

static int
refuse_strangers(const struct ps_stream *stream, struct ps_bytes head, struct ps_error *err)
{
	for (size_t i = 0; i < PS_COUNT(strangers); i++) {
		size_t size = strlen(strangers[i].magic);

		if (head.size >= size && memcmp(head.data, strangers[i].magic, size) == 0)
			return ps_fail(err, "%s: byte 0: this is %s", ps_stream_name(stream),
			               strangers[i].advice);
	}
	return 0;
}

int
ps_peek_records(struct ps_stream *stream, struct ps_error *err)
{
	struct ps_bytes head;

	/* A pipe's first line may be shorter than a magic number. */
	if (ps_stream_peek(stream, 1, &head, err) < 0 ||
	    (head.size == 1 && head.data[0] == 0x89 &&
	     ps_stream_peek(stream, PS_RECORDS_MAGIC_SIZE, &head, err) < 0))
		return -1;
	return ps_is_records(head) ? 1 : refuse_strangers(stream, head, err);
}

static int
start_text(struct ps_scanner *s, struct ps_stream *stream, struct ps_error *err)
{
	struct ps_parser *p = &s->parser;
	uint64_t start = s->piece.start, stop = s->piece.stop;
	struct ps_bytes head;

	if (ps_stream_peek(stream, 1, &head, err) < 0 || ps_lines_open(&p->lines, stream, err) < 0)
		return -1;
	s->is_empty = head.size == 0 || !p->schema->format;
	/* What cannot be cut falls to the piece that has its start. */
	if (s->format->is_whole) {
		s->is_empty |= start > 0;
		stop = UINT64_MAX;
	}
	if (s->is_empty)
		return 0;
	if (s->format->start)
		return s->format->start(p, start, stop, err);
	return start > 0 || stop != UINT64_MAX ? ps_lines_seek(&p->lines, start, stop, err) : 0;
}

int
ps_scanner_start(struct ps_scanner *s, struct ps_stream *stream, struct ps_split piece,
                 struct ps_error *err)
{
	const struct ps_schema *schema = s->parser.schema;
	int is_records = ps_peek_records(stream, err);

	if (piece.input != s->piece.input) {
		ps_parser_reset(&s->parser);
		ps_buffer_clear(&s->frames.first);
	}
	s->parser.input = piece.input;
	s->piece = piece;
	s->seen = s->left = s->is_empty = 0;
	s->format = is_records ? NULL : schema->format ? schema->format : &ps_libsvm_format;
	s->frames.adapter.wanted = schema;
	s->frames.adapter.options = s->parser.options;
	if (is_records)
		return is_records < 0
		           ? -1
		           : ps_frames_start(&s->frames, stream, piece.start, piece.stop, err);
	return start_text(s, stream, err);
}

static bool
is_our_turn(const struct ps_scanner *s)
{
	return s->piece.turns == 1 || s->seen / TURN_ROWS % s->piece.turns == s->piece.turn;
}

/* These two return 0 at the end, and 1 after any progress. */

static int
read_text_row(struct ps_scanner *s, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_parser *p = &s->parser;
	bool ours = is_our_turn(s);
	size_t row = rows->rows;
	struct ps_str text;
	int status;

	if (s->format->next) {
		status = s->format->next(p, &text, err);
	} else {
		status = ps_lines_next(&p->lines, &text, err);
		p->line = p->lines.number;
	}
	if (status <= 0)
		return status;
	s->seen++;
	if (ours && s->format->parse(p, text, rows, err) < 0) {
		ps_sparse_truncate(rows, row);
		if (rows->failed || p->is_lost)
			return ps_parser_fail_at(p, err);
		return s->excuse(s->context, p, err) < 0 ? -1 : 1;
	}
	if (rows->rows > row)
		rows->origins[row] =
		    (struct ps_origin){ s->piece.input, 0, p->lines.first, p->line };
	return 1;
}

static int
load_block(struct ps_scanner *s, struct ps_error *err)
{
	int status = s->left > 0 ? 1 : ps_frames_next(&s->frames, err);

	if (status > 0 && s->left == 0)
		s->left = s->frames.packed.block.rows;
	return status;
}

static struct ps_origin
stored_origin(const struct ps_scanner *s, uint32_t row)
{
	return (
	    struct ps_origin){ .input = s->piece.input, .row = row + 1, .byte = s->frames.offset };
}

static int
read_stored_row(struct ps_scanner *s, struct ps_sparse *rows, struct ps_error *err)
{
	const struct ps_block *block = &s->frames.packed.block;
	int status = load_block(s, err);

	if (status <= 0)
		return status;
	if (is_our_turn(s)) {
		const uint64_t *keys = (const uint64_t *)s->frames.keys.data;
		uint32_t row = block->rows - s->left;

		if (ps_sparse_expand_row(rows, block, keys, row, err) < 0)
			return -1;
		rows->origins[rows->rows - 1] = stored_origin(s, row);
		if (s->frames.adapter.is_needed &&
		    ps_adapt_row(&s->frames.adapter, rows, err) < 0) {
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
	if (!s->format)
		return s->left > 0 ? 1 : ps_frames_wait(&s->frames, until_us, err);
	if (s->format->family == PS_FAMILY_MATRIX)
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
		status = s->format ? read_text_row(s, rows, err) : read_stored_row(s, rows, err);
	}
	return status;
}

/* How many of the stored block's rows that are left it takes to reach the limit, or all of them. */
static uint32_t
rows_to_take(const struct ps_scanner *s, struct ps_read_limit limit, bool *reaches)
{
	const struct ps_block *block = &s->frames.packed.block;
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
	struct ps_block_buffer *stored = &s->frames.packed, spare = *out;
	int status = s->format || s->piece.turns > 1 ? 0 : load_block(s, err);
	uint32_t first = stored->block.rows - s->left, count;
	bool reaches, is_whole;

	if (status <= 0 || s->frames.adapter.is_needed)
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
	ps_buffer_free(&s->scratch);
}
