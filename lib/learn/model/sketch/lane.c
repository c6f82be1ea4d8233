/*
 * One lane of a sketch.  It only pushes: a step is counted while the one before it travels.  Where
 * a step ends depends on the rows alone, so an heir sends the very step that a dead worker began
 * to.
 */
#include <stdatomic.h>
#include <stdlib.h>

#include "base/util.h"
#include "learn/model/sketch/combiner.h"
#include "learn/step/lane.h"
#include "learn/train/replay.h"

struct lane {
	struct ps_trainer *trainer;
	uint32_t number;
	struct ps_prefetcher *feed;
	struct ps_buffer step_ends;
	atomic_bool hungry;           /* the feed had nothing, so it must wake this worker */
	const struct ps_batch *batch; /* to be counted next */
	double fraction;

	struct ps_tally tally;
	struct ps_cursor counted;
	uint64_t counted_clock; /* that will follow the tally's step */
	bool whole, exhausted;  /* the tally is a step; the input has ended */

	struct ps_combiner_rows rows[PS_SKETCH_TABLES];
	struct ps_cursor after; /* the step in rows */
	uint64_t clock;         /* of that step, or else of the next */
	uint64_t next_clock;
	enum {
		EMPTY,
		TO_SEND,
		SENT
	} stage;
	bool last;
};

static void *
open_lane(struct ps_trainer *trainer, uint32_t number)
{
	struct lane *l = calloc(1, sizeof *l);

	if (l) {
		l->trainer = trainer;
		l->number = number;
		l->tally.sketch = trainer->blueprint.notes.sketch;
		l->tally.named = trainer->blueprint.shapes[PS_SKETCH_TOP].width == PS_NAME_FLOATS;
	}
	return l;
}

static void
close_lane(void *lane)
{
	struct lane *l = lane;

	ps_prefetch_close(l->feed);
	ps_buffer_free(&l->step_ends);
	ps_combiner_free(&l->tally);
	for (size_t t = 0; t < PS_SKETCH_TABLES; t++) {
		ps_buffer_free(&l->rows[t].positions);
		ps_buffer_free(&l->rows[t].values);
	}
	free(l);
}

/* No batch straddles the end of a step of --batch rows. */
static uint32_t
batch_rows(void *lane, uint64_t pass, uint64_t row, uint64_t rows)
{
	uint32_t step = ((struct lane *)lane)->trainer->options->batch;

	(void)pass;
	(void)rows;
	return step ? (uint32_t)PS_MIN(PS_BLOCK_ROWS, step - row % step) : PS_BLOCK_ROWS;
}

static void
wake(void *lane)
{
	struct lane *l = lane;

	if (atomic_exchange(&l->hungry, false))
		ps_job_wake(l->trainer->client);
}

static int
start_at(struct lane *l, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_prefetch_options options = {
		.part = grant->part,
		.parts = grant->parts,
		.passes = 1,
		.wants = l->tally.named ? PS_WANT_NAMES : 0,
		.start_row = grant->cursor.row,
		.start_hash = grant->cursor.hash,
		.start_rows = grant->cursor.rows,
		.cores = ps_trainer_cores(l->trainer),
		.batch_rows = batch_rows,
		.wake = wake,
		.context = l,
	};

	ps_prefetch_close(l->feed);
	l->feed = NULL;
	l->batch = NULL;
	ps_combiner_clear(&l->tally);
	l->counted = l->after = grant->cursor;
	l->whole = l->exhausted = false;
	l->stage = EMPTY;
	l->counted_clock = grant->clock + 1;
	if (ps_replay_plan(&options, grant, &l->step_ends, err) < 0)
		return -1;
	return ps_prefetch_open(&l->feed, l->trainer->inputs, &options, err);
}

/* A rewind seldom goes further than the step under way, and a pipe could not be read again. */
static int
seek(void *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct lane *l = lane;
	bool in_hand = l->feed && grant->clock == l->clock;

	l->clock = grant->clock;
	if (!in_hand)
		return start_at(l, grant, err);
	if (l->stage == SENT)
		l->stage = TO_SEND;
	return 0;
}

static int
take_batch(struct lane *l, struct ps_error *err)
{
	enum ps_prefetch_status status;

	atomic_store(&l->hungry, true);
	status = ps_prefetch_take(l->feed, &l->batch, err);
	if (status != PS_PREFETCH_NOT_YET)
		atomic_store(&l->hungry, false);
	if (status != PS_PREFETCH_BATCH)
		l->batch = NULL;
	l->whole = l->exhausted = status == PS_PREFETCH_PASS_END;
	return status == PS_PREFETCH_ERROR ? -1 : 0;
}

static int
send_step(struct lane *l, struct ps_error *err)
{
	struct ps_access push[PS_SKETCH_TABLES];
	struct ps_step step = { .has_push = true,
		                .last = l->last,
		                .push_clock = l->clock,
		                .next_clock = l->next_clock,
		                .cursor = l->after,
		                .push = push,
		                .push_count = PS_SKETCH_TABLES };

	for (size_t t = 0; t < PS_SKETCH_TABLES; t++)
		push[t] = (struct ps_access){ .table = l->trainer->blueprint.tables[t],
			                      .positions = (const void *)l->rows[t].positions.data,
			                      .count = l->rows[t].positions.size / sizeof(uint64_t),
			                      .values = (void *)l->rows[t].values.data };
	l->stage = SENT;
	return ps_job_step(l->trainer->client, l->number, &step, err);
}

static int
advance(void *lane, struct ps_error *err)
{
	struct lane *l = lane;

	if (!l->batch && !l->whole && !l->exhausted && take_batch(l, err) < 0)
		return -1;
	return l->stage == TO_SEND ? send_step(l, err) : 0;
}

static void
answered(void *lane)
{
	struct lane *l = lane;

	l->stage = EMPTY;
	l->clock = l->next_clock;
}

static bool
ready(const void *lane, uint64_t *clock)
{
	const struct lane *l = lane;

	*clock = l->stage == EMPTY ? l->clock : l->next_clock;
	return l->batch || (l->whole && l->stage == EMPTY);
}

/* The step that reaches a known end leaps to its clock, and no earlier one may come so far. */
static void
heed_step_end(struct lane *l, const struct ps_step_end *end)
{
	l->whole = l->counted.row == end->row || (l->whole && l->counted_clock < end->clock);
	if (l->counted.row == end->row)
		l->counted_clock = end->clock;
}

static int
count_batch(struct lane *l, struct ps_error *err)
{
	const struct ps_batch *batch = l->batch;
	uint32_t rows = batch->block.rows, step = l->trainer->options->batch;
	uint64_t total = l->tally.total;

	if (ps_combiner_add(&l->tally, &batch->block, err) < 0)
		return l->tally.bad_row < rows
		           ? ps_trainer_fail_at_row(l->trainer, batch, l->tally.bad_row, NULL, err)
		           : -1;
	l->counted.row += rows;
	l->counted.rows += rows;
	l->counted.weight += (double)(l->tally.total - total);
	l->counted.hash = batch->hash;
	l->trainer->rows += rows;
	l->trainer->weight += (double)(l->tally.total - total);
	l->fraction = PS_MAX(batch->fraction, 0);
	l->whole = ps_combiner_is_full(&l->tally) || batch->caught_up ||
	           (step && l->counted.row % step == 0);
	if (batch->step_end)
		heed_step_end(l, batch->step_end);
	ps_prefetch_release(l->feed, batch);
	l->batch = NULL;
	return 0;
}

static int
compute(void *lane, struct ps_error *err)
{
	struct lane *l = lane;

	if (l->batch)
		return count_batch(l, err);
	l->after = l->counted;
	l->next_clock = l->counted_clock++;
	l->last = l->exhausted;
	l->whole = false;
	l->stage = TO_SEND;
	return ps_combiner_flush(&l->tally, l->rows, err);
}

static double
fraction(const void *lane)
{
	const struct lane *l = lane;

	return l->exhausted ? 1 : l->fraction;
}

const struct ps_driver ps_sketch_driver = {
	open_lane, close_lane, seek, advance, answered, ready, compute, fraction,
};
