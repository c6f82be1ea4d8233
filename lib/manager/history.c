/* A job's figures over time, and its workers' timesheets. */
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "manager/core.h"

#define FIRST_SPACING_US (200 * PS_MILLISECOND)

enum {
	MOST_INTERVALS = 500000
};

struct ps_worker_history {
	uint64_t date_us; /* of its last timesheet, or 0 */
	uint64_t running_us, delivered;
	struct ps_buffer lanes, awaited;
};

void
ps_manager_history_free(struct ps_manager_history *a)
{
	for (size_t i = 0; i < a->worker_capacity; i++) {
		ps_buffer_free(&a->workers[i].lanes);
		ps_buffer_free(&a->workers[i].awaited);
	}
	free(a->workers);
	free(a->points);
	ps_buffer_free(&a->intervals);
}

static void
begin_job(struct ps_manager *m)
{
	struct ps_manager_history *a = &m->annals;

	ps_manager_history_free(a);
	a->workers = NULL;
	a->worker_capacity = a->point_count = 0;
	a->points = calloc(PS_MAX_HISTORY_POINTS, sizeof *a->points);
	a->job = m->view.job.number;
	a->lane_count = m->view.job.lane_count;
	PS_SET_TEXT(a->name, m->view.job.name);
	a->spacing_us = FIRST_SPACING_US;
	a->next_point_us = 0;
	a->timeline_is_cut = false;
}

/* Add every worker's time in each lane to lanes[lane]. */
static void
sum_lanes(const struct ps_manager_history *a, struct ps_lane_time *lanes)
{
	for (size_t i = 0; i < a->worker_capacity; i++) {
		struct ps_bytes in = ps_buffer_bytes(&a->workers[i].lanes);

		while (!in.failed && in.at < in.size) {
			uint32_t lane = ps_get_u32(&in);

			if (lane >= a->lane_count)
				break;
			ps_lane_time_add(&in, &lanes[lane]);
		}
	}
}

/* lanes is zeros, for each of them. */
static struct ps_history_point
present_point(const struct ps_manager *m, double date_us, struct ps_lane_time *lanes)
{
	struct ps_history_point p = { .date_us = date_us };

	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		const struct ps_worker_record *worker = &m->workers[i];
		bool up = worker->state == PS_MEMBER_UP;

		p.workers_up += up;
		p.progress += worker->is_private ? NAN
		                                 : up * worker->figures[PS_FIGURE_LANES_DONE] /
		                                       m->annals.lane_count;
		p.loss += worker->figures[PS_FIGURE_LOSS];
		p.weight += worker->figures[PS_FIGURE_WEIGHT];
		p.bytes_pushed += worker->figures[PS_FIGURE_BYTES_PUSHED];
		p.bytes_pulled += worker->figures[PS_FIGURE_BYTES_PULLED];
	}
	for (uint32_t id = 0; id < m->view.shard_count; id++)
		p.shards_up += m->view.shards[id].state == PS_MEMBER_UP ||
		               m->view.shards[id].state == PS_MEMBER_DRAINING;
	sum_lanes(&m->annals, lanes);
	for (const struct ps_lane_time *lane = lanes; lane < lanes + m->annals.lane_count; lane++) {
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
	struct ps_manager_history *a = &m->annals;
	struct ps_lane_time *lanes = a->points ? calloc(a->lane_count + 1, sizeof *lanes) : NULL;

	if (!lanes)
		return;
	if (a->point_count == PS_MAX_HISTORY_POINTS) {
		a->point_count /= 2;
		a->spacing_us *= 2;
		for (size_t i = 0; i < a->point_count; i++)
			a->points[i] = a->points[2 * i];
	}
	a->points[a->point_count++] = present_point(m, date_us, lanes);
	free(lanes);
	a->next_point_us = (int64_t)ps_manager_date_us(m) + a->spacing_us;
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
		if (i >= m->annals.worker_capacity || !m->annals.workers[i].date_us)
			return 0;
		mean += ((double)m->annals.workers[i].date_us - mean) / ++count;
	}
	return mean;
}

/* A point that came too soon after the last would make a noisy rate. */
static bool
is_well_after(const struct ps_manager_history *a, double date_us)
{
	return a->point_count == 0 ||
	       date_us >= a->points[a->point_count - 1].date_us + (double)a->spacing_us / 2;
}

void
ps_history_on_phase(struct ps_manager *m, enum ps_phase phase)
{
	const struct ps_job_entry *job = &m->view.job;
	struct ps_manager_history *a = &m->annals;
	double date_us = (double)ps_manager_date_us(m);

	if (phase == PS_PHASE_RUNNING) {
		begin_job(m);
		add_point(m, date_us);
		ps_history_log(m, false, "job %s started", job->name);
	} else if (job->phase == PS_PHASE_RUNNING && a->job == job->number) {
		a->point_count -= a->point_count > 1 && !is_well_after(a, date_us);
		add_point(m, date_us);
	}
	if (phase == PS_PHASE_FAILED)
		ps_history_log(m, true, "job %s failed: %s", job->name, job->failure.text);
	else if (phase >= PS_PHASE_DONE)
		ps_history_log(m, false, "job %s %s", job->name,
		               phase == PS_PHASE_DONE ? "finished" : "was stopped");
}

static void
take_intervals(struct ps_manager_history *a, struct ps_worker_history *times,
               const struct ps_step_stats *sheet)
{
	uint64_t count = sheet->intervals.size / PS_INTERVAL_SIZE;
	uint64_t known = times->delivered - PS_MIN(times->delivered, sheet->first_interval);
	uint64_t room = MOST_INTERVALS - a->intervals.size / PS_INTERVAL_SIZE;

	if (known >= count)
		return;
	times->delivered = sheet->first_interval + count;
	ps_put(&a->intervals, sheet->intervals.data + known * PS_INTERVAL_SIZE,
	       PS_MIN(count - known, room) * PS_INTERVAL_SIZE);
	a->timeline_is_cut |= count - known > room || a->intervals.failed;
}

void
ps_history_on_step_stats(struct ps_manager *m, uint32_t place, const struct ps_step_stats *sheet)
{
	bool running = m->view.job.phase == PS_PHASE_RUNNING;
	struct ps_manager_history *a = &m->annals;
	struct ps_worker_history *times;
	double date_us;

	if (running && a->job != m->view.job.number)
		begin_job(m); /* this manager has taken over in mid-job */
	if (a->job != m->view.job.number ||
	    PS_RESERVE(a->workers, a->worker_capacity, (size_t)place + 1) < 0)
		return;
	times = &a->workers[place];
	times->date_us = ps_manager_date_us(m);
	times->running_us = sheet->running_us;
	ps_buffer_set(&times->lanes, sheet->lanes.data, sheet->lanes.size);
	ps_buffer_set(&times->awaited, sheet->awaited.data, sheet->awaited.size);
	take_intervals(a, times, sheet);
	if (running && (int64_t)times->date_us >= a->next_point_us &&
	    (date_us = mean_report_date(m)) > 0 && is_well_after(a, date_us))
		add_point(m, date_us);
}

uint64_t
ps_history_intervals_received(const struct ps_manager *m, uint32_t place)
{
	const struct ps_manager_history *a = &m->annals;

	return a->job == m->view.job.number && place < a->worker_capacity
	           ? a->workers[place].delivered
	           : 0;
}

static void
sum_timesheets(const struct ps_manager_history *a, struct ps_history *h)
{
	sum_lanes(a, h->lanes);
	for (size_t i = 0; i < a->worker_capacity; i++) {
		struct ps_bytes in = ps_buffer_bytes(&a->workers[i].awaited);

		h->running_us += a->workers[i].running_us;
		for (uint32_t id = 0; id < h->shard_count && in.at < in.size; id++)
			h->awaited_us[id] += ps_get_u64(&in);
	}
}

int
ps_handle_history(struct ps_manager *m, struct ps_query *q)
{
	struct ps_manager_history *a = &m->annals;
	uint32_t most_points = ps_get_u32(&q->body);
	uint64_t first = ps_get_u64(&q->body), kept = a->intervals.size / PS_INTERVAL_SIZE;
	struct ps_history h = { .date_us = ps_manager_date_us(m),
		                .refused = m->net->refused,
		                .incident_count = a->incident_count,
		                .incidents = a->incidents,
		                .job = a->job,
		                .point_count = PS_MIN(most_points, a->point_count),
		                .lane_count = a->lane_count,
		                .shard_count = m->view.shard_count,
		                .timeline_is_cut = a->timeline_is_cut };

	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	PS_SET_TEXT(h.name, a->name);
	h.points = calloc(h.point_count + 1, sizeof *h.points);
	h.lanes = calloc(h.lane_count + 1, sizeof *h.lanes);
	h.awaited_us = calloc(h.shard_count + 1, sizeof *h.awaited_us);
	if (first < kept) {
		h.intervals.data = a->intervals.data + first * PS_INTERVAL_SIZE;
		h.intervals.size =
		    PS_MIN(kept - first, PS_INTERVALS_PER_MESSAGE) * PS_INTERVAL_SIZE;
	}
	if (h.points && h.lanes && h.awaited_us) {
		for (size_t i = 0; i < h.point_count; i++)
			h.points[i] =
			    a->points[i * (a->point_count - 1) / PS_MAX(h.point_count - 1, 1)];
		sum_timesheets(a, &h);
		ps_history_put(&q->answer, &h);
	} else {
		q->answer.failed = true;
	}
	free(h.points);
	free(h.lanes);
	free(h.awaited_us);
	return 1;
}
