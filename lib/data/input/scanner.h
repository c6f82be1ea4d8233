/* The rows of one split, whether its file holds text or records. */
#ifndef PS_DATA_INPUT_SCANNER_H
#define PS_DATA_INPUT_SCANNER_H

#include "data/input/private.h"
#include "data/record/frames.h"

/* Reading pauses when the rows have reached either number; or, unless until_us is 0, when there are
 * some and the next has not come by that time. */
struct ps_read_limit {
	size_t rows, entries;
	int64_t until_us;
};

/* What a stored block holds; and one row. */
#define PS_BLOCK_LIMIT ((struct ps_read_limit){ PS_BLOCK_ROWS, PS_BLOCK_ENTRIES, 0 })
#define PS_ROW_LIMIT ((struct ps_read_limit){ 1, SIZE_MAX, 0 })

static inline bool
ps_limit_reached(const struct ps_sparse *rows, struct ps_read_limit limit)
{
	return rows->rows >= limit.rows || rows->entries + rows->cells.size >= limit.entries ||
	       rows->strings.size / 16 >= limit.entries;
}

/* Set the first two members, and zero the rest.  It keeps its memory from one split to the next.
 * With parser.is_sampling, it skips any number of bad rows. */
struct ps_scanner {
	struct ps_inputs *inputs; /* which have their schema */
	bool count_skipped;       /* add the bad rows to the inputs' count */
	struct ps_parser parser;
	uint64_t bad_rows;
	bool is_records, is_empty;
	uint64_t seen; /* rows, including those of other turns */
	struct ps_frames frames;
	struct ps_adapter adapter;
	struct ps_buffer first_schema; /* of the file's first stream of records */
	bool first_is_adapted;
	struct ps_buffer scratch;
	uint32_t left; /* of the last block's rows */
};

/* Nothing has been taken from the stream, which is borrowed. */
int ps_scanner_start(struct ps_scanner *s, struct ps_stream *stream, struct ps_split split,
                     struct ps_error *err);

/* Append rows.  Return 1 at the limit, or 0 at the split's end. */
int ps_scanner_read(struct ps_scanner *s, struct ps_sparse *rows, struct ps_read_limit limit,
                    struct ps_error *err);

/* Return 1 if the next row, or the end, is there or has come by this time; else 0. */
int ps_scanner_wait(struct ps_scanner *s, int64_t until_us, struct ps_error *err);

/* If the rows up to the limit can be taken from one stored block as they are, make them *out, give
 * the first one's origin and return 1.  Otherwise take no rows and return 0.  As a part to be
 * concatenated they may be fewer, but must be such as ps_can_slice allows. */
int ps_scanner_take_block(struct ps_scanner *s, struct ps_read_limit limit, bool as_part,
                          unsigned wants, struct ps_block_buffer *out, struct ps_origin *origin,
                          struct ps_error *err);

void ps_scanner_free(struct ps_scanner *s);

#endif
