/* Some consecutive rows of one split.  A scanner cuts chunks one after another, any thread parses
 * them, and a chunk reader takes their rows in order. */
#ifndef PS_DATA_INPUT_CHUNK_H
#define PS_DATA_INPUT_CHUNK_H

#include "data/input/private.h"
#include "data/record/frames.h"

#define PS_TURN_ROWS 16

/* Why reading stopped. */
enum ps_read_status {
	PS_READ_FAILED = -1,
	PS_READ_NEEDS_CHUNK,
	PS_READ_FULL, /* the limit is reached */
	PS_READ_ENDED,
	PS_READ_TIMED_OUT
};

struct ps_chunk_options {
	size_t rows;       /* about how many to cut; a stored block is cut whole */
	unsigned wants;    /* of enum ps_want */
	bool is_batch;     /* exactly so many are likely to make a batch, so make their block */
	bool expands;      /* a stored block is wanted only as rows */
	bool is_scattered; /* the rows will be taken one by one */
};

struct ps_bad_row {
	size_t rows_before;
	struct ps_origin origin;
	struct ps_error error; /* without the place */
};

/* A parser for the lines of a chunk. */
struct ps_chunk_text {
	struct ps_free_item item;
	struct ps_parser parser;
};

struct ps_chunk {
	struct ps_free_item item;
	struct ps_inputs *inputs;

	/* Its memory stays from one use to the next. */
	struct ps_sparse rows;
	struct ps_block_buffer packed;
	struct ps_buffer origins; /* of a block that was made from text */
	struct ps_buffer
	    string_ends;         /* for each row, the bytes of strings up to its end; or empty */
	struct ps_buffer schema; /* that a stored block must be adapted from, or empty */

	/* From here on it starts as zeros. */
	struct ps_chunk_options options;
	struct ps_split split;
	uint64_t seen;               /* the split's rows before, including those of other turns */
	size_t expected;             /* rows, if no line is blank or bad */
	struct ps_chunk_text *text;  /* or NULL */
	struct ps_block_frame frame; /* if is_stored */
	bool is_stored, rows_are_lines;
	enum ps_read_status after; /* what follows its rows */
	bool caught_up;            /* the inputs are followed, and had no more for now */
	double fraction;           /* of the pass, at its end */

	size_t count; /* of its rows, once it is parsed */
	bool has_rows, has_block;
	struct ps_buffer bad_rows;
	atomic_size_t unreleased; /* rows */

	struct ps_chunk *next; /* these two are the prefetcher's */
	enum {
		PS_CHUNK_CUT,
		PS_CHUNK_PARSING,
		PS_CHUNK_PARSED
	} stage;

	struct ps_error error; /* if a failure follows */
};

/* NULL if memory ran out. */
struct ps_chunk *ps_chunk_new(struct ps_inputs *inputs, struct ps_chunk_options options);
void ps_chunk_free(struct ps_chunk *c);

/* Give the chunk a parser like p, which has no lines yet. */
int ps_chunk_copy_parser(struct ps_chunk *c, const struct ps_parser *p);

/* Parse p's next row into `rows`, for a format that cannot be cut unparsed.  Return 1 after any
 * progress, 0 at the end, or -1 with the chunk's error set. */
int ps_chunk_parse_row(struct ps_chunk *c, struct ps_parser *p, struct ps_sparse *rows);

/* Parse its text, or check its block.  A fault ends the chunk, and is reported after its rows. */
void ps_chunk_parse(struct ps_chunk *c);

/* Once a chunk that no scanner cut has been given its rows. */
int ps_chunk_count_rows(struct ps_chunk *c, struct ps_error *err);

/* Where one task works.  It goes back to inputs->scratches. */
struct ps_scratch {
	struct ps_free_item item;
	struct ps_sparse rows;
	struct ps_block_buffer part, concatenated;
	struct ps_buffer bytes;
};

/* Its rows are empty.  NULL if memory ran out. */
struct ps_scratch *ps_scratch_take(struct ps_inputs *inputs, unsigned wants);

/* The keys at a block's positions, in scratch; or NULL. */
const uint64_t *ps_block_keys(const struct ps_block *block, struct ps_buffer *scratch);

static inline void
ps_swap_rows(struct ps_sparse *a, struct ps_sparse *b)
{
	struct ps_sparse spare = *a;

	*a = *b;
	*b = spare;
}

static inline void
ps_swap_blocks(struct ps_block_buffer *a, struct ps_block_buffer *b)
{
	struct ps_block_buffer spare = *a;

	*a = *b;
	*b = spare;
}

static inline struct ps_origin
ps_chunk_origin(const struct ps_chunk *c, size_t row)
{
	if (c->has_rows)
		return c->rows.origins[row];
	if (c->is_stored)
		return (struct ps_origin){ c->split.input, (uint32_t)row + 1, c->frame.offset, 0 };
	return ((const struct ps_origin *)c->origins.data)[row];
}

#endif
