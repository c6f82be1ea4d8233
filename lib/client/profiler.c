#include "client/profiler.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "client/core.h"

/* An embedded manager's clock stands still while its worker computes, so it would never ask. */
#define REPORT_US (PS_MANAGER_PARK_US + 20 * PS_MILLISECOND)

/* No shard holds a step this long without a word. */
#define UNSETTLED_US (2 * PS_SHARD_PARK_US)

enum {
	MOST_UNSENT = 8 * PS_INTERVALS_PER_MESSAGE * PS_INTERVAL_SIZE
};

struct ps_stint {
	uint32_t lane;
	struct ps_op *op;
	bool running;
	enum ps_activity sleep; /* what this sleep is to the lane; PS_ACTIVITIES: nothing */
	struct ps_lane_time time;

	/* Only a reply tells how much of the time on the network was spent waiting for others. */
	int64_t unsettled_us;
	struct ps_interval *intervals; /* since the last reply */
	size_t interval_count, interval_capacity;
};

static struct ps_stint *
find_stint(const struct ps_profiler *w, uint32_t lane)
{
	for (size_t i = 0; i < w->stint_count; i++)
		if (w->stints[i].lane == lane)
			return &w->stints[i];
	return NULL;
}

static void
publish(struct ps_profiler *w, const struct ps_interval *interval)
{
	if (interval->length_us > 0 && w->intervals.size < MOST_UNSENT &&
	    ps_put_space(&w->intervals, PS_INTERVAL_SIZE)) {
		w->intervals.size -= PS_INTERVAL_SIZE;
		ps_interval_put(&w->intervals, interval);
	}
}

/* Count so much of the unsettled time as waiting, and the rest as the network's. */
static void
settle(struct ps_profiler *w, struct ps_stint *s, int64_t waited_us)
{
	waited_us = PS_MIN(waited_us, s->unsettled_us);
	s->time.spent_us[PS_WAITING] += (uint64_t)waited_us;
	s->time.spent_us[PS_NETWORK] += (uint64_t)(s->unsettled_us - waited_us);
	s->unsettled_us = 0;
	for (size_t i = 0; i < s->interval_count; i++) {
		struct ps_interval rest = s->intervals[i], wait = rest;

		wait.activity = PS_WAITING;
		wait.length_us =
		    rest.activity == PS_NETWORK ? (uint32_t)PS_MIN(waited_us, rest.length_us) : 0;
		waited_us -= wait.length_us;
		rest.date_us += wait.length_us;
		rest.length_us -= wait.length_us;
		publish(w, &wait);
		publish(w, &rest);
	}
	s->interval_count = 0;
}

static void
add_interval(const struct ps_client *c, struct ps_stint *s, enum ps_activity activity,
             int64_t length_us)
{
	struct ps_interval next = { (uint64_t)(c->member.stopwatch.charged_us + c->record.epoch_us),
		                    (uint32_t)PS_MIN(length_us, UINT32_MAX), c->member.place,
		                    s->lane, activity };
	struct ps_interval *last;

	if (PS_RESERVE(s->intervals, s->interval_capacity, s->interval_count + 1) < 0)
		return;
	last = &s->intervals[s->interval_count ? s->interval_count - 1 : 0];
	if (s->interval_count && last->activity == activity &&
	    last->date_us + last->length_us == next.date_us)
		last->length_us += next.length_us;
	else
		s->intervals[s->interval_count++] = next;
}

/* A program that calls ps_join takes its steps as errands. */
static struct ps_op *
op_of(struct ps_client *c, const struct ps_stint *s)
{
	return c->own.joined ? &c->errands.op : s->op;
}

static void
charge_stint(struct ps_client *c, struct ps_stint *s, enum ps_activity activity, int64_t length_us)
{
	struct ps_op *op = op_of(c, s);

	if (activity == PS_NETWORK)
		s->unsettled_us += length_us;
	else
		s->time.spent_us[activity] += (uint64_t)length_us;
	if (c->record.timeline && length_us > 0)
		add_interval(c, s, activity, length_us);
	if (op->replied || s->unsettled_us > UNSETTLED_US)
		settle(&c->member.stopwatch, s, op->waited_us);
	op->replied = false;
	op->waited_us = 0;
}

/* Charge the time up to until_us to every lane. */
static void
charge(struct ps_client *c, int64_t until_us, bool slept)
{
	struct ps_profiler *w = &c->member.stopwatch;
	bool any = false;

	for (size_t i = 0; i < w->stint_count; i++) {
		struct ps_stint *s = &w->stints[i];

		if (slept ? s->sleep == PS_ACTIVITIES : !s->running)
			continue;
		charge_stint(c, s, slept ? s->sleep : PS_COMPUTING, until_us - w->charged_us);
		any = true;
	}
	w->running_us += any ? (uint64_t)(until_us - w->charged_us) : 0;
	w->charged_us = until_us;
}

static void
charge_computing(struct ps_client *c)
{
	if (!c->member.stopwatch.asleep)
		charge(c, c->config.clock(), false);
}

/* A message has brought news, so any sleep is over. */
static void
charge_until_now(struct ps_client *c)
{
	ps_profiler_after_poll(c);
	charge_computing(c);
}

void
ps_profiler_start_lane(struct ps_client *c, uint32_t lane, struct ps_op *op)
{
	struct ps_profiler *w = &c->member.stopwatch;
	struct ps_stint *s = find_stint(w, lane);

	charge_until_now(c);
	if (!s && PS_RESERVE(w->stints, w->stint_capacity, w->stint_count + 1) == 0) {
		s = &w->stints[w->stint_count++];
		*s = (struct ps_stint){ .lane = lane, .op = op, .sleep = PS_ACTIVITIES };
	}
	if (s)
		s->running = true;
}

void
ps_profiler_stop_lane(struct ps_client *c, uint32_t lane)
{
	struct ps_stint *s = find_stint(&c->member.stopwatch, lane);

	charge_until_now(c);
	if (!s)
		return;
	s->running = false;
	settle(&c->member.stopwatch, s, 0);
}

void
ps_profiler_count(struct ps_client *c, uint32_t lane, const struct ps_cursor *reached)
{
	struct ps_stint *s = find_stint(&c->member.stopwatch, lane);

	if (s) {
		s->time.rows = reached->run_rows;
		s->time.steps = reached->run_steps;
	}
}

static enum ps_activity
sleep_of(struct ps_client *c, const struct ps_stint *s)
{
	const struct ps_op *op = op_of(c, s);

	if (!s->running)
		return PS_ACTIVITIES;
	if (op->state != PS_OP_RUNNING)
		return c->errands.first ? PS_NETWORK : PS_READING;
	/* A worker parks only a few steps at a shard; its others wait here. */
	return op->parts[0].waits && !op->parts[0].carrier ? PS_WAITING : PS_NETWORK;
}

void
ps_profiler_before_poll(struct ps_client *c, bool may_sleep)
{
	struct ps_profiler *w = &c->member.stopwatch;

	if (w->stint_count == 0)
		return;
	if (c->record.wanted && c->config.clock() - w->reported_us > REPORT_US)
		c->session.urgent = true;
	if (!may_sleep)
		return;
	charge_computing(c);
	for (size_t i = 0; i < w->stint_count; i++)
		w->stints[i].sleep = sleep_of(c, &w->stints[i]);
	w->awaited = ps_router_sole_awaited_shard(&c->router);
	w->asleep_us = c->net->now_us;
	w->asleep = true;
}

/* The net's clock leaves out an embedded shard's work, and the process's own long pauses. */
void
ps_profiler_after_poll(struct ps_client *c)
{
	struct ps_profiler *w = &c->member.stopwatch;
	int64_t slept_us;

	if (!w->asleep)
		return;
	w->asleep = false;
	slept_us = c->config.clock() - w->charged_us;
	slept_us = PS_MIN(slept_us, c->net->now_us - w->asleep_us);
	charge(c, w->charged_us + slept_us, true);
	if (w->awaited == PS_NOBODY ||
	    PS_RESERVE(w->awaited_us, w->awaited_capacity, w->awaited + 1) < 0)
		return;
	w->awaited_count = PS_MAX(w->awaited_count, w->awaited + 1);
	w->awaited_us[w->awaited] += (uint64_t)slept_us;
}

static void
forget_delivered(struct ps_client *c)
{
	struct ps_profiler *w = &c->member.stopwatch;
	struct ps_bytes news = ps_buffer_bytes(&c->session.news);
	double figures[PS_FIGURES];
	uint64_t delivered;

	if (w->intervals.size == 0 || ps_get_u32(&news) != c->member.job)
		return;
	ps_figures_get(&news, figures);
	delivered = ps_get_u64(&news);
	if (delivered <= w->first_interval)
		return;
	delivered = PS_MIN(delivered - w->first_interval, w->intervals.size / PS_INTERVAL_SIZE);
	w->first_interval += delivered;
	w->intervals.size -= delivered * PS_INTERVAL_SIZE;
	memmove(w->intervals.data, w->intervals.data + delivered * PS_INTERVAL_SIZE,
	        w->intervals.size);
}

void
ps_profiler_report(struct ps_client *c, struct ps_buffer *out)
{
	struct ps_profiler *w = &c->member.stopwatch;
	struct ps_buffer lanes = { 0 };

	charge_computing(c);
	forget_delivered(c);
	w->reported_us = w->charged_us;
	for (size_t i = 0; i < w->stint_count; i++) {
		struct ps_stint *s = &w->stints[i];

		if (s->unsettled_us == 0)
			settle(w, s, 0);
		if (c->own.joined)
			s->time.steps = c->own.clock;
		ps_put_u32(&lanes, s->lane);
		ps_lane_time_put(&lanes, &s->time);
	}
	ps_step_stats_put(
	    out, &(struct ps_step_stats){
	             .running_us = w->running_us,
	             .lanes = ps_buffer_bytes(&lanes),
	             .awaited = ps_bytes_of(w->awaited_us, w->awaited_count * sizeof(uint64_t)),
	             .first_interval = w->first_interval,
	             .intervals = ps_bytes_of(
	                 w->intervals.data,
	                 PS_MIN(w->intervals.size, PS_INTERVALS_PER_MESSAGE * PS_INTERVAL_SIZE)) });
	out->failed |= lanes.failed;
	ps_buffer_free(&lanes);
}

void
ps_profiler_leave(struct ps_client *c)
{
	struct ps_profiler *watch = &c->member.stopwatch;

	c->record.led_job = ps_job_info(c)->leader ? c->member.job : 0;
	/* The moments before a failure are the ones that are wanted. */
	if (c->record.wanted && c->member.job) {
		c->session.urgent = true;
		ps_session_tick(&c->session);
	}
	for (size_t i = 0; i < watch->stint_count; i++)
		free(watch->stints[i].intervals);
	free(watch->stints);
	free(watch->awaited_us);
	ps_buffer_free(&watch->intervals);
	*watch = (struct ps_profiler){ 0 };
}
