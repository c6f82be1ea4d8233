/* Shuffling in bounded memory: fill a buffer with rows, give them out in random order, repeat.
 * To mix more rows than it holds, shuffled runs go to a temporary file in small chunks, which come
 * back in an order that draws on all the runs alike. */
#ifndef PS_DATA_INPUT_SHUFFLE_BUFFER_H
#define PS_DATA_INPUT_SHUFFLE_BUFFER_H

#include "data/input/split-reader.h"

/* Zero it to start; it keeps its memory from one pass to the next. */
struct ps_shuffle_buffer {
	struct ps_sparse rows;
	bool spills;         /* rows that it cannot hold are first mixed through a file, */
	uint64_t spill_seed; /* once for all passes; the owner sets these two */
	struct ps_spill *spill;
	struct ps_sort_item *order; /* the first `left` are the rows yet to be given */
	size_t order_room, left;
	uint64_t random;
	double from, to; /* the reader's fraction before and after the filling */
};

int ps_shuffle_start(struct ps_shuffle_buffer *b, uint64_t seed, struct ps_error *err);

/* Append the reader's rows up to the limit.  Return 1, or 0 if they ran out. */
int ps_shuffle_read(struct ps_shuffle_buffer *b, struct ps_split_reader *reader,
                    struct ps_sparse *rows, struct ps_read_limit limit, struct ps_error *err);

double ps_shuffle_fraction(const struct ps_shuffle_buffer *b);
void ps_shuffle_free(struct ps_shuffle_buffer *b);

#endif
