/* Making a lane's batches one after another.  The feed runs this on its threads. */
#ifndef PS_DATA_BATCHER_H
#define PS_DATA_BATCHER_H

#include "data/feed.h"
#include "data/window.h"

/* A batch with the memory behind it.  Zero it to start. */
struct ps_tray {
	struct ps_batch batch;
	struct ps_packed packed;
	struct ps_origin *origins;
	size_t origin_room;
};

/* Set the first three members, and zero the rest. */
struct ps_batcher {
	struct ps_inputs *inputs;
	struct ps_feed_options options;
	const struct ps_cancel *cancel;

	bool has_started;
	uint64_t pass, row, rows, hash, clock;
	const struct ps_step_end *step_end; /* the next of the options', or NULL */
	struct ps_share *share;             /* NULL between passes */
	struct ps_window window;
};

/* Where a thread turns rows into a block.  Zero it to start. */
struct ps_bench {
	struct ps_sparse rows;
	struct ps_packed part, joined;
	struct ps_buffer scratch;
	bool is_pending; /* the rows are those of a tray that has no block yet */
};

/* Return 1 for a batch, or 0 at the end of a pass; the next call then starts the next pass. */
int ps_batcher_next(struct ps_batcher *b, struct ps_bench *bench, struct ps_tray *tray,
                    struct ps_error *err);

/* Complete that batch.  Meanwhile another thread may read the next, with a bench of its own. */
int ps_bench_finish(struct ps_bench *bench, struct ps_tray *tray, struct ps_error *err);

void ps_batcher_free(struct ps_batcher *b);
void ps_bench_free(struct ps_bench *bench);
void ps_tray_free(struct ps_tray *tray);

#endif
