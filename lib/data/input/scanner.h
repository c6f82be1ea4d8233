/* Cutting one split into chunks, whether its file holds text or records. */
#ifndef PS_DATA_INPUT_SCANNER_H
#define PS_DATA_INPUT_SCANNER_H

#include "data/input/spans.h"

/* Set the inputs, and zero the rest.  It keeps its memory from one split to the next. */
struct ps_scanner {
	struct ps_inputs *inputs; /* which have their schema */
	struct ps_parser parser;
	bool is_records, is_empty;
	uint64_t seen; /* rows, including those of other turns */
	struct ps_frames frames;
	struct ps_buffer first_schema; /* of the file's first stream of records */
	bool first_is_adapted;
	struct ps_buffer schema; /* of the present stream, if its rows must be adapted */

	/* For ps_scanner_read. */
	struct ps_chunk *parsed[32];
	size_t parsed_count, fed;
	struct ps_chunk_reader reader;
	struct ps_spans spans;
};

/* Nothing has been taken from the stream, which is borrowed. */
int ps_scanner_start(struct ps_scanner *s, struct ps_stream *stream, struct ps_split split,
                     struct ps_error *err);

/* Fill a new chunk, and say in it what follows.  Of a pipe it may get only what has come. */
void ps_scanner_cut(struct ps_scanner *s, struct ps_chunk *chunk);

/* Or else cut and parse on this thread, and append rows.  Return 1 at the limit, or 0 at the
 * split's end. */
int ps_scanner_read(struct ps_scanner *s, struct ps_sparse *rows, struct ps_read_limit limit,
                    struct ps_error *err);

/* Return 1 if the next row, or the end, is there or has come by this time; else 0. */
int ps_scanner_wait(struct ps_scanner *s, int64_t until_us, struct ps_error *err);

void ps_scanner_free(struct ps_scanner *s);

#endif
