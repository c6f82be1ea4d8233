/* Rows that are named, and not copied: spans of parsed chunks. */
#ifndef PS_DATA_INPUT_SPANS_H
#define PS_DATA_INPUT_SPANS_H

#include "data/input/chunk.h"

/* Reading pauses when the rows have reached either number; or, unless until_us is 0, when there are
 * some and the next has not come by that time. */
struct ps_read_limit {
	size_t rows, entries;
	int64_t until_us;
};

/* What a stored block holds; and one row. */
#define PS_BLOCK_LIMIT ((struct ps_read_limit){ PS_BLOCK_ROWS, PS_BLOCK_ENTRIES, 0 })
#define PS_ROW_LIMIT ((struct ps_read_limit){ 1, SIZE_MAX, 0 })

/* The bytes of dense rows count as entries. */
struct ps_row_totals {
	size_t rows, entries, strings;
};

static inline struct ps_row_totals
ps_sparse_totals(const struct ps_sparse *s)
{
	return (struct ps_row_totals){ s->rows, s->entries + s->cells.size,
		                       s->strings.size - (s->strings.size > 0) };
}

static inline bool
ps_limit_reached(struct ps_row_totals totals, struct ps_read_limit limit)
{
	return totals.rows >= limit.rows || totals.entries >= limit.entries ||
	       (totals.strings + 1) / 16 >= limit.entries;
}

/* A chunk is freed once all its rows have been released. */
struct ps_span {
	struct ps_chunk *chunk;
	uint32_t first, count;
};

/* Zero it to start; the owner frees items. */
struct ps_spans {
	struct ps_span *items;
	size_t count, room;
	struct ps_row_totals totals;
};

int ps_spans_add(struct ps_spans *s, struct ps_span span, struct ps_error *err);

/* Release their rows, and leave none. */
void ps_spans_release(struct ps_spans *s);

/* The chunk, if they are all of one; or else NULL. */
struct ps_chunk *ps_spans_whole_chunk(const struct ps_spans *s);

/* Append copies of their rows. */
int ps_spans_copy(const struct ps_spans *s, struct ps_sparse *rows, struct ps_buffer *scratch,
                  struct ps_error *err);

/* Move scattered rows to a chunk of their own, so that they do not keep the others' in memory. */
int ps_spans_compact(struct ps_spans *s, struct ps_error *err);

/* Takes the rows of a pass's chunks in order.  Set the first two members, and zero the rest. */
struct ps_chunk_reader {
	bool count_skipped; /* add the bad rows to the inputs' count */
	bool is_sampling;   /* skip any number of them */
	uint64_t bad_rows;
	uint64_t missing_rows; /* by which the chunks fell short of those expected */
	struct ps_span left;
	size_t count; /* of the last chunk's rows */
	enum ps_read_status after;
	bool caught_up;
	double from, to; /* the fraction before and after that chunk */
	struct ps_error error;
};

static inline bool
ps_chunk_reader_is_empty(const struct ps_chunk_reader *r)
{
	return r->left.count == 0 && r->after == PS_READ_NEEDS_CHUNK;
}

/* Give an empty reader the next chunk, which is parsed. */
void ps_chunk_reader_feed(struct ps_chunk_reader *r, struct ps_chunk *chunk);

/* Add rows until the spans reach the limit's numbers. */
enum ps_read_status ps_chunk_reader_read(struct ps_chunk_reader *r, struct ps_spans *to,
                                         struct ps_read_limit limit, struct ps_error *err);

/* About how much of the pass has been read, from 0 to 1. */
double ps_chunk_reader_fraction(const struct ps_chunk_reader *r);

/* Release what is left, and make it empty. */
void ps_chunk_reader_drop(struct ps_chunk_reader *r);

#endif
