/*
 * What holds a job back.  Waiting for others is never a cause, so the lane that needs the most
 * time of its own for a step sets the pace, and where its time goes is the answer.
 */
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/util.h"
#include "stat/snapshot.h"

#define OUTLIER_FACTOR 2.0 /* times the others */
#define MOSTLY 0.5

enum {
	MIN_STEPS = 4
};

const char *
ps_bottleneck_name(enum ps_bottleneck bound)
{
	static const char *const names[PS_BOTTLENECKS] = { "none",    "input", "computing",
		                                           "network", "shard", "straggler" };

	return names[bound];
}

static void set_diagnosis(struct ps_stat_snapshot *s, enum ps_bottleneck bound, const char *format,
                          ...) PS_PRINTF(3);

static void
set_diagnosis(struct ps_stat_snapshot *s, enum ps_bottleneck bound, const char *format, ...)
{
	va_list arguments;

	s->diagnosis.bound = bound;
	va_start(arguments, format);
	vsnprintf(s->diagnosis.text, sizeof s->diagnosis.text, format, arguments);
	va_end(arguments);
}

static bool
diagnose_silence(struct ps_stat_snapshot *s)
{
	const struct ps_cluster_status *status = s->status;

	for (uint32_t id = 0; id < status->shard_count; id++) {
		const struct ps_shard_status *shard = &status->shards[id];

		if (shard->counters || shard->primary_ranges + shard->replica_ranges == 0)
			continue;
		s->diagnosis.shard = id;
		set_diagnosis(s, PS_BOTTLENECK_SHARD,
		              "bound by shard %u, which does not answer; %s", id,
		              status->replicas ? "its replicas are to take over"
		                               : "look at its machine, and try -r 1");
		return true;
	}
	for (const struct ps_stat_lane *l = s->lanes; l < s->lanes + status->lanes; l++) {
		if (l->ended || l->worker >= status->worker_count ||
		    strcmp(status->workers[l->worker].state, "up") == 0)
			continue;
		s->diagnosis.worker = l->worker;
		set_diagnosis(
		    s, PS_BOTTLENECK_STRAGGLER,
		    "bound by a straggler: worker %u does not answer; try starting another",
		    l->worker);
		return true;
	}
	return false;
}

/* Under a bound on staleness all lanes take as many steps, so their shares of time compare. */
static double
cost_of(const struct ps_stat_snapshot *s, const struct ps_stat_lane *lane)
{
	double own = 1 - lane->shares[PS_WAITING];

	if (lane->ended && !s->is_whole_job)
		return NAN;
	if (s->status->view.job.staleness != PS_ASYNCHRONOUS)
		return own;
	return ps_ratio(own * lane->seconds, fmax(lane->steps_per_second * lane->seconds, 1));
}

/* A lane that was over early, such as an empty one, says little about the job. */
static bool
is_significant(const struct ps_stat_snapshot *s, const struct ps_stat_lane *lane)
{
	return !isnan(cost_of(s, lane)) && (lane->seconds >= MOSTLY * s->longest_seconds ||
	                                    lane->steps_per_second * lane->seconds >= MIN_STEPS);
}

static const struct ps_stat_lane *
find_slowest_lane(const struct ps_stat_snapshot *s)
{
	const struct ps_stat_lane *slowest = NULL;

	for (const struct ps_stat_lane *l = s->lanes; l < s->lanes + s->status->lanes; l++)
		if (l->seconds >= MOSTLY * s->longest_seconds && !isnan(cost_of(s, l)) &&
		    (!slowest || cost_of(s, l) > cost_of(s, slowest)))
			slowest = l;
	return slowest;
}

/* How many times the mean cost of other workers' lanes this one's is; NaN if there are none. */
static double
slowness(const struct ps_stat_snapshot *s, const struct ps_stat_lane *slowest)
{
	double sum = 0, count = 0, steps = 0;

	for (const struct ps_stat_lane *l = s->lanes; l < s->lanes + s->status->lanes; l++) {
		if (l->worker == slowest->worker || !is_significant(s, l))
			continue;
		sum += cost_of(s, l);
		steps = fmax(steps, l->steps_per_second * l->seconds);
		count++;
	}
	if (s->status->view.job.staleness == PS_ASYNCHRONOUS && steps < MIN_STEPS)
		return NAN;
	return ps_ratio(cost_of(s, slowest) * count, fmax(sum, count * cost_of(s, slowest) / 1000));
}

static bool
diagnose_straggler(struct ps_stat_snapshot *s, const struct ps_stat_lane *slowest)
{
	double times = slowness(s, slowest);
	bool has_spare_lanes = s->status->lanes > s->workers_up && s->status->job_active;

	if (!(times >= OUTLIER_FACTOR))
		return false;
	s->diagnosis.worker = slowest->worker;
	set_diagnosis(s, PS_BOTTLENECK_STRAGGLER,
	              "bound by a straggler: worker %u is %.*f times slower; try %s",
	              slowest->worker, times < 10, times,
	              has_spare_lanes ? "replacing it" : "more --lanes");
	return true;
}

static double
busy_of(const struct ps_stat_snapshot *s, uint32_t id)
{
	const struct ps_counters *c = s->status->shards[id].counters;

	if (!c || !s->is_whole_job)
		return s->shards[id].busy;
	return ps_ratio((double)c->job.busy_us, (double)c->job.elapsed_us);
}

static double
awaited_of(const struct ps_stat_snapshot *s, uint32_t id)
{
	return s->shards[id].awaited;
}

struct ranking {
	uint32_t first, shards; /* among those that serve a range */
	double most, next;
};

static struct ranking
rank_shards(const struct ps_stat_snapshot *s,
            double (*figure)(const struct ps_stat_snapshot *, uint32_t))
{
	struct ranking r = { .first = PS_NOBODY };

	for (uint32_t id = 0; id < s->status->shard_count; id++) {
		double value = figure(s, id);

		if (s->status->shards[id].primary_ranges == 0 || isnan(value))
			continue;
		r.shards++;
		r.next = fmax(r.next, fmin(r.most, value));
		r.first = value > r.most ? id : r.first;
		r.most = fmax(r.most, value);
	}
	return r;
}

static bool
diagnose_one_shard(struct ps_stat_snapshot *s)
{
	struct ranking r = rank_shards(s, awaited_of);

	if (r.shards < 2 || r.most - r.next < MOSTLY)
		return false;
	s->diagnosis.shard = r.first;
	set_diagnosis(s, PS_BOTTLENECK_SHARD,
	              "bound by shard %u: all wait for it %.0f%% of the time; try %s", r.first,
	              100 * r.most,
	              busy_of(s, r.first) >= MOSTLY ? "more shards (-s)" : "draining it");
	return true;
}

/* To a worker, a shard's own work looks like time on the network. */
static bool
diagnose_busy_shards(struct ps_stat_snapshot *s, double network)
{
	struct ranking r = rank_shards(s, busy_of);

	if (r.most < MOSTLY * network)
		return false;
	if (r.most >= OUTLIER_FACTOR * r.next) {
		s->diagnosis.shard = r.first;
		set_diagnosis(s, PS_BOTTLENECK_SHARD,
		              "bound by shard %u, busy %.0f%% of the time; try more shards (-s)",
		              r.first, 100 * r.most);
	} else {
		set_diagnosis(
		    s, PS_BOTTLENECK_SHARD,
		    "bound by the shards, busy up to %.0f%% of the time; try more shards (-s)",
		    100 * r.most);
	}
	return true;
}

static void
diagnose_input(struct ps_stat_snapshot *s, const struct ps_stat_lane *slowest)
{
	const struct ps_history *h = &s->status->history;
	bool piped = h->point_count > 0 && isnan(h->points[h->point_count - 1].progress);

	s->diagnosis.worker = slowest->worker;
	set_diagnosis(s, PS_BOTTLENECK_INPUT,
	              "bound by input: lane %td lacks rows %.0f%% of the time; try %s",
	              slowest - s->lanes, 100 * slowest->shares[PS_READING],
	              piped ? "a faster pipe" : "ps-partition");
}

static enum ps_activity
main_activity(const struct ps_stat_lane *lane)
{
	enum ps_activity top = PS_COMPUTING;

	for (enum ps_activity a = PS_READING; a < PS_WAITING; a++)
		top = lane->shares[a] > lane->shares[top] ? a : top;
	return top;
}

static void
diagnose_slowest_lane(struct ps_stat_snapshot *s, const struct ps_stat_lane *slowest)
{
	enum ps_activity top = main_activity(slowest);
	double share = slowest->shares[top];

	if (top == PS_READING)
		diagnose_input(s, slowest);
	else if ((top == PS_NETWORK && diagnose_one_shard(s)) || diagnose_straggler(s, slowest))
		return;
	else if (top == PS_COMPUTING)
		set_diagnosis(s, PS_BOTTLENECK_COMPUTING,
		              "bound by computing, %.0f%% of the time; try more workers (-w)",
		              100 * share);
	else if (!diagnose_busy_shards(s, share))
		set_diagnosis(
		    s, PS_BOTTLENECK_NETWORK,
		    "bound by the network, %.0f%% of the time; try a larger --batch, or %s",
		    100 * share, s->status->view.job.staleness ? "--filters" : "--staleness");
}

void
ps_diagnose(struct ps_stat_snapshot *s)
{
	const struct ps_stat_lane *slowest = find_slowest_lane(s);

	s->diagnosis = (struct ps_diagnosis){ .shard = PS_NOBODY, .worker = PS_NOBODY };
	if (s->status->view.job.phase == PS_PHASE_RUNNING && diagnose_silence(s))
		return;
	if (slowest)
		diagnose_slowest_lane(s, slowest);
}
