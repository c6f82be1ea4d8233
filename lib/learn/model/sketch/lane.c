/*
 * One lane of a sketch.  It only pushes: a step is counted while the one before it travels.  Where
 * a step ends depends on the rows alone, so the lane's next holder sends the very same step.
 */
#include <inttypes.h>

#include "base/util.h"
#include "learn/model/sketch/combiner.h"
#include "learn/step/lane.h"

struct sketch_lane {
	struct ps_train_lane lane;
	const struct ps_batch *batch; /* to be counted next */
	double fraction;

	struct ps_combiner combiner;
	struct ps_cursor counted;
	uint64_t counted_clock;  /* that will follow the combiner's step */
	bool is_full, exhausted; /* the combiner is a step; the input has ended */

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

static void
close_lane(struct ps_train_lane *lane)
{
	struct sketch_lane *l = (void *)lane;

	ps_combiner_free(&l->combiner);
	for (size_t t = 0; t < PS_SKETCH_TABLES; t++) {
		ps_buffer_free(&l->rows[t].positions);
		ps_buffer_free(&l->rows[t].values);
	}
}

/* No batch straddles the end of a step of --batch rows. */
static uint32_t
batch_rows(void *lane, uint64_t pass, uint64_t row, uint64_t rows)
{
	uint32_t step = ((struct ps_train_lane *)lane)->trainer->options->batch;

	(void)pass;
	(void)rows;
	return step ? (uint32_t)PS_MIN(PS_BLOCK_ROWS, step - row % step) : PS_BLOCK_ROWS;
}

static int
start_at(struct sketch_lane *l, const struct ps_event *grant, struct ps_error *err)
{
	const struct ps_model_spec *model = &l->lane.trainer->model;
	struct ps_prefetch_options options = { .passes = 1, .batch_rows = batch_rows };

	ps_combiner_clear(&l->combiner);
	l->combiner.sketch = *ps_sketch_of(&model->config);
	l->combiner.named = model->shapes[PS_SKETCH_TOP].width == PS_NAME_FLOATS;
	l->batch = NULL;
	l->counted = l->after = grant->cursor;
	l->is_full = l->exhausted = false;
	l->stage = EMPTY;
	l->counted_clock = grant->clock + 1;
	options.wants = l->combiner.named ? PS_WANT_NAMES : 0;
	return ps_lane_stream(&l->lane, grant, options, err);
}

/* A rewind seldom goes further than the step under way, and a pipe could not be read again. */
static int
seek(struct ps_train_lane *lane, const struct ps_event *grant, struct ps_error *err)
{
	struct sketch_lane *l = (void *)lane;
	bool is_buffered = l->lane.prefetcher && grant->clock == l->clock;

	l->clock = grant->clock;
	if (!is_buffered)
		return start_at(l, grant, err);
	if (l->stage == SENT)
		l->stage = TO_SEND;
	return 0;
}

static int
send_step(struct sketch_lane *l, struct ps_error *err)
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
		push[t] = (struct ps_access){ .table = l->lane.trainer->model.tables[t],
			                      .positions = (const void *)l->rows[t].positions.data,
			                      .count = l->rows[t].positions.size / sizeof(uint64_t),
			                      .values = (void *)l->rows[t].values.data };
	l->stage = SENT;
	return ps_job_step(l->lane.trainer->client, l->lane.number, &step, err);
}

static int
advance(struct ps_train_lane *lane, struct ps_error *err)
{
	struct sketch_lane *l = (void *)lane;

	if (!l->batch && !l->is_full && !l->exhausted) {
		enum ps_prefetch_status status = ps_lane_take(lane, &l->batch, err);

		if (status == PS_PREFETCH_ERROR)
			return -1;
		l->is_full = l->exhausted = status == PS_PREFETCH_PASS_END;
	}
	return l->stage == TO_SEND ? send_step(l, err) : 0;
}

static void
answered(struct ps_train_lane *lane)
{
	struct sketch_lane *l = (void *)lane;

	l->stage = EMPTY;
	l->clock = l->next_clock;
}

static bool
ready(const struct ps_train_lane *lane, uint64_t *clock)
{
	const struct sketch_lane *l = (const void *)lane;

	*clock = l->stage == EMPTY ? l->clock : l->next_clock;
	return l->batch || (l->is_full && l->stage == EMPTY);
}

/* The step that reaches a known end jumps to its clock, and no earlier one may come so far. */
static void
follow_step_end(struct sketch_lane *l, const struct ps_step_end *end)
{
	l->is_full = l->counted.row == end->row || (l->is_full && l->counted_clock < end->clock);
	if (l->counted.row == end->row)
		l->counted_clock = end->clock;
}

static int
count_batch(struct sketch_lane *l, struct ps_error *err)
{
	const struct ps_batch *batch = l->batch;
	uint32_t rows = batch->block.rows, step = l->lane.trainer->options->batch;
	uint64_t total = l->combiner.total;

	if (ps_combiner_add(&l->combiner, &batch->block, err) < 0)
		return ps_trainer_fail_at_row(l->lane.trainer, batch, l->combiner.bad_row, NULL,
		                              err);
	l->counted.row += rows;
	l->counted.rows += rows;
	l->counted.weight += (double)(l->combiner.total - total);
	l->counted.hash = batch->hash;
	l->lane.trainer->rows += rows;
	l->lane.trainer->weight += (double)(l->combiner.total - total);
	l->fraction = PS_MAX(batch->fraction, 0);
	l->is_full = ps_combiner_is_full(&l->combiner) || batch->caught_up ||
	             (step && l->counted.row % step == 0);
	if (batch->step_end)
		follow_step_end(l, batch->step_end);
	ps_prefetch_release(l->lane.prefetcher, batch);
	l->batch = NULL;
	return 0;
}

static int
compute(struct ps_train_lane *lane, struct ps_error *err)
{
	struct sketch_lane *l = (void *)lane;

	if (l->batch)
		return count_batch(l, err);
	l->after = l->counted;
	l->next_clock = l->counted_clock++;
	l->last = l->exhausted;
	l->is_full = false;
	l->stage = TO_SEND;
	return ps_combiner_flush(&l->combiner, l->rows, err);
}

static double
fraction(const struct ps_train_lane *lane)
{
	const struct sketch_lane *l = (const void *)lane;

	return l->exhausted ? 1 : l->fraction;
}

static int
check_total(struct ps_trainer *t, struct ps_job_summary *summary, struct ps_error *err)
{
	float row[PS_SKETCH_ROW_FLOATS];

	if (ps_trainer_pull_row(t, t->model.tables[PS_SKETCH_COUNTS], 0, row, err) < 0)
		return -1;
	if (summary->total.weight >= (double)PS_SKETCH_MAX_TOTAL ||
	    ps_counter_get(row) >= PS_SKETCH_MAX_TOTAL)
		return ps_fail(err,
		               "the counts add up to 2^53 or more, which a sketch cannot hold");
	return 0;
}

static void
introduce(const struct ps_progress *now, ps_notice *notice)
{
	const struct ps_sketch *sketch = ps_sketch_of(now->config);

	notice("sketch of width %u and depth %u", sketch->width, sketch->depth);
}

static void
summarise(const struct ps_progress *now, ps_notice *notice)
{
	notice("%s %.0f in %" PRIu64 " rows; %.2f s, %.0f rows/s",
	       now->final ? "counted" : "so far", now->weight, now->rows, now->seconds,
	       now->rows_per_second);
}

const struct ps_algorithm ps_sketch_algorithm = {
	.lane_size = sizeof(struct sketch_lane),
	.close = close_lane,
	.seek = seek,
	.advance = advance,
	.answered = answered,
	.ready = ready,
	.compute = compute,
	.fraction = fraction,
	.conclude = check_total,
	.format = { false, introduce, NULL, summarise },
};
