/* The one driver: an event loop that runs whatever lanes the job gives this worker. */
#include <stdlib.h>

#include "base/array.h"
#include "base/time.h"
#include "learn/train/stages.h"

enum {
	IDLE_MS = 100 /* how often the hooks are called when nothing happens */
};

struct driver {
	struct ps_trainer *trainer;
	struct ps_train_lane *lanes, **by_number;
	size_t lane_capacity;

	/* A round computes the lanes that are at the lowest clock.  Only its start looks at them
	 * all, so a step's cost does not grow with their number. */
	struct ps_train_lane *turn; /* the next to compute; NULL between rounds */
	uint64_t round_clock;
	size_t turns_left;

	int64_t save_due_us; /* under --save-every */
	double saved_steps;
	bool stopping, saved_for_stop, written;
	bool withdraws; /* the job can go on without this worker */
};

/* NULL if this worker does not hold it. */
static struct ps_train_lane *
find_lane(const struct driver *d, uint32_t number)
{
	return number < d->lane_capacity ? d->by_number[number] : NULL;
}

static int
take_lane(struct driver *d, const struct ps_event *grant, struct ps_error *err)
{
	struct ps_train_lane *lane = find_lane(d, grant->lane), **link = &d->lanes;

	if (!lane) {
		if (PS_RESERVE(d->by_number, d->lane_capacity, (size_t)grant->lane + 1) < 0 ||
		    !d->by_number || !(lane = calloc(1, d->trainer->lane_size)))
			return ps_fail_memory(err);
		while (*link)
			link = &(*link)->next;
		*link = d->by_number[grant->lane] = lane;
		lane->trainer = d->trainer;
		lane->number = grant->lane;
	}
	lane->cursor = grant->cursor;
	lane->clock = grant->clock;
	return d->trainer->algorithm->seek(lane, grant, err);
}

static void
drop_lane(struct driver *d, struct ps_train_lane *lane)
{
	struct ps_train_lane **link = &d->lanes;

	while (*link != lane)
		link = &(*link)->next;
	*link = lane->next;
	d->by_number[lane->number] = d->turn = NULL;
	ps_lane_stop_reading(lane);
	lane->trainer->algorithm->close(lane);
	ps_buffer_free(&lane->step_ends);
	free(lane);
}

static int
handle(struct driver *d, const struct ps_event *event, struct ps_error *err)
{
	struct ps_train_lane *lane = find_lane(d, event->lane);

	switch (event->kind) {
	case PS_EVENT_LANE:
		d->turn = NULL;
		return take_lane(d, event, err);
	case PS_EVENT_WRITE:
		if (ps_trainer_write_results(d->trainer, &event->cursor, err) < 0)
			return -1;
		d->written = true;
		return ps_job_written(d->trainer->client, err);
	case PS_EVENT_LOST:
		if (lane)
			drop_lane(d, lane);
		return 0;
	case PS_EVENT_STEP_DONE:
		if (!lane)
			return 0;
		d->trainer->algorithm->answered(lane);
		return d->turn ? d->trainer->algorithm->advance(lane, err) : 0;
	default:
		return 0;
	}
}

/* The first lane with the lowest clock of those that can compute, or NULL. */
static struct ps_train_lane *
next_to_compute(const struct driver *d, uint64_t *lowest)
{
	struct ps_train_lane *best = NULL;
	uint64_t clock;

	for (struct ps_train_lane *lane = d->lanes; lane; lane = lane->next)
		if (d->trainer->algorithm->ready(lane, &clock) && (!best || clock < *lowest)) {
			best = lane;
			*lowest = clock;
		}
	return best;
}

/* Send all that can go, so that it travels while batches are computed. */
static int
start_round(struct driver *d, struct ps_error *err)
{
	d->turns_left = 0;
	for (struct ps_train_lane *lane = d->lanes; lane; lane = lane->next, d->turns_left++)
		if (d->trainer->algorithm->advance(lane, err) < 0)
			return -1;
	d->turn = next_to_compute(d, &d->round_clock);
	return 0;
}

static int
take_turn(struct driver *d, struct ps_error *err)
{
	const struct ps_algorithm *algorithm = d->trainer->algorithm;
	uint64_t clock;

	if (!d->turn && start_round(d, err) < 0)
		return -1;
	if (!d->turn)
		return 0;
	if (algorithm->compute(d->turn, err) < 0 || algorithm->advance(d->turn, err) < 0)
		return -1;
	if (--d->turns_left == 0)
		d->turn = NULL;
	while (d->turn && !(algorithm->ready(d->turn, &clock) && clock <= d->round_clock))
		d->turn = d->turn->next;
	return 0;
}

static void
report_progress(const struct driver *d)
{
	const struct ps_trainer *t = d->trainer;
	double done = 0;

	for (struct ps_train_lane *lane = d->lanes; lane; lane = lane->next)
		done += t->algorithm->fraction(lane);
	ps_job_figure(t->client, PS_FIGURE_ROWS, (double)t->rows);
	ps_job_figure(t->client, PS_FIGURE_WEIGHT, t->weight);
	ps_job_figure(t->client, PS_FIGURE_LOSS, t->loss);
	ps_job_figure(t->client, PS_FIGURE_LANES_DONE, done);
	ps_job_figure(t->client, PS_FIGURE_SAVED_BY_KKT, t->saved_by_kkt);
	ps_job_figure(t->client, PS_FIGURE_MAX_STALENESS, t->max_staleness);
	if (!d->written && ps_job_info(t->client)->leader)
		ps_trainer_show(t, NULL);
}

/* Write the model if --save-every calls for that, or if it is the last chance. */
static int
save_periodically(struct driver *d, bool is_last, struct ps_error *err)
{
	int64_t every_us = (int64_t)(d->trainer->options->save_every * PS_SECOND);
	const struct ps_job_info *job;

	if (!every_us)
		return 0;
	if (!d->save_due_us)
		d->save_due_us = ps_now_us() + every_us;
	if (!is_last && ps_now_us() < d->save_due_us)
		return 0;
	job = ps_job_info(d->trainer->client);
	/* Steps count once they are acknowledged, so one that a save just misses brings another. */
	if (!job->leader || job->totals[PS_FIGURE_STEPS] == (is_last ? 0 : d->saved_steps))
		return 0;
	d->saved_steps = job->totals[PS_FIGURE_STEPS];
	if (ps_trainer_write_model(d->trainer, false, err) < 0)
		return -1;
	d->save_due_us = ps_now_us() + every_us; /* a slow save must leave time to learn */
	return 0;
}

/* A signal stops the job only if it could not go on without this worker. */
static int
check_signal(struct driver *d, struct ps_error *err)
{
	struct ps_trainer *t = d->trainer;

	if (d->stopping || d->written || !t->hooks->stop_wanted ||
	    !t->hooks->stop_wanted(t->hooks->context))
		return 0;
	d->stopping = true;
	if (ps_job_info(t->client)->workers == 1 || ps_inputs_is_pipe(t->inputs))
		return ps_job_stop(t->client, err);
	if (save_periodically(d, true, err) < 0)
		return -1;
	d->withdraws = true;
	return ps_fail(err, "stopped by a signal");
}

static int
save_for_stop(struct driver *d, struct ps_error *err)
{
	const struct ps_job_info *job = ps_job_info(d->trainer->client);

	if (d->saved_for_stop || !job->stopping || !job->leader)
		return 0;
	d->saved_for_stop = true;
	return save_periodically(d, true, err) < 0 ? -1 : ps_job_written(d->trainer->client, err);
}

/* Wait only if there is nothing to compute or read.  Return 1, or 0 once the job is done. */
static int
take_events(struct driver *d, struct ps_error *err)
{
	struct ps_client *client = d->trainer->client;
	struct ps_event event;
	uint64_t clock;
	bool is_busy = d->turn || next_to_compute(d, &clock) || ps_lanes_read_ahead(d->trainer);

	if (ps_job_wait(client, is_busy ? 0 : IDLE_MS, &event, err) < 0)
		return -1;
	while (event.kind != PS_EVENT_NONE && event.kind != PS_EVENT_DONE) {
		if (handle(d, &event, err) < 0)
			return -1;
		if (event.kind == PS_EVENT_WRITE || !ps_job_take_event(client, &event))
			break;
	}
	return event.kind != PS_EVENT_DONE;
}

static int
drive(struct driver *d, struct ps_error *err)
{
	struct ps_trainer *t = d->trainer;
	int status;

	if (ps_trainer_start(t, err) < 0)
		return -1;
	if (t->hooks->started)
		t->hooks->started(t->hooks->context);
	do {
		if (check_signal(d, err) < 0 || save_for_stop(d, err) < 0 ||
		    take_turn(d, err) < 0 || (!d->written && save_periodically(d, false, err) < 0))
			return -1;
		if (!d->turn) {
			ps_trainer_note_doubling(t);
			report_progress(d);
		}
	} while ((status = take_events(d, err)) > 0);
	return status;
}

int
ps_trainer_run(struct ps_trainer *t, int status, struct ps_error *err)
{
	const struct ps_train_hooks *hooks = t->hooks;
	struct driver d = { .trainer = t };

	if (status == 0)
		status = drive(&d, err);
	/* Once the results are in place, nothing that befalls the cluster is a failure. */
	if ((d.written && t->options->output) || ps_job_is_done(t->client))
		status = 0;
	if (hooks->lost_checkpoint && ps_job_checkpoint_failure(t->client) &&
	    ps_job_info(t->client)->leader)
		hooks->lost_checkpoint(hooks->context, ps_job_checkpoint_failure(t->client));
	/* First, for a step under way borrows from its lane. */
	ps_job_leave(t->client, status < 0 && !d.withdraws ? err : NULL);
	while (d.lanes)
		drop_lane(&d, d.lanes);
	free(d.by_number);
	if (t->algorithm && t->algorithm->stop)
		t->algorithm->stop(t);
	if (t->options->skipped && t->inputs)
		ps_inputs_skipped(t->inputs, t->options->skipped);
	ps_trainer_free_set_up(t);
	ps_inputs_free(t->inputs);
	ps_truth_free(&t->truth);
	ps_buffer_free(&t->inventory);
	ps_buffer_free(&t->encoded_config);
	return status;
}
