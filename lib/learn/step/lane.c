#include "learn/step/lane.h"

#include <assert.h>

enum {
	BATCHES_AT_ONCE = 32
};

static _Thread_local bool is_reading_ahead;

static void
wake(void *context)
{
	struct ps_train_lane *lane = context;

	if (!atomic_exchange(&lane->is_waiting, false))
		return;
	lane->trainer->has_woken_lane = true;
	if (!is_reading_ahead)
		ps_job_wake(lane->trainer->client);
}

static void
stop_helping(struct ps_train_lane *lane)
{
	struct ps_train_lane **link = &lane->trainer->lanes_to_help;

	if (!lane->needs_help)
		return;
	while (*link != lane)
		link = &(*link)->next_to_help;
	*link = lane->next_to_help;
	lane->needs_help = false;
}

bool
ps_lanes_read_ahead(struct ps_trainer *t)
{
	struct ps_train_lane *lane;

	is_reading_ahead = true;
	while ((lane = t->lanes_to_help) &&
	       !(lane->is_waiting && ps_prefetch_help(lane->prefetcher)))
		stop_helping(lane);
	is_reading_ahead = false;
	return atomic_exchange(&t->has_woken_lane, false) || lane;
}

void
ps_lane_stop_reading(struct ps_train_lane *lane)
{
	stop_helping(lane);
	ps_prefetch_close(lane->prefetcher);
	lane->prefetcher = NULL;
}

int
ps_lane_read(struct ps_train_lane *lane, const struct ps_event *grant,
             struct ps_prefetch_options options, struct ps_error *err)
{
	options.part = grant->part;
	options.parts = grant->parts;
	options.seed = lane->trainer->options->seed;
	options.lane = lane->number;
	options.pool = ps_process_pool();
	options.hashes = true;
	options.wake = wake;
	options.context = lane;
	return ps_prefetch_open(&lane->prefetcher, lane->trainer->inputs, &options, err);
}

/* A checkpoint's ranges may stand at different steps.  Where a step of a followed pipe ended was a
 * matter of timing, so a lane that resumes ends its batches where the grant says. */
int
ps_lane_stream(struct ps_train_lane *lane, const struct ps_event *grant,
               struct ps_prefetch_options options, struct ps_error *err)
{
	ps_lane_stop_reading(lane);
	ps_buffer_clear(&lane->step_ends);
	for (size_t i = 0; i < grant->ahead_count && grant->ahead[i].cursor.pass == 0; i++) {
		const struct ps_cursor *at = &grant->ahead[i].cursor;
		struct ps_step_end end = { grant->ahead[i].clock, at->row, at->hash };

		ps_put(&lane->step_ends, &end, sizeof end);
	}
	if (lane->step_ends.failed)
		return ps_fail_memory(err);
	options.step_ends = (const void *)lane->step_ends.data;
	options.step_end_count = lane->step_ends.size / sizeof *options.step_ends;
	options.start_clock = grant->clock;
	options.start_pass = grant->cursor.pass;
	options.start_row = grant->cursor.row;
	options.start_hash = grant->cursor.hash;
	options.start_rows = grant->cursor.rows;
	return ps_lane_read(lane, grant, options, err);
}

enum ps_prefetch_status
ps_lane_take(struct ps_train_lane *lane, const struct ps_batch **batch, struct ps_error *err)
{
	enum ps_prefetch_status status;

	atomic_store(&lane->is_waiting, true);
	status = ps_prefetch_take(lane->prefetcher, batch, err);
	if (status != PS_PREFETCH_NOT_YET) {
		atomic_store(&lane->is_waiting, false);
	} else if (!lane->needs_help) {
		lane->needs_help = true;
		lane->next_to_help = lane->trainer->lanes_to_help;
		lane->trainer->lanes_to_help = lane;
	}
	return status;
}

int
ps_lane_fail_other_rows(const struct ps_train_lane *lane, struct ps_error *err)
{
	return ps_fail(
	    err, PS_RESUME_REFUSED ": %s: these are not the rows that the checkpoint learned from",
	    ps_inputs_name(lane->trainer->inputs));
}

int
ps_lane_load(struct ps_train_lane *lane, ps_batch_loader *add, struct ps_error *err)
{
	for (int i = 0; i < BATCHES_AT_ONCE; i++) {
		const struct ps_batch *batch;
		enum ps_prefetch_status status = ps_lane_take(lane, &batch, err);

		if (status == PS_PREFETCH_PASS_END) {
			ps_lane_stop_reading(lane);
			return lane->clock > 0 && lane->cursor.hash != lane->hash
			           ? ps_lane_fail_other_rows(lane, err)
			           : 1;
		}
		if (!batch)
			return status == PS_PREFETCH_ERROR ? -1 : 0;
		if (add(lane, batch, err) < 0)
			return -1;
		lane->hash = batch->hash;
		ps_prefetch_release(lane->prefetcher, batch);
	}
	lane->trainer->has_woken_lane = true;
	ps_job_wake(lane->trainer->client);
	return 0;
}

void
ps_step_add_push(struct ps_step_builder *next, int table, const uint64_t *positions, size_t count,
                 void *values)
{
	assert(next->step.push_count < PS_MAX_TABLES);
	next->push[next->step.push_count++] =
	    (struct ps_access){ table, positions, count, values, false };
}

void
ps_step_add_pull(struct ps_step_builder *next, int table, const uint64_t *positions, size_t count,
                 void *values)
{
	assert(next->step.pull_count < PS_MAX_TABLES);
	next->pull[next->step.pull_count++] =
	    (struct ps_access){ table, positions, count, values, false };
}

int
ps_lane_send(struct ps_train_lane *lane, struct ps_step_builder *next, struct ps_error *err)
{
	struct ps_step *step = &next->step;

	lane->cursor.hash = lane->hash;
	step->push = next->push;
	step->pull = next->pull;
	step->has_pull = step->pull_count > 0;
	step->next_clock = step->pull_clock = lane->clock;
	step->cursor = lane->cursor;
	return ps_job_step(lane->trainer->client, lane->number, step, err);
}
