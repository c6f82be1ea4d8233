/*
 * Dividing each lane's time among the activities of the step stats.  It needs no help from the
 * learner: a worker computes unless it sleeps for want of a message, and a lane that has no step
 * under way while it sleeps can only be short of rows.
 */
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "client/core.h"

/* An embedded manager's clock stands still while its worker computes, so it would never ask. */
#define REPORT_US (PS_MANAGER_PARK_US + 20 * PS_MILLISECOND)

/* No shard holds a step this long without a reply. */
#define MAX_UNATTRIBUTED_US (2 * PS_SHARD_PARK_US)

enum {
	MAX_UNSENT = 8 * PS_INTERVALS_PER_MESSAGE * PS_INTERVAL_SIZE
};

static void
publish(struct ps_profiler *p, const struct ps_interval *interval)
{
	if (interval->length_us > 0 && p->intervals.size < MAX_UNSENT &&
	    ps_put_space(&p->intervals, PS_INTERVAL_SIZE)) {
		p->intervals.size -= PS_INTERVAL_SIZE;
		ps_interval_put(&p->intervals, interval);
	}
}

/* Count so much of the unattributed time as waiting, and the rest as the network's. */
static void
attribute(struct ps_profiler *p, struct ps_lane_profile *l, int64_t waited_us)
{
	waited_us = PS_MIN(waited_us, l->unattributed_us);
	l->time.spent_us[PS_WAITING] += (uint64_t)waited_us;
	l->time.spent_us[PS_NETWORK] += (uint64_t)(l->unattributed_us - waited_us);
	l->unattributed_us = 0;
	for (size_t i = 0; i < l->interval_count; i++) {
		struct ps_interval rest = l->intervals[i], wait = rest;

		wait.activity = PS_WAITING;
		wait.length_us =
		    rest.activity == PS_NETWORK ? (uint32_t)PS_MIN(waited_us, rest.length_us) : 0;
		waited_us -= wait.length_us;
		rest.date_us += wait.length_us;
		rest.length_us -= wait.length_us;
		publish(p, &wait);
		publish(p, &rest);
	}
	l->interval_count = 0;
}

static void
add_interval(const struct ps_client *c, struct ps_lane_profile *l, enum ps_activity activity,
             int64_t length_us)
{
	struct ps_interval next = { (uint64_t)(c->member.profiler.charged_us + c->record.epoch_us),
		                    (uint32_t)PS_MIN(length_us, UINT32_MAX), c->member.info.place,
		                    l->lane, activity };
	struct ps_interval *last;

	if (PS_RESERVE(l->intervals, l->interval_capacity, l->interval_count + 1) < 0)
		return;
	last = &l->intervals[l->interval_count ? l->interval_count - 1 : 0];
	if (l->interval_count && last->activity == activity &&
	    last->date_us + last->length_us == next.date_us)
		last->length_us += next.length_us;
	else
		l->intervals[l->interval_count++] = next;
}

/* A program that calls ps_join takes its steps as pending requests. */
static struct ps_op *
op_of(struct ps_client *c, const struct ps_lane_profile *l)
{
	return c->user_lane.joined ? &c->pending.op : l->op;
}

static void
charge_lane(struct ps_client *c, struct ps_lane_profile *l, enum ps_activity activity,
            int64_t length_us)
{
	struct ps_op *op = op_of(c, l);

	if (activity == PS_NETWORK)
		l->unattributed_us += length_us;
	else
		l->time.spent_us[activity] += (uint64_t)length_us;
	if (c->record.timeline && length_us > 0)
		add_interval(c, l, activity, length_us);
	if (op->replied || l->unattributed_us > MAX_UNATTRIBUTED_US)
		attribute(&c->member.profiler, l, op->waited_us);
	op->replied = false;
	op->waited_us = 0;
}

/* Charge the time up to until_us to every lane. */
static void
charge(struct ps_client *c, int64_t until_us, bool slept)
{
	struct ps_profiler *p = &c->member.profiler;
	bool any = false;

	for (struct ps_lane_profile *l = p->lanes; l; l = l->next) {
		if (slept ? l->sleep == PS_ACTIVITIES : !l->running)
			continue;
		charge_lane(c, l, slept ? l->sleep : PS_COMPUTING, until_us - p->charged_us);
		any = true;
	}
	p->running_us += any ? (uint64_t)(until_us - p->charged_us) : 0;
	p->charged_us = until_us;
}

static void
charge_computing(struct ps_client *c)
{
	if (!c->member.profiler.asleep)
		charge(c, c->config.clock(), false);
}

/* A message has come, so any sleep is over. */
static void
charge_until_now(struct ps_client *c)
{
	ps_profiler_after_poll(c);
	charge_computing(c);
}

void
ps_profiler_start_lane(struct ps_client *c, struct ps_lane_profile *l)
{
	struct ps_lane_profile **link = &c->member.profiler.lanes;

	charge_until_now(c);
	while (*link && *link != l)
		link = &(*link)->next;
	*link = l;
	l->running = true;
}

void
ps_profiler_stop_lane(struct ps_client *c, struct ps_lane_profile *l)
{
	charge_until_now(c);
	l->running = false;
	attribute(&c->member.profiler, l, 0);
}

static enum ps_activity
sleep_of(struct ps_client *c, const struct ps_lane_profile *l)
{
	const struct ps_op *op = op_of(c, l);

	if (!l->running)
		return PS_ACTIVITIES;
	if (op->state != PS_OP_RUNNING)
		return c->pending.first ? PS_NETWORK : PS_READING;
	/* A worker parks only a few steps at a shard; its others wait here. */
	return op->parts[0].waits && !op->parts[0].rpc ? PS_WAITING : PS_NETWORK;
}

void
ps_profiler_before_poll(struct ps_client *c, bool may_sleep)
{
	struct ps_profiler *p = &c->member.profiler;

	if (!p->lanes)
		return;
	if (c->record.wanted && c->config.clock() - p->reported_us > REPORT_US)
		c->session.urgent = true;
	if (!may_sleep)
		return;
	charge_computing(c);
	for (struct ps_lane_profile *l = p->lanes; l; l = l->next)
		l->sleep = sleep_of(c, l);
	p->awaited = ps_router_sole_awaited_shard(&c->router);
	p->asleep_us = c->net->now_us;
	p->asleep = true;
}

/* The net's clock leaves out an embedded shard's work, and the process's own long pauses. */
void
ps_profiler_after_poll(struct ps_client *c)
{
	struct ps_profiler *p = &c->member.profiler;
	int64_t slept_us;

	if (!p->asleep)
		return;
	p->asleep = false;
	slept_us = c->config.clock() - p->charged_us;
	slept_us = PS_MIN(slept_us, c->net->now_us - p->asleep_us);
	charge(c, p->charged_us + slept_us, true);
	if (p->awaited == PS_NOBODY ||
	    PS_RESERVE(p->awaited_us, p->awaited_capacity, p->awaited + 1) < 0)
		return;
	p->awaited_count = PS_MAX(p->awaited_count, p->awaited + 1);
	p->awaited_us[p->awaited] += (uint64_t)slept_us;
}

static void
forget_delivered(struct ps_client *c)
{
	struct ps_profiler *p = &c->member.profiler;
	struct ps_bytes reply = ps_buffer_bytes(&c->session.sync_reply);
	double figures[PS_FIGURES];
	uint64_t delivered;

	if (p->intervals.size == 0 || ps_get_u32(&reply) != c->member.job)
		return;
	ps_figures_get(&reply, figures);
	delivered = ps_get_u64(&reply);
	if (delivered <= p->first_interval)
		return;
	delivered = PS_MIN(delivered - p->first_interval, p->intervals.size / PS_INTERVAL_SIZE);
	p->first_interval += delivered;
	p->intervals.size -= delivered * PS_INTERVAL_SIZE;
	memmove(p->intervals.data, p->intervals.data + delivered * PS_INTERVAL_SIZE,
	        p->intervals.size);
}

void
ps_profiler_report(struct ps_client *c, struct ps_buffer *out)
{
	struct ps_profiler *p = &c->member.profiler;
	struct ps_buffer lanes = { 0 };

	charge_computing(c);
	forget_delivered(c);
	p->reported_us = p->charged_us;
	for (struct ps_lane_profile *l = p->lanes; l; l = l->next) {
		if (l->unattributed_us == 0)
			attribute(p, l, 0);
		if (c->user_lane.joined)
			l->time.steps = c->user_lane.clock;
		ps_put_u32(&lanes, l->lane);
		ps_put(&lanes, &l->time, sizeof l->time);
	}
	ps_step_stats_put(
	    out, &(struct ps_step_stats){
	             .running_us = p->running_us,
	             .lanes = ps_buffer_bytes(&lanes),
	             .awaited = ps_bytes_of(p->awaited_us, p->awaited_count * sizeof(uint64_t)),
	             .first_interval = p->first_interval,
	             .intervals = ps_bytes_of(
	                 p->intervals.data,
	                 PS_MIN(p->intervals.size, PS_INTERVALS_PER_MESSAGE * PS_INTERVAL_SIZE)) });
	out->failed |= lanes.failed;
	ps_buffer_free(&lanes);
}

void
ps_profiler_free(struct ps_profiler *p)
{
	for (struct ps_lane_profile *l = p->lanes; l; l = l->next)
		free(l->intervals);
	free(p->awaited_us);
	ps_buffer_free(&p->intervals);
	*p = (struct ps_profiler){ 0 };
}

void
ps_profiler_read_traffic(const struct ps_client *c, uint64_t *sent, uint64_t *received)
{
	*sent = c->net->bytes_sent;
	*received = c->net->bytes_received;
	if (c->config.host->traffic)
		c->config.host->traffic(sent, received);
}

void
ps_profiler_update_figures(struct ps_client *c)
{
	struct ps_membership *member = &c->member;
	double *figures = member->figures;
	uint64_t sent, received;

	ps_profiler_read_traffic(c, &sent, &received);
	figures[PS_FIGURE_BYTES_PUSHED] = (double)(sent - member->bytes_sent);
	figures[PS_FIGURE_BYTES_PULLED] = (double)(received - member->bytes_received);
	figures[PS_FIGURE_SECONDS] = (double)(c->config.clock() - member->joined_us) / PS_SECOND;
	figures[PS_FIGURE_MAX_STALENESS] =
	    PS_MAX(figures[PS_FIGURE_MAX_STALENESS], (double)c->router.staleness);
}
