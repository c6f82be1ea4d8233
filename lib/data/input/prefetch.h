/* A lane's batches, read and built ahead on a thread pool.  Take or wait for each, and release it,
 * until the last pass ends.  They are the same for any number of threads. */
#ifndef PS_DATA_INPUT_PREFETCH_H
#define PS_DATA_INPUT_PREFETCH_H

#include "base/thread-pool.h"
#include "data/input/inputs.h"
#include "data/record/layout.h"

#define PS_BATCH_ENTRIES (1 << 22)

struct ps_prefetcher;

/* Where a step of the first pass ended: the clock, the row and the hash that followed it. */
struct ps_step_end {
	uint64_t clock, row, hash;
};

struct ps_prefetch_options {
	uint32_t part, parts; /* of the inputs; parts is at least 1 */
	uint64_t passes;      /* it runs from start_pass to passes - 1 */
	bool shuffle;         /* in an order that depends on (seed, lane, pass); not if followed */
	bool is_grouped; /* by label or user: parts are interleaved, and a shuffle mixes all rows */
	uint64_t seed, lane;
	struct ps_thread_pool *pool; /* borrowed; if NULL, the caller does all the work */
	unsigned wants, wants_once;  /* of enum ps_want; the latter, in pass 0 alone */
	bool hashes;                 /* the rows of a pipe, so that it can be resumed */
	bool rebuilds;               /* every block, though a stored one might serve */
	uint32_t outputs; /* if more than 1, a single pass is dealt row by row into so many */

	/* The first row to deliver.  On a pipe the rows before it must hash to start_hash. */
	uint64_t start_pass, start_row, start_hash;
	uint64_t start_rows; /* the rows before it, over all passes */

	/* On a pipe, batches end at these rows, whenever the rows come; borrowed, and ascending. If
	 * each batch is a step, their number brings the clock from start_clock to each end's. */
	const struct ps_step_end *step_ends;
	size_t step_end_count;
	uint64_t start_clock;
	bool batch_is_step;

	/* The size of the batch that starts at this row of this pass, after `rows` in all; it is
	 * smaller at a pass's end, or if the inputs are followed.  NULL: PS_BLOCK_ROWS. */
	uint32_t (*batch_rows)(void *context, uint64_t pass, uint64_t row, uint64_t rows);

	/* A batch also ends with the row that brings it to so many.  0: PS_BATCH_ENTRIES. */
	size_t batch_entries;

	/* After PS_PREFETCH_NOT_YET, says that it is worth taking again.  NULL is allowed. */
	void (*wake)(void *context);
	void *context; /* both are called on any thread, and must not call the prefetcher */
};

struct ps_batch {
	struct ps_block block;                /* at least one row */
	const struct ps_block_buffer *packed; /* the same, with its bytes */
	const struct ps_origin *origins;      /* [block.rows], for ps_inputs_fail_at */
	uint32_t output;
	uint64_t pass, row; /* of its first row */
	uint64_t hash;      /* on a pipe, of the first pass's rows up to this batch's end; else 0 */
	double fraction;    /* of the pass, at this batch's end; negative on a pipe */
	bool caught_up;     /* the inputs are followed, and had no more for now */
	const struct ps_step_end *step_end; /* the first at or after this batch's end, or NULL */
};

enum ps_prefetch_status {
	PS_PREFETCH_ERROR = -1, /* after the batches before the fault, and from then on */
	PS_PREFETCH_NOT_YET,
	PS_PREFETCH_BATCH,
	PS_PREFETCH_PASS_END, /* once for each pass, even an empty one; after the last, for ever */
};

/* inputs is borrowed until ps_prefetch_close; options is copied. */
int ps_prefetch_open(struct ps_prefetcher **out, struct ps_inputs *inputs,
                     const struct ps_prefetch_options *options, struct ps_error *err);

/* Never waits for input.  *batch is set for PS_PREFETCH_BATCH, and lasts until it is released.
 * Without a pool, it makes the batch if the caller holds none. */
enum ps_prefetch_status ps_prefetch_take(struct ps_prefetcher *prefetcher,
                                         const struct ps_batch **batch, struct ps_error *err);

/* After PS_PREFETCH_NOT_YET, work a little on that batch.  Return false if there is nothing to do.
 */
bool ps_prefetch_help(struct ps_prefetcher *prefetcher);

/* As ps_prefetch_take, but it helps or waits, and never says PS_PREFETCH_NOT_YET. */
enum ps_prefetch_status ps_prefetch_wait(struct ps_prefetcher *prefetcher,
                                         const struct ps_batch **batch, struct ps_error *err);

/* In any order.  A NULL batch is allowed. */
void ps_prefetch_release(struct ps_prefetcher *prefetcher, const struct ps_batch *batch);

/* Stop, even in mid-read, and free all batches, held or not.  NULL is allowed. */
void ps_prefetch_close(struct ps_prefetcher *prefetcher);

#endif
