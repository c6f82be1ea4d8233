/* How many lanes a job has, what each reads, and who runs it. */
#include <assert.h>

#include "base/util.h"
#include "manager/core.h"

#define BALANCE_US (500 * PS_MILLISECOND)

/* A lane moves only if its new worker is then this much less busy than its old one was. */
#define WORTH_MOVING 0.85

enum {
	MIN_STEPS_FOR_PACE = 4
};

static int
resize_lanes(struct ps_manager *m, uint32_t count, struct ps_error *err)
{
	struct ps_job_entry *job = &m->view.job;

	if (count > PS_MAX_MEMBERS)
		return ps_fail_usage(err, "a job has at most %d lanes", PS_MAX_MEMBERS);
	if (ps_manager_resize(m, &m->lanes, 0, count, sizeof *m->lanes) < 0 ||
	    ps_manager_resize(m, &job->lanes, 0, count, sizeof *job->lanes) < 0)
		return ps_fail_memory(err);
	job->lane_count = count;
	return 0;
}

/* Lanes with the same inputs lie together; number the parts of each such run. */
static void
number_parts(struct ps_manager *m)
{
	struct ps_job_entry *job = &m->view.job;

	for (uint32_t first = 0, end = 0; first < job->lane_count; first = end) {
		while (end < job->lane_count && m->lanes[end].inputs == m->lanes[first].inputs)
			end++;
		for (uint32_t lane = first; lane < end; lane++)
			job->lanes[lane] =
			    (struct ps_lane_entry){ PS_NOBODY, lane - first, end - first };
	}
}

/* How many workers share the inputs of this one; 0 unless it is the first of them. */
static uint32_t
group_size(const struct ps_manager *m, uint32_t worker)
{
	uint32_t size = 0;

	for (uint32_t i = 0; i < m->rank_count; i++) {
		if (m->workers[i].inputs != m->workers[worker].inputs)
			continue;
		if (i < worker)
			return 0;
		size++;
	}
	return size;
}

int
ps_lanes_plan(struct ps_manager *m, struct ps_error *err)
{
	uint32_t wanted = m->params.lanes, pipes = 0, shared = 0, lane = 0, groups = 0;

	for (uint32_t i = 0; i < m->rank_count; i++) {
		pipes += m->workers[i].is_private;
		shared += !m->workers[i].is_private && group_size(m, i) > 0;
	}
	if (wanted && wanted < pipes + shared)
		return ps_fail_usage(err,
		                     "--lanes %u: the workers have %u different inputs, and each "
		                     "needs a lane",
		                     wanted, pipes + shared);
	if (wanted > pipes && shared == 0)
		return ps_fail_usage(err, "--lanes %u: a pipe is one lane, and the job has %u",
		                     wanted, pipes);
	if (resize_lanes(m, wanted ? wanted : m->rank_count, err) < 0)
		return -1;
	for (uint32_t i = 0; i < m->rank_count; i++) {
		uint32_t count = group_size(m, i);

		if (wanted && m->workers[i].is_private)
			count = 1;
		else if (wanted && shared > 0 && count > 0)
			count = (wanted - pipes) / shared + (groups++ < (wanted - pipes) % shared);
		while (count-- > 0)
			m->lanes[lane++].inputs = m->workers[i].inputs;
	}
	assert(lane == m->view.job.lane_count);
	number_parts(m);
	return 0;
}

static bool
is_read(const struct ps_manager *m, uint64_t inputs)
{
	for (uint32_t i = 0; i < m->rank_count; i++)
		if (m->workers[i].inputs == inputs)
			return true;
	return false;
}

uint32_t
ps_lane_reading(const struct ps_manager *m, uint64_t inputs)
{
	uint32_t lane = 0;

	while (lane < m->view.job.lane_count && m->lanes[lane].inputs != inputs)
		lane++;
	return lane;
}

/* Inputs that no worker has may have been moved.  Their lanes go to the first worker whose inputs
 * have no lane, which then compares them with the inventory. */
static bool
reassign(struct ps_manager *m, uint64_t inputs)
{
	uint32_t worker = 0;

	while (worker < m->rank_count &&
	       (m->workers[worker].is_private ||
	        ps_lane_reading(m, m->workers[worker].inputs) < m->view.job.lane_count))
		worker++;
	for (uint32_t lane = 0; worker < m->rank_count && lane < m->view.job.lane_count; lane++)
		if (m->lanes[lane].inputs == inputs)
			m->lanes[lane].inputs = m->workers[worker].inputs;
	return worker < m->rank_count;
}

int
ps_lanes_restore(struct ps_manager *m, const struct ps_manifest *manifest, struct ps_error *err)
{
	uint32_t count = manifest->lane_count;

	if (m->params.lanes && m->params.lanes != count)
		return ps_fail(err, "--lanes %u against %u", m->params.lanes, count);
	if (resize_lanes(m, count, err) < 0)
		return -1;
	for (uint32_t lane = 0; lane < count; lane++)
		m->lanes[lane].inputs = manifest->lane_inputs[lane];
	number_parts(m);
	for (uint32_t lane = 0; lane < count; lane++)
		if (!is_read(m, m->lanes[lane].inputs) &&
		    !(manifest->inventory.size && reassign(m, m->lanes[lane].inputs)))
			return ps_fail(err, "no worker has the inputs that lane %u read", lane);
	for (uint32_t i = 0; i < m->rank_count; i++)
		if (ps_lane_reading(m, m->workers[i].inputs) == count)
			return ps_fail(err, "worker %u has inputs that no lane read", i);
	return 0;
}

/* Seconds for each step, not counting the time that it waited for other lanes. */
static void
measure_pace(struct ps_worker_record *worker)
{
	double seconds =
	    worker->figures[PS_FIGURE_SECONDS] - worker->figures[PS_FIGURE_WAIT_SECONDS];
	double steps = worker->figures[PS_FIGURE_STEPS] - worker->marked_steps;
	double latest;

	if (steps < MIN_STEPS_FOR_PACE || !(seconds > worker->marked_seconds))
		return;
	latest = (seconds - worker->marked_seconds) / steps;
	worker->step_seconds =
	    worker->step_seconds > 0 ? (worker->step_seconds + latest) / 2 : latest;
	worker->marked_seconds = seconds;
	worker->marked_steps += steps;
}

/* How long a round of a worker's lanes takes.  An unknown pace counts as the given one. */
static double
round_time(const struct ps_worker_record *worker, uint32_t lanes, double mean_pace)
{
	return lanes * (worker->step_seconds > 0 ? worker->step_seconds : mean_pace);
}

static uint32_t
least_busy(const struct ps_manager *m, uint64_t inputs, double mean_pace)
{
	uint32_t best = PS_NOBODY;
	double least = 0;

	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		const struct ps_worker_record *worker = &m->workers[i];
		double time = worker->lanes ? round_time(worker, worker->lanes + 1, mean_pace) : 0;

		if (worker->state == PS_MEMBER_UP && worker->inputs == inputs &&
		    (best == PS_NOBODY || time < least)) {
			best = i;
			least = time;
		}
	}
	return best;
}

static void
assign_lane(struct ps_manager *m, uint32_t lane, uint32_t worker)
{
	struct ps_lane_entry *entry = &m->view.job.lanes[lane];

	assert(!m->lanes[lane].ended && m->workers[worker].state == PS_MEMBER_UP);
	if (entry->worker != PS_NOBODY) {
		assert(m->workers[entry->worker].lanes > 0);
		m->workers[entry->worker].lanes--;
		ps_history_log(m, false, "lane %u moved from worker %u to %u", lane, entry->worker,
		               worker);
	}
	entry->worker = worker;
	m->workers[worker].lanes++;
	ps_manager_view_changed(m);
}

static void
rebalance_lane(struct ps_manager *m, uint32_t lane, double mean_pace)
{
	const struct ps_worker_record *from = &m->workers[m->view.job.lanes[lane].worker], *to;
	bool may_move = from->may_rebalance && from->lanes > 1;
	uint32_t successor = may_move ? least_busy(m, m->lanes[lane].inputs, mean_pace) : PS_NOBODY;

	if (successor == PS_NOBODY)
		return;
	to = &m->workers[successor];
	if (to->lanes == 0 || round_time(to, to->lanes + 1, mean_pace) <
	                          WORTH_MOVING * round_time(from, from->lanes, mean_pace))
		assign_lane(m, lane, successor);
}

/* Count each worker's lanes, and return the mean pace. */
static double
count_lanes(struct ps_manager *m, bool measuring)
{
	const struct ps_job_entry *job = &m->view.job;
	double sum = 0, known = 0;

	for (struct ps_worker_record *w = m->workers; w < m->workers + job->worker_count; w++) {
		if (measuring)
			measure_pace(w);
		w->lanes = 0;
		if (w->state == PS_MEMBER_UP && w->step_seconds > 0) {
			sum += w->step_seconds;
			known++;
		}
	}
	for (uint32_t lane = 0; lane < job->lane_count; lane++)
		if (!m->lanes[lane].ended && job->lanes[lane].worker != PS_NOBODY)
			m->workers[job->lanes[lane].worker].lanes++;
	return known > 0 ? sum / known : 1;
}

/* Workers that fall silent by turns would pass a lane to and fro, and never run it. */
static bool
may_take_over(const struct ps_manager *m, uint32_t successor, uint32_t owner)
{
	return owner == PS_NOBODY || m->workers[owner].state != PS_MEMBER_SILENT ||
	       ps_member_is_stable(m, &m->workers[successor].liveness);
}

uint32_t
ps_lanes_assign(struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;
	bool balancing = m->net->now_us >= m->balance_us;
	double mean_pace = count_lanes(m, balancing);
	uint32_t orphan = PS_NOBODY;

	if (balancing)
		m->balance_us = m->net->now_us + BALANCE_US;
	for (uint32_t lane = 0; lane < job->lane_count; lane++) {
		uint32_t owner = job->lanes[lane].worker, successor;

		if (m->lanes[lane].ended ||
		    (owner != PS_NOBODY && m->workers[owner].state == PS_MEMBER_UP))
			continue;
		successor = least_busy(m, m->lanes[lane].inputs, mean_pace);
		if (successor == PS_NOBODY)
			orphan = lane;
		else if (may_take_over(m, successor, owner))
			assign_lane(m, lane, successor);
	}
	/* The new worker must read up to the lane's row, so nothing moves near the job's end. */
	for (uint32_t lane = 0; lane < job->lane_count; lane++)
		balancing &= job->staleness > 0 || !m->lanes[lane].ended;
	for (uint32_t lane = 0; balancing && lane < job->lane_count; lane++)
		if (!m->lanes[lane].ended && job->lanes[lane].worker != PS_NOBODY)
			rebalance_lane(m, lane, mean_pace);
	return orphan;
}
