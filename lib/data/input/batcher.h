/* Making a lane's batches one after another.  The prefetcher runs this on its threads. */
#ifndef PS_DATA_INPUT_BATCHER_H
#define PS_DATA_INPUT_BATCHER_H

#include "data/input/prefetch.h"
#include "data/input/split-reader.h"

/* shuffle-buffer.c.  Zero it to start; it keeps its memory from one pass to the next. */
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

/* A batch with the memory behind it.  Zero it to start. */
struct ps_batch_buffer {
	struct ps_batch batch;
	struct ps_block_buffer packed;
	struct ps_origin *origins;
	size_t origin_room;
};

/* Set the first three members, and zero the rest. */
struct ps_batcher {
	struct ps_inputs *inputs;
	struct ps_prefetch_options options;
	const struct ps_cancel *cancel;

	bool has_started;
	uint64_t pass, row, rows, hash, clock;
	const struct ps_step_end *step_end; /* the next of the options', or NULL */
	struct ps_split_reader *reader;     /* NULL between passes */
	struct ps_shuffle_buffer shuffle;
};

/* Where a thread turns rows into a block.  Zero it to start. */
struct ps_batch_builder {
	struct ps_sparse rows;
	struct ps_block_buffer part, concatenated;
	struct ps_buffer scratch;
	bool is_pending; /* the rows are those of a batch that has no block yet */
};

/* Return 1 for a batch, or 0 at the end of a pass; the next call then starts the next pass. */
int ps_batcher_next(struct ps_batcher *b, struct ps_batch_builder *builder,
                    struct ps_batch_buffer *buffer, struct ps_error *err);

/* Complete that batch.  Meanwhile another thread may read the next, with its own builder. */
int ps_batch_finish(struct ps_batch_builder *builder, struct ps_batch_buffer *buffer,
                    struct ps_error *err);

void ps_batcher_free(struct ps_batcher *b);
void ps_batch_builder_free(struct ps_batch_builder *builder);
void ps_batch_buffer_free(struct ps_batch_buffer *buffer);

#endif
