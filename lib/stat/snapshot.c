#include "stat/snapshot.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"

enum {
	PACE_POINTS = 16 /* the time left is judged by the pace over so many of the last points */
};

static const double percentiles[PS_PERCENTILES] = { 0.5, 0.9, 0.99 };

static double
increase(uint64_t now, uint64_t before)
{
	return now > before ? (double)(now - before) : 0;
}

static struct ps_workload
recent_workload(const struct ps_counters *now, const struct ps_cluster_status *earlier, size_t id)
{
	struct ps_workload workload = now->total;

	if (!earlier || id >= earlier->shard_count || !earlier->shards[id].counters)
		return now->job;
	ps_workload_subtract(&workload, &earlier->shards[id].counters->total);
	return workload;
}

static void
measure_shard(struct ps_stat_shard *shard, const struct ps_workload *workload)
{
	double seconds = (double)workload->elapsed_us / PS_SECOND;

	shard->pushes = ps_ratio((double)workload->pushes, seconds);
	shard->pulls = ps_ratio((double)workload->pulls, seconds);
	shard->bytes_in = ps_ratio((double)workload->bytes_in, seconds);
	shard->bytes_out = ps_ratio((double)workload->bytes_out, seconds);
	shard->busy = ps_ratio((double)workload->busy_us, (double)workload->elapsed_us);
	for (int i = 0; i < PS_PERCENTILES; i++)
		shard->latency_seconds[i] =
		    ps_histogram_quantile(&workload->latency_us, percentiles[i]) / PS_SECOND;
}

static void
measure_shards(struct ps_stat_snapshot *s, const struct ps_cluster_status *earlier)
{
	struct ps_histogram staleness = { 0 };

	for (size_t id = 0; id < s->status->shard_count; id++) {
		const struct ps_counters *counters = s->status->shards[id].counters;
		struct ps_workload workload = { 0 };

		if (counters) {
			s->shards_up++;
			workload = recent_workload(counters, earlier, id);
			ps_histogram_add(&staleness, s->is_whole_job ? &counters->job.staleness
			                                             : &workload.staleness);
		}
		measure_shard(&s->shards[id], &workload);
	}
	for (int i = 0; i < PS_PERCENTILES; i++)
		s->staleness[i] = ps_histogram_quantile(&staleness, percentiles[i]);
}

/* A copy whose shard is silent protects nothing.  A range that is lost is counted as that. */
static void
count_range(struct ps_stat_snapshot *s, const struct ps_placement *p)
{
	const struct ps_view *view = &s->status->view;
	uint32_t answering = 0;

	for (uint32_t i = 0; i < p->count; i++)
		answering += view->shards[p->copies[i]].state < PS_MEMBER_SILENT;
	s->underreplicated_ranges += view->replicas > 0 && !view->closing &&
	                             answering <= view->replicas && !ps_view_has_lost(view, p);
	if (p->joiner < s->status->shard_count && p->copies[0] < s->status->shard_count) {
		s->shards[p->joiner].arriving++;
		s->shards[p->copies[0]].leaving++;
	}
}

/* Every copy of a range has each push that was acknowledged, so any one that answers will do. */
static int
count_pushes(struct ps_stat_snapshot *s, struct ps_error *err)
{
	uint32_t ranges = s->status->ranges;
	double *pushes = calloc(ranges + 1, sizeof *pushes);

	if (!pushes)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < ranges; i++)
		pushes[i] = NAN;
	for (size_t id = 0; id < s->status->shard_count; id++) {
		const struct ps_counters *c = s->status->shards[id].counters;

		for (uint32_t i = 0; c && i < c->range_count; i++)
			if (c->ranges[i].range < ranges)
				pushes[c->ranges[i].range] =
				    fmax(pushes[c->ranges[i].range], (double)c->ranges[i].pushes);
	}
	for (uint32_t i = 0; i < ranges && s->status->view.assigned; i++)
		s->pushes += pushes[i];
	free(pushes);
	return 0;
}

static void
add_table_count(struct ps_stat_table *table, const struct ps_table_count *count)
{
	table->keys += (double)count->keys;
	if (count->sampled > 0)
		table->nonzeros +=
		    round((double)count->nonzeros * ((double)count->keys / (double)count->sampled));
	table->is_estimate |= count->sampled < count->keys;
	for (size_t i = 0; i < PS_HOT_KEYS && count->hot[i].share > 0; i++)
		ps_hot_keys_offer(table->hot, count->hot[i]);
}

static void
count_tables(struct ps_stat_snapshot *s)
{
	const struct ps_view *view = &s->status->view;

	for (size_t id = 0; id < s->status->shard_count; id++) {
		const struct ps_shard_status *shard = &s->status->shards[id];
		const struct ps_counters *c = shard->counters;

		for (uint32_t i = 0; !c && shard->primary_ranges > 0 && i < view->table_count; i++)
			s->tables[i].keys = s->tables[i].nonzeros = NAN;
		for (uint32_t i = 0; c && i < c->table_count; i++) {
			const struct ps_table_entry *entry = ps_view_table(view, c->tables[i].id);

			if (entry)
				add_table_count(&s->tables[entry - view->tables], &c->tables[i]);
		}
	}
}

/* The lanes as the furthest copy of range 0 has them, or NULL. */
static const struct ps_lane_state *
find_lane_states(const struct ps_cluster_status *status)
{
	const struct ps_counters *best = NULL;

	for (size_t id = 0; id < status->shard_count; id++) {
		const struct ps_counters *c = status->shards[id].counters;

		if (c && c->job_number == status->view.job.number &&
		    c->lane_count == status->lanes && (!best || c->updates > best->updates))
			best = c;
	}
	return best ? best->lanes : NULL;
}

static void
fill_lanes(struct ps_stat_snapshot *s)
{
	const struct ps_cluster_status *status = s->status;
	const struct ps_lane_state *states = find_lane_states(status);

	s->rows = states ? 0 : status->totals[PS_FIGURE_ROWS];
	s->steps = states ? 0 : status->totals[PS_FIGURE_STEPS];
	for (uint32_t i = 0; i < status->lanes; i++) {
		struct ps_stat_lane *lane = &s->lanes[i];

		lane->worker = status->view.job.lanes[i].worker;
		lane->clock = lane->pass = lane->rows = NAN;
		if (!states)
			continue;
		lane->ended = states[i].ended;
		/* In step, a lane's own clock leaps at the end of each pass. */
		lane->clock =
		    (double)(status->view.job.staleness ? states[i].clock : status->clock);
		lane->pass = (double)states[i].cursor.pass;
		lane->rows = (double)states[i].cursor.rows;
		s->rows += lane->rows;
		s->steps += (double)states[i].cursor.run_steps;
	}
}

static void
time_lane(struct ps_stat_lane *lane, const struct ps_lane_time *now,
          const struct ps_lane_time *before)
{
	for (int i = 0; i < PS_ACTIVITIES; i++) {
		lane->total_seconds[i] = (double)now->spent_us[i] / PS_SECOND;
		lane->shares[i] = increase(now->spent_us[i], before->spent_us[i]) / PS_SECOND;
		lane->seconds += lane->shares[i];
	}
	for (int i = 0; i < PS_ACTIVITIES; i++)
		lane->shares[i] = ps_ratio(lane->shares[i], lane->seconds);
	lane->rows_per_second = ps_ratio(increase(now->rows, before->rows), lane->seconds);
	lane->steps_per_second = ps_ratio(increase(now->steps, before->steps), lane->seconds);
}

/* A worker that lives but sends no step stats is deep in one long computation. */
static void
presume_computing(const struct ps_stat_snapshot *s, struct ps_stat_lane *lane)
{
	if (s->is_whole_job || lane->seconds > 0 || lane->ended ||
	    lane->worker >= s->status->worker_count ||
	    strcmp(s->status->workers[lane->worker].state, "up") != 0)
		return;
	lane->seconds = s->interval_seconds;
	lane->rows_per_second = lane->steps_per_second = 0;
	for (int i = 0; i < PS_ACTIVITIES; i++)
		lane->shares[i] = i == PS_COMPUTING;
}

static void
sum_lanes(struct ps_stat_snapshot *s)
{
	double longest = s->longest_seconds, all = 0;

	s->rows_per_second = longest > 0 ? 0 : NAN;
	for (const struct ps_stat_lane *l = s->lanes; l < s->lanes + s->status->lanes; l++) {
		if (l->seconds == 0)
			continue;
		all += l->seconds;
		s->rows_per_second += l->rows_per_second * (l->ended ? l->seconds / longest : 1);
		for (int i = 0; i < PS_ACTIVITIES; i++)
			s->shares[i] += l->shares[i] * l->seconds;
	}
	for (int i = 0; i < PS_ACTIVITIES; i++)
		s->shares[i] = ps_ratio(s->shares[i], all);
}

static void
time_lanes(struct ps_stat_snapshot *s, const struct ps_history *now,
           const struct ps_history *before)
{
	static const struct ps_lane_time none;

	for (uint32_t i = 0; i < s->status->lanes; i++) {
		time_lane(&s->lanes[i], i < now->lane_count ? &now->lanes[i] : &none,
		          i < before->lane_count ? &before->lanes[i] : &none);
		presume_computing(s, &s->lanes[i]);
		s->longest_seconds = fmax(s->longest_seconds, s->lanes[i].seconds);
	}
	sum_lanes(s);
	for (size_t id = 0; id < s->status->shard_count; id++)
		s->shards[id].awaited =
		    ps_ratio(increase(id < now->shard_count ? now->awaited_us[id] : 0,
		                      id < before->shard_count ? before->awaited_us[id] : 0),
		             increase(now->running_us, before->running_us));
}

static void
estimate_end(struct ps_stat_snapshot *s)
{
	const struct ps_history *h = &s->status->history;
	const struct ps_history_point *last, *mark;

	s->progress = s->status->view.job.phase == PS_PHASE_DONE ? 1 : NAN;
	s->seconds_left = NAN;
	if (!s->has_history || h->point_count == 0 || s->progress == 1)
		return;
	last = &h->points[h->point_count - 1];
	mark = last - PS_MIN(h->point_count - 1, PACE_POINTS);
	s->progress = last->progress > 1 ? 1 : last->progress;
	if (s->status->view.job.phase == PS_PHASE_RUNNING)
		s->seconds_left = ps_ratio((1 - s->progress) * (last->date_us - mark->date_us),
		                           (last->progress - mark->progress) * PS_SECOND);
}

/* A manager that was started again has for a moment forgotten the workers' times. */
static bool
continues(const struct ps_cluster_status *status, const struct ps_cluster_status *earlier)
{
	return earlier && status->view.job.phase == PS_PHASE_RUNNING &&
	       earlier->history.job == status->history.job &&
	       earlier->history.running_us <= status->history.running_us;
}

static void
measure_job(struct ps_stat_snapshot *s, const struct ps_cluster_status *earlier)
{
	static const struct ps_cluster_status start;
	const struct ps_cluster_status *from = earlier && !s->is_whole_job ? earlier : &start;
	const double *totals = s->status->totals;

	for (size_t i = 0; i < s->status->worker_count; i++)
		s->workers_up += strcmp(s->status->workers[i].state, "up") == 0;
	fill_lanes(s);
	time_lanes(s, s->has_history ? &s->status->history : &start.history, &from->history);
	s->recent_loss = ps_ratio(totals[PS_FIGURE_LOSS] - from->totals[PS_FIGURE_LOSS],
	                          totals[PS_FIGURE_WEIGHT] - from->totals[PS_FIGURE_WEIGHT]);
	estimate_end(s);
}

int
ps_stat_snapshot_make(struct ps_stat_snapshot *s, const struct ps_cluster_status *status,
                      const struct ps_cluster_status *earlier, struct ps_error *err)
{
	*s = (struct ps_stat_snapshot){
		.status = status,
		.interval_seconds =
		    earlier
		        ? increase(status->history.date_us, earlier->history.date_us) / PS_SECOND
		        : NAN,
		.has_history =
		    status->history.job && status->history.job == status->view.job.number,
		.shards = calloc(status->shard_count + 1, sizeof *s->shards),
		.lanes = calloc(status->lanes + 1, sizeof *s->lanes),
		.tables = calloc(status->view.table_count + 1, sizeof *s->tables),
	};
	if (!s->shards || !s->lanes || !s->tables)
		return ps_fail_memory(err);
	s->is_whole_job = !s->has_history || !continues(status, earlier);
	measure_shards(s, earlier);
	for (uint32_t i = 0; i < ps_view_ranges(&status->view); i++)
		if (status->view.ranges[i].count > 0)
			count_range(s, &status->view.ranges[i]);
	count_tables(s);
	measure_job(s, earlier);
	ps_diagnose(s);
	return count_pushes(s, err);
}

void
ps_stat_snapshot_free(struct ps_stat_snapshot *snapshot)
{
	free(snapshot->shards);
	free(snapshot->lanes);
	free(snapshot->tables);
	*snapshot = (struct ps_stat_snapshot){ 0 };
}
