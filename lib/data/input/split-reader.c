#include "data/input/split-reader.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"

struct ps_split_reader {
	struct ps_inputs *inputs;
	struct ps_split_reader_options options;
	struct ps_splits pieces;
	size_t at;                /* the present piece */
	struct ps_stream *stream; /* its stream, once opened */
	struct ps_scanner scanner;
	uint64_t total, done; /* bytes of all pieces, and of those before the present */
	uint64_t bad;
};

static int
excuse(void *context, const struct ps_parser *parser, struct ps_error *err)
{
	struct ps_split_reader *s = context;
	struct ps_skipped_rows *skipped = &s->inputs->skipped;
	uint64_t most = s->inputs->text.most_bad;

	if (++s->bad > most) {
		if (most > 0)
			ps_error_set(err, err->kind, 0,
			             "%s; that is more bad rows than --max-bad %" PRIu64, err->text,
			             most);
		return ps_parser_fail_at(parser, err);
	}
	pthread_mutex_lock(&s->inputs->lock);
	if (s->options.tally && skipped->count++ < PS_SHOWN_BAD_ROWS) {
		ps_parser_fail_at(parser, err);
		skipped->shown[skipped->count - 1] = *err;
	}
	pthread_mutex_unlock(&s->inputs->lock);
	return 0;
}

int
ps_split_reader_open(struct ps_split_reader **out, struct ps_inputs *inputs,
                     const struct ps_split_reader_options *options, struct ps_error *err)
{
	const struct ps_files *files = &inputs->files;
	struct ps_split_reader *s = calloc(1, sizeof *s);

	*out = NULL;
	if (!s)
		return ps_fail_memory(err);
	s->inputs = inputs;
	s->options = *options;
	s->scanner.parser = (struct ps_parser){ .schema = &inputs->schema,
		                                .options = &inputs->text,
		                                .labels = inputs->label_spool };
	s->scanner.excuse = excuse;
	s->scanner.context = s;
	if (ps_inputs_probe(inputs, options->cancel, err) < 0 ||
	    (options->interleave ? ps_splits_interleave : ps_splits_assign)(
	        &s->pieces, files, inputs->may_cut, options->part, options->parts, err) < 0 ||
	    (options->scatter &&
	     ps_splits_shuffle(&s->pieces, files, inputs->may_cut, options->seed, err) < 0)) {
		ps_split_reader_close(s);
		return -1;
	}
	for (size_t i = 0; i < s->pieces.count; i++)
		s->total += ps_split_size(&s->pieces.items[i], files);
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
	free(s->pieces.items);
	free(s);
}

/* Return 1 if there is a piece to read from. */
static int
open_piece(struct ps_split_reader *s, struct ps_error *err)
{
	struct ps_split piece;

	if (s->stream || s->at == s->pieces.count)
		return s->stream != NULL;
	piece = s->pieces.items[s->at];
	if (piece.stop >= s->inputs->files.items[piece.input].size)
		piece.stop = UINT64_MAX;
	if (ps_inputs_open_file(s->inputs, piece.input, s->options.keep, s->options.cancel,
	                        &s->stream, err) < 0 ||
	    ps_scanner_start(&s->scanner, s->stream, piece, err) < 0)
		return -1;
	return 1;
}

static void
close_piece(struct ps_split_reader *s)
{
	ps_stream_close(s->stream);
	s->stream = NULL;
	s->done += ps_split_size(&s->pieces.items[s->at++], &s->inputs->files);
}

static bool
is_at_pipe(const struct ps_split_reader *s)
{
	return s->at < s->pieces.count &&
	       s->inputs->files.items[s->pieces.items[s->at].input].is_pipe;
}

int
ps_split_reader_read(struct ps_split_reader *s, struct ps_sparse *rows, struct ps_read_limit limit,
                     struct ps_error *err)
{
	int64_t until_us = limit.until_us;
	int status;

	while ((status = open_piece(s, err)) > 0) {
		limit.until_us = is_at_pipe(s) ? until_us : 0;
		if ((status = ps_scanner_read(&s->scanner, rows, limit, err)) != 0)
			break;
		close_piece(s);
		if (until_us && rows->rows > 0 && is_at_pipe(s))
			return 1; /* opening it waits for its first bytes */
	}
	return status;
}

int
ps_split_reader_wait(struct ps_split_reader *s, int64_t until_us, struct ps_error *err)
{
	if (!is_at_pipe(s))
		return 1;
	return s->stream ? ps_scanner_wait(&s->scanner, until_us, err) : 0;
}

int
ps_split_reader_take_block(struct ps_split_reader *s, struct ps_read_limit limit, bool as_part,
                           unsigned wants, struct ps_block_buffer *out, struct ps_origin *origin,
                           struct ps_error *err)
{
	int status = open_piece(s, err);

	return status > 0
	           ? ps_scanner_take_block(&s->scanner, limit, as_part, wants, out, origin, err)
	           : status;
}

double
ps_split_reader_fraction(const struct ps_split_reader *s)
{
	uint64_t done = s->done;

	if (s->stream) {
		const struct ps_split *piece = &s->pieces.items[s->at];
		const struct ps_file *file = &s->inputs->files.items[piece->input];
		uint64_t offset = s->scanner.format && s->inputs->may_cut && !file->is_compressed
		                      ? s->scanner.parser.lines.offset
		                      : ps_stream_stored_offset(s->stream);

		offset -= PS_MIN(offset, piece->start);
		done += PS_MIN(offset, ps_split_size(piece, &s->inputs->files));
	}
	return s->total ? (double)done / (double)s->total : 1;
}
