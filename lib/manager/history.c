/* What the manager remembers for ps-stat: recent events, a job's figures over time, and its
 * workers' step stats.  None of it is saved, and it decides nothing. */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "manager/core.h"

#define FIRST_SPACING_US (200 * PS_MILLISECOND)

enum {
	MAX_INTERVALS = 500000
};

struct ps_worker_history {
	uint64_t date_us; /* of its last step stats, or 0 */
	uint64_t running_us, received;
	struct ps_buffer lanes, awaited;
};

static uint64_t
current_date_us(const struct ps_manager *m)
{
	return (uint64_t)(m->config.date ? m->config.date() : m->net->now_us);
}

void
ps_history_log(struct ps_manager *m, bool is_failure, const char *format, ...)
{
	struct ps_manager_history *h = &m->history;
	struct ps_history_event event = { current_date_us(m), is_failure, "" };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(event.text, sizeof event.text, format, arguments);
	va_end(arguments);
	/* Watchers recognise new events by their dates. */
	if (h->event_count > 0)
		event.date_us = PS_MAX(event.date_us, h->events[h->event_count - 1].date_us + 1);
	if (h->event_count == PS_MAX_LOGGED_EVENTS)
		memmove(h->events, h->events + 1, --h->event_count * sizeof event);
	h->events[h->event_count++] = event;
}

void
ps_history_log_member(struct ps_manager *m, const char *role, uint32_t number,
                      enum ps_member_state from, enum ps_member_state to)
{
	const char *what = NULL;

	if (to == PS_MEMBER_UP)
		what = from == PS_MEMBER_ABSENT ? "joined" : "is back";
	else if (to == PS_MEMBER_SILENT)
		what = "fell silent";
	else if (to == PS_MEMBER_DRAINING)
		what = "began to drain";
	else if (to == PS_MEMBER_LEFT)
		what = "left";
	if (what)
		ps_history_log(m, to == PS_MEMBER_SILENT, "%s %u %s", role, number, what);
}

void
ps_manager_history_free(struct ps_manager_history *h)
{
	for (size_t i = 0; i < h->worker_capacity; i++) {
		ps_buffer_free(&h->workers[i].lanes);
		ps_buffer_free(&h->workers[i].awaited);
	}
	free(h->workers);
	free(h->points);
	ps_buffer_free(&h->intervals);
}

static void
begin_job(struct ps_manager *m)
{
	struct ps_manager_history *h = &m->history;

	ps_manager_history_free(h);
	h->workers = NULL;
	h->worker_capacity = h->point_count = 0;
	h->points = calloc(PS_MAX_HISTORY_POINTS, sizeof *h->points);
	h->job = m->view.job.number;
	h->lane_count = m->view.job.lane_count;
	PS_SET_TEXT(h->name, m->view.job.name);
	h->spacing_us = FIRST_SPACING_US;
	h->next_point_us = 0;
	h->timeline_truncated = false;
}

/* Add every worker's time in each lane to lanes[lane]. */
static void
sum_lanes(const struct ps_manager_history *h, struct ps_lane_time *lanes)
{
	for (size_t i = 0; i < h->worker_capacity; i++) {
		struct ps_bytes in = ps_buffer_bytes(&h->workers[i].lanes);

		while (!in.failed && in.at < in.size) {
			uint32_t lane = ps_get_u32(&in);

			if (lane >= h->lane_count)
				break;
			ps_lane_time_add(&in, &lanes[lane]);
		}
	}
}

/* lanes is zeroed scratch space, an item for each lane. */
static struct ps_history_point
current_point(const struct ps_manager *m, double date_us, struct ps_lane_time *lanes)
{
	struct ps_history_point p = { .date_us = date_us };

	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		const struct ps_worker_record *worker = &m->workers[i];
		bool up = worker->state == PS_MEMBER_UP;

		p.workers_up += up;
		p.progress += worker->is_private ? NAN
		                                 : up * worker->figures[PS_FIGURE_LANES_DONE] /
		                                       m->history.lane_count;
		p.loss += worker->figures[PS_FIGURE_LOSS];
		p.weight += worker->figures[PS_FIGURE_WEIGHT];
		p.bytes_pushed += worker->figures[PS_FIGURE_BYTES_PUSHED];
		p.bytes_pulled += worker->figures[PS_FIGURE_BYTES_PULLED];
	}
	for (uint32_t id = 0; id < m->view.shard_count; id++)
		p.shards_up += m->view.shards[id].state == PS_MEMBER_UP ||
		               m->view.shards[id].state == PS_MEMBER_DRAINING;
	sum_lanes(&m->history, lanes);
	for (const struct ps_lane_time *lane = lanes; lane < lanes + m->history.lane_count;
	     lane++) {
		p.rows += (double)lane->rows;
		p.steps += (double)lane->steps;
		for (int i = 0; i < PS_ACTIVITIES; i++)
			p.spent_us[i] += (double)lane->spent_us[i];
	}
	return p;
}

/* Points are sums, so dropping every other one keeps the whole job in view and loses no row. */
static void
add_point(struct ps_manager *m, double date_us)
{
	struct ps_manager_history *h = &m->history;
	struct ps_lane_time *lanes = h->points ? calloc(h->lane_count + 1, sizeof *lanes) : NULL;

	if (!lanes)
		return;
	if (h->point_count == PS_MAX_HISTORY_POINTS) {
		h->point_count /= 2;
		h->spacing_us *= 2;
		for (size_t i = 0; i < h->point_count; i++)
			h->points[i] = h->points[2 * i];
	}
	h->points[h->point_count++] = current_point(m, date_us, lanes);
	free(lanes);
	h->next_point_us = (int64_t)current_date_us(m) + h->spacing_us;
}

/* Workers report at different moments, so their sum is dated by the mean, or rates would jitter.
 * 0 if one has yet to report. */
static double
mean_report_date(const struct ps_manager *m)
{
	double mean = 0, count = 0;

	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		if (m->workers[i].state != PS_MEMBER_UP)
			continue;
		if (i >= m->history.worker_capacity || !m->history.workers[i].date_us)
			return 0;
		mean += ((double)m->history.workers[i].date_us - mean) / ++count;
	}
	return mean;
}

/* A point that came too soon after the last would make a noisy rate. */
static bool
is_well_after(const struct ps_manager_history *h, double date_us)
{
	return h->point_count == 0 ||
	       date_us >= h->points[h->point_count - 1].date_us + (double)h->spacing_us / 2;
}

void
ps_history_on_phase(struct ps_manager *m, enum ps_phase phase)
{
	const struct ps_job_entry *job = &m->view.job;
	struct ps_manager_history *h = &m->history;
	double date_us = (double)current_date_us(m);

	if (phase == PS_PHASE_RUNNING) {
		begin_job(m);
		add_point(m, date_us);
		ps_history_log(m, false, "job %s started", job->name);
	} else if (job->phase == PS_PHASE_RUNNING && h->job == job->number) {
		h->point_count -= h->point_count > 1 && !is_well_after(h, date_us);
		add_point(m, date_us);
	}
	if (phase == PS_PHASE_FAILED)
		ps_history_log(m, true, "job %s failed: %s", job->name, job->failure.text);
	else if (phase >= PS_PHASE_DONE)
		ps_history_log(m, false, "job %s %s", job->name,
		               phase == PS_PHASE_DONE ? "finished" : "was stopped");
}

static void
append_intervals(struct ps_manager_history *h, struct ps_worker_history *worker,
                 const struct ps_step_stats *stats)
{
	uint64_t count = stats->intervals.size / PS_INTERVAL_SIZE;
	uint64_t known = worker->received - PS_MIN(worker->received, stats->first_interval);
	uint64_t room = MAX_INTERVALS - h->intervals.size / PS_INTERVAL_SIZE;

	if (known >= count)
		return;
	worker->received = stats->first_interval + count;
	ps_put(&h->intervals, stats->intervals.data + known * PS_INTERVAL_SIZE,
	       PS_MIN(count - known, room) * PS_INTERVAL_SIZE);
	h->timeline_truncated |= count - known > room || h->intervals.failed;
}

void
ps_history_on_step_stats(struct ps_manager *m, uint32_t index, const struct ps_step_stats *stats)
{
	bool running = m->view.job.phase == PS_PHASE_RUNNING;
	struct ps_manager_history *h = &m->history;
	struct ps_worker_history *worker;
	double date_us;

	if (running && h->job != m->view.job.number)
		begin_job(m); /* this manager has taken over in mid-job */
	if (h->job != m->view.job.number ||
	    PS_RESERVE(h->workers, h->worker_capacity, (size_t)index + 1) < 0)
		return;
	worker = &h->workers[index];
	worker->date_us = current_date_us(m);
	worker->running_us = stats->running_us;
	ps_buffer_set(&worker->lanes, stats->lanes.data, stats->lanes.size);
	ps_buffer_set(&worker->awaited, stats->awaited.data, stats->awaited.size);
	append_intervals(h, worker, stats);
	if (running && (int64_t)worker->date_us >= h->next_point_us &&
	    (date_us = mean_report_date(m)) > 0 && is_well_after(h, date_us))
		add_point(m, date_us);
}

uint64_t
ps_history_intervals_received(const struct ps_manager *m, uint32_t index)
{
	const struct ps_manager_history *h = &m->history;

	return h->job == m->view.job.number && index < h->worker_capacity
	           ? h->workers[index].received
	           : 0;
}

static void
sum_step_stats(const struct ps_manager_history *h, struct ps_history *reply)
{
	sum_lanes(h, reply->lanes);
	for (size_t i = 0; i < h->worker_capacity; i++) {
		struct ps_bytes in = ps_buffer_bytes(&h->workers[i].awaited);

		reply->running_us += h->workers[i].running_us;
		for (uint32_t id = 0; id < reply->shard_count && in.at < in.size; id++)
			reply->awaited_us[id] += ps_get_u64(&in);
	}
}

int
ps_handle_history(struct ps_manager *m, struct ps_query *q)
{
	struct ps_manager_history *h = &m->history;
	uint32_t max_points = ps_get_u32(&q->body);
	uint64_t first = ps_get_u64(&q->body), kept = h->intervals.size / PS_INTERVAL_SIZE;
	struct ps_history reply = { .date_us = current_date_us(m),
		                    .refused = m->net->refused,
		                    .event_count = h->event_count,
		                    .events = h->events,
		                    .job = h->job,
		                    .point_count = PS_MIN(max_points, h->point_count),
		                    .lane_count = h->lane_count,
		                    .shard_count = m->view.shard_count,
		                    .timeline_truncated = h->timeline_truncated };

	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	PS_SET_TEXT(reply.name, h->name);
	reply.points = calloc(reply.point_count + 1, sizeof *reply.points);
	reply.lanes = calloc(reply.lane_count + 1, sizeof *reply.lanes);
	reply.awaited_us = calloc(reply.shard_count + 1, sizeof *reply.awaited_us);
	if (first < kept) {
		reply.intervals.data = h->intervals.data + first * PS_INTERVAL_SIZE;
		reply.intervals.size =
		    PS_MIN(kept - first, PS_INTERVALS_PER_MESSAGE) * PS_INTERVAL_SIZE;
	}
	if (reply.points && reply.lanes && reply.awaited_us) {
		for (size_t i = 0; i < reply.point_count; i++)
			reply.points[i] =
			    h->points[i * (h->point_count - 1) / PS_MAX(reply.point_count - 1, 1)];
		sum_step_stats(h, &reply);
		ps_history_put(&q->answer, &reply);
	} else {
		q->answer.failed = true;
	}
	free(reply.points);
	free(reply.lanes);
	free(reply.awaited_us);
	return 1;
}
