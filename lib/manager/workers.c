/* The job's workers: what they report, and which of them are alive. */
#include <assert.h>

#include "manager/core.h"

int
ps_worker_reported(struct ps_manager *m, struct ps_query *q, uint64_t serial)
{
	uint32_t index = ps_worker_of(m, q->token);
	struct ps_worker_report report;
	struct ps_worker_record *worker;
	struct ps_step_stats stats;

	ps_worker_report_get(&q->body, &report);
	ps_step_stats_get(&q->body, &stats);
	if (q->body.failed)
		return ps_message_check(&q->body, &q->error);
	if (index == PS_NOBODY || report.job != m->view.job.number ||
	    serial <= m->workers[index].liveness.report_serial)
		return 0;
	worker = &m->workers[index];
	worker->liveness.report_serial = serial;
	worker->may_rebalance = report.may_rebalance;
	memcpy(worker->figures, report.figures, sizeof worker->figures);
	ps_history_on_step_stats(m, index, &stats);
	if (report.written && !worker->written) {
		worker->written = true;
		ps_manager_mark_dirty(m);
	}
	while (!q->body.failed && q->body.at < q->body.size) {
		uint32_t lane = ps_get_u32(&q->body);

		if (!q->body.failed && lane < m->view.job.lane_count && !m->lanes[lane].ended) {
			m->lanes[lane].ended = true;
			ps_manager_mark_dirty(m);
		}
	}
	return ps_message_check(&q->body, &q->error);
}

static void
set_state(struct ps_manager *m, uint32_t index, enum ps_member_state state)
{
	struct ps_worker_record *worker = &m->workers[index];

	if (worker->state == state)
		return;
	assert(!worker->liveness.gone || state >= PS_MEMBER_DEAD);
	if (state != PS_MEMBER_LEFT) /* as every worker does */
		ps_history_log_member(m, "worker", index, worker->state, state);
	worker->state = state;
	m->balance_us = 0;
	ps_manager_mark_dirty(m);
}

static void
declare_dead(struct ps_manager *m, uint32_t index, const char *how)
{
	const struct ps_job_entry *job = &m->view.job;
	struct ps_worker_record *worker = &m->workers[index];

	set_state(m, index, PS_MEMBER_DEAD);
	ps_history_log(m, true, "worker %u is gone: %s", index, how);
	if (job->phase <= PS_PHASE_SETUP)
		ps_job_fail(m, "worker %u (pid %u) is gone before the job has started: %s", index,
		            worker->liveness.pid, how);
	for (uint32_t lane = 0; worker->is_private && lane < job->lane_count; lane++)
		if (m->lanes[lane].inputs == worker->inputs && !m->lanes[lane].ended &&
		    job->phase != PS_PHASE_STOPPING)
			ps_job_fail(
			    m,
			    "lane %u is lost: its input is a pipe or a program's own, which only "
			    "worker %u (pid %u) could read, and that worker %s",
			    lane, index, worker->liveness.pid, how);
	if (index < m->rank_count)
		m->ranks[index].excused = ps_phase_active(job->phase);
}

void
ps_worker_ended(struct ps_manager *m, uint32_t index, const char *how)
{
	struct ps_worker_record *worker = &m->workers[index];

	if (worker->liveness.gone)
		return;
	worker->liveness.gone = true;
	ps_manager_mark_dirty(m);
	if (worker->state == PS_MEMBER_DEAD)
		return;
	if (ps_phase_active(m->view.job.phase))
		declare_dead(m, index, how);
	else
		set_state(m, index, PS_MEMBER_LEFT);
}

static void
check_liveness(struct ps_manager *m, uint32_t index)
{
	struct ps_worker_record *worker = &m->workers[index];
	int64_t silence_us = ps_member_silence_us(m, &worker->liveness);

	if (!worker->token || worker->liveness.gone)
		return;
	if (silence_us <= PS_DEAD_US) {
		set_state(m, index, silence_us > PS_SILENT_US ? PS_MEMBER_SILENT : PS_MEMBER_UP);
		if (index < m->rank_count)
			m->ranks[index].excused = worker->state == PS_MEMBER_SILENT;
	} else if (worker->state != PS_MEMBER_DEAD) {
		declare_dead(m, index, "stopped answering");
	}
}

void
ps_workers_tick(struct ps_manager *m)
{
	memset(m->totals, 0, sizeof m->totals);
	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		struct ps_worker_record *worker = &m->workers[i];

		if (ps_phase_active(m->view.job.phase))
			check_liveness(m, i);
		memcpy(worker->counted, worker->figures, sizeof worker->counted);
		if (worker->state == PS_MEMBER_SILENT || worker->state == PS_MEMBER_DEAD)
			worker->counted[PS_FIGURE_LANES_DONE] = 0; /* its successors count them */
		ps_figures_add(m->totals, worker->counted);
	}
}
