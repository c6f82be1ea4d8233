/* Saying which rows make up each of a lane's batches, and building the batches.  The first is done
 * for one batch after another, and costs little; the second on any thread. */
#ifndef PS_DATA_INPUT_BATCHER_H
#define PS_DATA_INPUT_BATCHER_H

#include "data/input/prefetch.h"
#include "data/input/split-reader.h"

/* shuffle-buffer.c.  Set the first three members, and zero the rest. */
struct ps_shuffle_buffer {
	struct ps_inputs *inputs;
	bool spills;         /* rows that it cannot hold are first mixed through a file, */
	uint64_t spill_seed; /* once for all passes */
	struct ps_spill *spill;
	bool has_spilled; /* all rows, so it needs no more chunks */
	unsigned wants;
	struct ps_spans filling;
	struct ps_spans order; /* the rows yet to be given, from the last */
	struct ps_buffer sorting;
	size_t filled; /* rows */
	uint64_t random;
	double from, to; /* the reader's fraction before and after the filling */
};

int ps_shuffle_start(struct ps_shuffle_buffer *b, uint64_t seed, unsigned wants,
                     struct ps_error *err);

/* As ps_chunk_reader_read, in another order. */
enum ps_read_status ps_shuffle_read(struct ps_shuffle_buffer *b, struct ps_chunk_reader *reader,
                                    struct ps_spans *to, struct ps_read_limit limit,
                                    struct ps_error *err);

double ps_shuffle_fraction(const struct ps_shuffle_buffer *b);
void ps_shuffle_free(struct ps_shuffle_buffer *b);

/* batch.c.  A batch with the memory behind it, or else the end of a pass. */
struct ps_batch_buffer {
	struct ps_free_item item;
	struct ps_inputs *inputs;

	/* Its memory stays from one use to the next. */
	struct ps_spans spans; /* its rows, until it is built */
	struct ps_block_buffer packed;
	struct ps_buffer origins, row_hashes;

	/* From here on it starts as zeros. */
	struct ps_batch batch;
	enum {
		PS_BATCH_ROWS,
		PS_BATCH_REPLAYED, /* rows before the start, which are only hashed */
		PS_BATCH_PASS_END
	} kind;
	struct ps_read_limit limit;
	unsigned wants;
	bool is_hashed;
	const uint64_t *expected_hash; /* or NULL */

	struct ps_batch_buffer *next; /* these three are the prefetcher's */
	size_t weight;
	enum {
		PS_BATCH_PLANNED,
		PS_BATCH_BUILDING,
		PS_BATCH_BUILT,
		PS_BATCH_FAILED
	} stage;

	struct ps_error error; /* if it could not be built */
};

/* NULL if memory ran out, which ps_batch_free allows. */
struct ps_batch_buffer *ps_batch_new(struct ps_inputs *inputs);
void ps_batch_free(struct ps_batch_buffer *buffer);

/* Whether building it takes less than handing that to another thread. */
bool ps_batch_is_quick(const struct ps_batch_buffer *buffer);
int ps_batch_build(struct ps_batch_buffer *buffer);

/* Once it is built: extend the hash of the rows before it, and check that. */
int ps_batch_hash(struct ps_batch_buffer *buffer, uint64_t *hash, struct ps_error *err);

/* batcher.c.  Where it stands, as far as the cutting of chunks depends on it. */
struct ps_batcher_state {
	uint64_t pass;
	uint64_t row, rows;    /* before the next batch: in the pass, and in all */
	uint64_t missing_rows; /* as the chunk reader has them */
	int64_t until_us;      /* 0, or when a batch of followed inputs must end */
	bool has_started;      /* it has come to the options' start */
	bool needs_chunk, needs_input;
};

struct ps_batcher {
	struct ps_inputs *inputs;
	struct ps_prefetch_options options;
	struct ps_batcher_state state;
	uint64_t clock;
	const struct ps_step_end *step_end; /* the next of the options', or NULL */
	struct ps_chunk_reader reader;      /* the caller feeds it */
	struct ps_shuffle_buffer shuffle;
	struct ps_batcher_output {
		struct ps_batch_buffer *open; /* or NULL */
		uint64_t row;
	} * outputs;
	uint32_t turn;
};

/* *b is zeros.  Free it even if this fails. */
int ps_batcher_start(struct ps_batcher *b, struct ps_inputs *inputs,
                     const struct ps_prefetch_options *options, struct ps_error *err);

/* Return 1 with the next batch, which is not built; or 0 if the reader needs a chunk. */
int ps_batcher_next(struct ps_batcher *b, struct ps_batch_buffer **out, struct ps_error *err);

void ps_batcher_free(struct ps_batcher *b);

/* How to read a pass; and how to cut the chunk after so many of its rows, so that it is likely to
 * be a batch.  They use only b's options, so another thread may call them with a copy of a state.
 */
struct ps_split_reader_options ps_batcher_pass_options(const struct ps_batcher *b, uint64_t pass);
struct ps_chunk_options ps_batcher_chunk_options(const struct ps_batcher *b,
                                                 const struct ps_batcher_state *state,
                                                 uint64_t rows_cut);

#endif
