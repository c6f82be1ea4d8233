#include "data/input/scanner.h"

#include <stdlib.h>

#include "base/thread-pool.h"
#include "base/util.h"

enum {
	MAX_TEXT = 2 << 20,    /* in a chunk, but for its last row */
	MAX_ENTRIES = 1 << 20, /* the same, if it is parsed as it is cut */
	MIN_ROWS = 64,
	PATIENCE_US = 1000 /* for the rest of a chunk, once a pipe has given some of it */
};

static int
use_schema(struct ps_scanner *s, struct ps_bytes schema, struct ps_error *err)
{
	struct ps_adapter adapter = { .wanted = &s->inputs->schema, .options = &s->inputs->text };
	int status = ps_adapter_start(&adapter, schema, err);

	ps_buffer_set(&s->schema, schema.data, adapter.is_needed ? schema.size : 0);
	ps_adapter_free(&adapter);
	return status == 0 && s->schema.failed ? ps_fail_memory(err) : status;
}

/* Whoever starts in the middle of a file goes by its first header, so a reader that leaves the rest
 * to others must see that this is right. */
static int
use_header(struct ps_scanner *s, struct ps_error *err)
{
	struct ps_bytes schema = s->frames.header.schema, first = ps_buffer_bytes(&s->first_schema);

	if (use_schema(s, schema, err) < 0)
		return -1;
	if (s->frames.offset == 0) {
		ps_buffer_set(&s->first_schema, schema.data, schema.size);
		s->first_is_adapted = s->schema.size > 0;
		return s->first_schema.failed ? ps_fail_memory(err) : 0;
	}
	if (s->frames.stop == UINT64_MAX || (!s->first_is_adapted && s->schema.size == 0) ||
	    (first.size == schema.size && memcmp(first.data, schema.data, schema.size) == 0))
		return 0;
	return ps_fail(err,
	               "streams that were converted apart cannot be read in parts from one file; "
	               "give them as separate files, or pass this one through ps-partition");
}

static int
use_first_header(struct ps_scanner *s, struct ps_stream *stream, struct ps_error *err)
{
	int status;

	if (s->first_schema.size > 0)
		return use_schema(s, ps_buffer_bytes(&s->first_schema), err);
	if (ps_frames_read_header(&s->frames, stream, err) < 0)
		return -1;
	status = use_header(s, err) < 0 ? ps_frames_fail_at(&s->frames, err) : 0;
	ps_frames_free(&s->frames); /* the profile is large, and lanes may be many */
	return status;
}

static void
drop_rows(struct ps_scanner *s)
{
	ps_chunk_reader_drop(&s->reader);
	while (s->fed < s->parsed_count)
		ps_chunk_free(s->parsed[s->fed++]);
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
	drop_rows(s);
	s->reader.is_sampling = s->parser.is_sampling;
	s->parser.split = split;
	s->seen = s->is_empty = 0;
	s->is_records = is_records;
	s->parser.schema = &s->inputs->schema;
	s->parser.options = &s->inputs->text;
	s->parser.sample_cache = &s->inputs->sample_caches[split.input];
	s->parser.labels = s->inputs->label_spool;
	if (is_records <= 0) {
		int status = is_records < 0 ? -1 : ps_parser_start(&s->parser, stream, err);

		s->is_empty = status == 0;
		if (s->parser.unknown_key.text[0])
			ps_inputs_note_unknown(s->inputs, &s->parser.unknown_key);
		return PS_MIN(status, 0);
	}
	/* Only a table's rows may need adapting. */
	if (split.start > 0 && s->parser.schema->fields > 0 && use_first_header(s, stream, err) < 0)
		return -1;
	return ps_frames_start(&s->frames, stream, split.start, split.stop, err);
}

int
ps_scanner_wait(struct ps_scanner *s, int64_t until_us, struct ps_error *err)
{
	if (!ps_chunk_reader_is_empty(&s->reader))
		return 1;
	if (s->is_records)
		return ps_frames_wait(&s->frames, until_us, err);
	if (s->parser.format && s->parser.format->cut)
		return 1;
	if (s->parser.format && s->parser.format->has_magic)
		return ps_stream_wait(s->parser.lines.stream, until_us);
	return ps_lines_wait(&s->parser.lines, until_us, err);
}

static int64_t
patience_us(const struct ps_scanner *s)
{
	return s->inputs->is_followed ? 0 : PATIENCE_US;
}

/* These that cut return 1, or 0 at the split's end, or -1.  Either may follow some rows. */

static int
cut_block(struct ps_scanner *s, struct ps_chunk *c)
{
	int kind;

	while ((kind = ps_frames_next(&s->frames, &c->frame, &c->packed.bytes, &c->error)) ==
	       PS_FRAME_HEADER)
		if (use_header(s, &c->error) < 0)
			return ps_frames_fail_at(&s->frames, &c->error);
	if (kind <= 0)
		return kind;
	ps_buffer_set(&c->schema, s->schema.data, s->schema.size);
	if (c->schema.failed)
		return ps_fail_memory(&c->error);
	c->is_stored = true;
	s->seen += c->frame.rows;
	return 1;
}

static int
cut_parsed(struct ps_scanner *s, struct ps_chunk *c)
{
	int64_t until_us = 0;
	int status;

	while ((status = ps_chunk_parse_row(c, &s->parser, &c->rows)) > 0 &&
	       c->rows.rows < c->options.rows && ps_sparse_totals(&c->rows).entries < MAX_ENTRIES) {
		until_us = until_us ? until_us : ps_now_us() + patience_us(s);
		if ((status = ps_scanner_wait(s, until_us, &c->error)) <= 0) {
			status = status < 0 ? -1 : 1;
			break;
		}
	}
	s->seen = c->seen;
	return status;
}

/* Go through the piece again, row by row, since a row may have several lines.  status is what
 * skipping its lines gave, and *end is left at the end of the last whole row. */
static int
cut_rows(struct ps_scanner *s, struct ps_chunk *c, uint64_t rows, int status, uint64_t *end)
{
	struct ps_parser *p = &s->parser;
	uint64_t start = c->text->parser.lines.offset, skipped = *end;
	struct ps_error later;
	struct ps_str row;
	int more = 1;

	ps_lines_restart_piece(&p->lines, &c->text->parser.lines);
	for (*end = start;
	     *end < skipped || (status > 0 && s->seen < c->seen + rows && *end - start < MAX_TEXT &&
	                        (more = ps_lines_wait(&p->lines, 0, &later)) != 0);
	     *end = p->lines.offset, s->seen++)
		if (more < 0 || (more = p->format->next(p, &row, &later)) <= 0) {
			if (status >= 0 && more < 0)
				c->error = later;
			return PS_MIN(status, more);
		}
	return status;
}

static int
cut_lines(struct ps_scanner *s, struct ps_chunk *c)
{
	struct ps_parser *p = &s->parser;
	const struct ps_text_format *format = p->format;
	uint64_t rows = (uint64_t)c->options.rows * p->split.turns, end;
	struct ps_lines *lines = &p->lines, *piece;
	int status;

	if (ps_chunk_copy_parser(c, p) < 0)
		return -1;
	piece = &c->text->parser.lines;
	if (ps_lines_start_piece(lines, piece, &c->error) < 0)
		return -1;
	status = ps_lines_skip(lines, rows, MAX_TEXT, patience_us(s), &c->error);
	end = lines->offset;
	if (format->may_join_lines && format->may_join_lines(p, ps_lines_piece_text(lines)))
		status = cut_rows(s, c, rows, status, &end);
	else
		s->seen += lines->number - piece->number;
	c->rows_are_lines = s->seen - c->seen == lines->number - piece->number;
	return ps_lines_end_piece(lines, piece, end, &c->error) < 0 ? -1 : status;
}

static int
cut_piece(struct ps_scanner *s, struct ps_chunk *c)
{
	uint64_t rows = (uint64_t)c->options.rows * s->parser.split.turns;
	int status;

	if (ps_chunk_copy_parser(c, &s->parser) < 0)
		return -1;
	status = s->parser.format->cut(&s->parser, &c->text->parser, &rows, &c->error);
	s->seen += rows;
	return status;
}

/* How many of the split's first rows are this reader's. */
static uint64_t
own_rows(const struct ps_split *split, uint64_t rows)
{
	uint64_t round = (uint64_t)PS_TURN_ROWS * split->turns, rest = rows % round;

	rest -= PS_MIN(rest, (uint64_t)PS_TURN_ROWS * split->turn);
	return rows / round * PS_TURN_ROWS + PS_MIN(rest, PS_TURN_ROWS);
}

void
ps_scanner_cut(struct ps_scanner *s, struct ps_chunk *c)
{
	uint64_t before = own_rows(&s->parser.split, s->seen);
	int status;

	c->split = s->parser.split;
	c->seen = s->seen;
	status = s->is_empty                         ? 0
	         : s->is_records                     ? cut_block(s, c)
	         : s->parser.format->cut             ? cut_piece(s, c)
	         : s->parser.format->is_unsplittable ? cut_parsed(s, c)
	                                             : cut_lines(s, c);
	c->expected = own_rows(&c->split, s->seen) - before;
	c->after = status < 0 ? PS_READ_FAILED : status == 0 ? PS_READ_ENDED : PS_READ_NEEDS_CHUNK;
}

static void
parse_chunk(void *scanner, size_t index)
{
	ps_chunk_parse(((struct ps_scanner *)scanner)->parsed[index]);
}

/* A sample's text is all there and all wanted, so it is shared among the threads.  Otherwise
 * nothing is read beyond the limit, whose bad rows must not be counted. */
static int
parse_chunks(struct ps_scanner *s, struct ps_sparse *rows, size_t most, struct ps_error *err)
{
	struct ps_chunk_options options = { PS_MIN(most - rows->rows, PS_BLOCK_ROWS), rows->wants,
		                            .expands = true };
	size_t count = s->parser.is_sampling && !s->is_records ? PS_COUNT(s->parsed) : 1;
	struct ps_chunk *c;

	if (!s->reader.count_skipped)
		options.rows = count > 1 ? MIN_ROWS : PS_MAX(options.rows, MIN_ROWS);
	s->fed = s->parsed_count = 0;
	do {
		if (!(c = ps_chunk_new(s->inputs, options)))
			return ps_fail_memory(err);
		if (rows->rows == 0 && s->is_records &&
		    most == options.rows) /* it is likely to be swapped back */
			ps_swap_rows(rows, &c->rows);
		ps_scanner_cut(s, s->parsed[s->parsed_count++] = c);
	} while (s->parsed_count < count && c->after == PS_READ_NEEDS_CHUNK);
	ps_thread_pool_run(count > 1 ? ps_process_pool() : NULL, parse_chunk, s, s->parsed_count);
	return 0;
}

static enum ps_read_status
append_rows(struct ps_scanner *s, struct ps_sparse *rows, struct ps_read_limit limit,
            struct ps_error *err)
{
	enum ps_read_status status;
	struct ps_chunk *whole;

	s->spans.totals = ps_sparse_totals(rows);
	status = ps_chunk_reader_read(&s->reader, &s->spans, limit, err);
	if (rows->rows == 0 && status == PS_READ_FULL && (whole = ps_spans_whole_chunk(&s->spans)))
		ps_swap_rows(rows, &whole->rows);
	else if (ps_spans_copy(&s->spans, rows, NULL, err) < 0)
		status = PS_READ_FAILED;
	ps_spans_release(&s->spans);
	return status;
}

int
ps_scanner_read(struct ps_scanner *s, struct ps_sparse *rows, struct ps_read_limit limit,
                struct ps_error *err)
{
	enum ps_read_status status;
	int has_come;

	while ((status = append_rows(s, rows, limit, err)) == PS_READ_NEEDS_CHUNK) {
		if (limit.until_us && rows->rows > 0 && !s->is_empty &&
		    (has_come = ps_scanner_wait(s, limit.until_us, err)) <= 0)
			return has_come < 0 ? -1 : 1;
		if (s->fed == s->parsed_count && parse_chunks(s, rows, limit.rows, err) < 0)
			return -1;
		ps_chunk_reader_feed(&s->reader, s->parsed[s->fed++]);
	}
	return status == PS_READ_FAILED ? -1 : status == PS_READ_FULL;
}

void
ps_scanner_free(struct ps_scanner *s)
{
	drop_rows(s);
	free(s->spans.items);
	ps_parser_free(&s->parser);
	ps_frames_free(&s->frames);
	ps_buffer_free(&s->first_schema);
	ps_buffer_free(&s->schema);
}
