#include "data/input/split-reader.h"

#include <stdlib.h>

#include "base/util.h"

enum {
	MAX_SAMPLED = 1 << 16 /* rows of a pipe that is followed */
};

struct ps_split_reader {
	struct ps_inputs *inputs;
	struct ps_split_reader_options options;
	struct ps_splits splits;
	size_t at;                /* the present split */
	struct ps_stream *stream; /* its stream, once opened */
	struct ps_scanner scanner;
	uint64_t total, done; /* bytes of all splits, and of those before the present */
};

int
ps_split_reader_open(struct ps_split_reader **out, struct ps_inputs *inputs,
                     const struct ps_split_reader_options *options, struct ps_error *err)
{
	struct ps_split_reader *s = calloc(1, sizeof *s);

	*out = NULL;
	if (!s)
		return ps_fail_memory(err);
	s->inputs = inputs;
	s->options = *options;
	s->scanner =
	    (struct ps_scanner){ .inputs = inputs, .reader.count_skipped = options->count_skipped };
	if (ps_inputs_probe(inputs, options->cancel, err) < 0 ||
	    ps_splits_assign(&s->splits, inputs, options, err) < 0) {
		ps_split_reader_close(s);
		return -1;
	}
	for (size_t i = 0; i < s->splits.count; i++)
		s->total += ps_split_size(&s->splits.items[i], &inputs->files);
	*out = s;
	return 0;
}

void
ps_split_reader_close(struct ps_split_reader *s)
{
	if (!s)
		return;
	ps_stream_close(s->stream);
	ps_scanner_free(&s->scanner);
	free(s->splits.items);
	free(s);
}

/* Return 1 if there is a split to read from. */
static int
open_split(struct ps_split_reader *s, struct ps_error *err)
{
	struct ps_split split;

	if (s->stream || s->at == s->splits.count)
		return s->stream != NULL;
	split = s->splits.items[s->at];
	if (split.stop >= s->inputs->files.items[split.input].size)
		split.stop = UINT64_MAX;
	if (ps_inputs_open_file(s->inputs, split.input, s->options.keep, s->options.cancel,
	                        &s->stream, err) < 0 ||
	    ps_scanner_start(&s->scanner, s->stream, split, err) < 0)
		return -1;
	return 1;
}

static void
close_split(struct ps_split_reader *s)
{
	ps_stream_close(s->stream);
	s->stream = NULL;
	s->done += ps_split_size(&s->splits.items[s->at++], &s->inputs->files);
}

static bool
is_at_pipe(const struct ps_split_reader *s)
{
	return s->at < s->splits.count &&
	       s->inputs->files.items[s->splits.items[s->at].input].is_pipe;
}

int
ps_split_reader_read(struct ps_split_reader *s, struct ps_sparse *rows, struct ps_read_limit limit,
                     struct ps_error *err)
{
	int64_t until_us = limit.until_us;
	int status;

	while ((status = open_split(s, err)) > 0) {
		limit.until_us = is_at_pipe(s) ? until_us : 0;
		if ((status = ps_scanner_read(&s->scanner, rows, limit, err)) != 0)
			break;
		close_split(s);
		if (until_us && rows->rows > 0 && is_at_pipe(s))
			return 1; /* opening it waits for its first bytes */
	}
	return status;
}

/* As ps_scanner_wait. */
static int
wait_for_row(struct ps_split_reader *s, int64_t until_us, struct ps_error *err)
{
	if (!is_at_pipe(s))
		return 1;
	return s->stream ? ps_scanner_wait(&s->scanner, until_us, err) : 0;
}

/* About how much has been cut, from 0 to 1; pipes do not count. */
static double
fraction(const struct ps_split_reader *s)
{
	uint64_t done = s->done;

	if (s->stream) {
		const struct ps_split *split = &s->splits.items[s->at];
		uint64_t offset =
		    !s->scanner.is_records && ps_inputs_can_split(s->inputs, split->input)
		        ? s->scanner.parser.lines.offset
		        : ps_stream_stored_offset(s->stream);

		offset -= PS_MIN(offset, split->start);
		done += PS_MIN(offset, ps_split_size(split, &s->inputs->files));
	}
	return s->total ? (double)done / (double)s->total : 1;
}

static enum ps_read_status
cut_next(struct ps_split_reader *s, struct ps_chunk *chunk, int64_t until_us)
{
	int status = until_us ? wait_for_row(s, until_us, &chunk->error) : 1;

	if (status <= 0)
		return status < 0 ? PS_READ_FAILED : PS_READ_TIMED_OUT;
	if ((status = open_split(s, &chunk->error)) <= 0)
		return status < 0 ? PS_READ_FAILED : PS_READ_ENDED;
	ps_scanner_cut(&s->scanner, chunk);
	if (chunk->after != PS_READ_ENDED)
		return chunk->after;
	close_split(s);
	return s->at < s->splits.count ? PS_READ_NEEDS_CHUNK : PS_READ_ENDED;
}

void
ps_split_reader_cut(struct ps_split_reader *s, struct ps_chunk *chunk, int64_t until_us)
{
	int more = 1;

	chunk->after = cut_next(s, chunk, until_us);
	if (s->inputs->is_followed && chunk->after == PS_READ_NEEDS_CHUNK &&
	    (more = wait_for_row(s, 0, &chunk->error)) < 0)
		chunk->after = PS_READ_FAILED;
	chunk->caught_up = more == 0 || chunk->after == PS_READ_TIMED_OUT;
	chunk->fraction = fraction(s);
}

/* Return 1 if a scan that has read these rows is to go on, or else 0. */
static int
await_more(struct ps_split_reader *reader, const struct ps_sparse *rows, struct ps_read_limit limit,
           struct ps_error *err)
{
	if (!limit.until_us)
		return 1;
	return ps_limit_reached(ps_sparse_totals(rows), limit)
	           ? wait_for_row(reader, limit.until_us, err)
	           : 0;
}

int
ps_inputs_scan(struct ps_inputs *inputs, const struct ps_scan_options *scan, struct ps_error *err)
{
	struct ps_split_reader_options options = { .part = scan->part,
		                                   .parts = PS_MAX(scan->parts, 1),
		                                   .keep = !scan->is_last,
		                                   .count_skipped = scan->is_last };
	struct ps_read_limit limit = PS_BLOCK_LIMIT;
	struct ps_sparse rows = { .wants = scan->wants };
	struct ps_split_reader *reader;
	int status = ps_split_reader_open(&reader, inputs, &options, err) < 0 ? -1 : 1;
	uint64_t all = inputs->is_followed ? MAX_SAMPLED : UINT64_MAX;

	limit.until_us = inputs->text.sample_until_us;
	for (uint64_t left = scan->most ? scan->most : all; status > 0 && left > 0;
	     left -= rows.rows) {
		struct ps_error later;
		int visited = 0;

		ps_sparse_clear(&rows);
		limit.rows = PS_MIN(limit.rows, left);
		status = ps_split_reader_read(reader, &rows, limit, &later);
		/* The rows before a fault come first, and may have one of their own. */
		if (scan->visit && rows.rows > 0 && !rows.failed)
			visited = scan->visit(scan->context, &rows, err);
		if (scan->saw_all)
			*scan->saw_all = status == 0 && visited == 0;
		if (visited != 0)
			status = PS_MIN(visited, 0);
		else if (status < 0)
			*err = later;
		else if (status > 0 && left > rows.rows)
			status = await_more(reader, &rows, limit, err);
	}
	ps_split_reader_close(reader);
	ps_sparse_free(&rows);
	return PS_MIN(status, 0);
}
