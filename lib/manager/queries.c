/* The queries that concern the cluster as a whole. */
#include "base/util.h"
#include "manager/core.h"

#define WATCHER_GRACE_US (300 * PS_MILLISECOND)

static void
on_heartbeat(struct ps_manager *m, uint64_t token)
{
	uint32_t shard = ps_shard_of(m, token);
	uint32_t worker = shard == PS_NOBODY ? ps_worker_of(m, token) : PS_NOBODY;

	if (shard != PS_NOBODY)
		ps_member_heard(&m->shards[shard].liveness, m->net->now_us);
	if (worker != PS_NOBODY)
		ps_member_heard(&m->workers[worker].liveness, m->net->now_us);
	ps_tables_on_heartbeat(m, token);
}

int
ps_handle_ping(struct ps_manager *m, struct ps_query *q)
{
	if (!q->tried)
		on_heartbeat(m, q->token);
	ps_put_u32(&q->answer, (uint32_t)ps_heartbeat_interval_us(m, q->token));
	return !ps_view_is_large(&m->view);
}

/* Every reply brings the view. */
int
ps_handle_view(struct ps_manager *m, struct ps_query *q)
{
	(void)m;
	return ps_message_check(&q->body, &q->error) < 0 ? -1 : 1;
}

void
ps_put_others_figures(const struct ps_manager *m, struct ps_query *q)
{
	uint32_t worker = ps_worker_of(m, q->token);
	double others[PS_FIGURES];

	if (worker == PS_NOBODY)
		return;
	for (int i = 0; i < PS_FIGURES; i++) {
		bool own = i != PS_FIGURE_MAX_STALENESS;

		others[i] = m->totals[i] - (own ? m->workers[worker].counted[i] : 0);
	}
	ps_put_u32(&q->answer, m->view.job.number);
	ps_figures_put(&q->answer, others);
	ps_put_u64(&q->answer, ps_history_intervals_received(m, worker));
}

int
ps_handle_sync(struct ps_manager *m, struct ps_query *q)
{
	uint64_t serial = ps_get_u64(&q->body);
	bool may_park = ps_get_u8(&q->body);
	uint8_t role = ps_get_u8(&q->body);

	if (!q->tried) {
		if ((role == PS_ROLE_SHARD && ps_shard_reported(m, q, serial) < 0) ||
		    (role == PS_ROLE_WORKER && ps_worker_reported(m, q, serial) < 0))
			return -1;
		on_heartbeat(m, q->token);
		if (role == PS_ROLE_WATCHER && !m->view.closing)
			m->history.watched_until_us =
			    m->net->now_us + ps_manager_park_us(m) + WATCHER_GRACE_US;
	}
	if (may_park && !m->view_changed && q->header.version == m->view.version &&
	    m->net->now_us - q->arrived_us < ps_manager_park_us(m))
		return 0;
	return 1;
}

/* Whether the process was itself a worker of a job that is done, and has written its model. */
static bool
had_finished(const struct ps_manager *m, uint32_t rank, uint32_t pid)
{
	return m->view.job.phase == PS_PHASE_DONE && m->view.job.writes_model &&
	       m->workers[rank].liveness.pid == pid;
}

static bool
rank_exited(struct ps_manager *m, uint32_t rank, const char *how, uint32_t killed_pid)
{
	struct ps_rank_record *record = &m->ranks[rank];

	if (!record->exit_reason[0]) {
		PS_SET_TEXT(record->exit_reason, how[0] ? how : "exited");
		if (rank < m->view.job.worker_count && m->workers[rank].token)
			ps_worker_ended(m, rank, record->exit_reason);
		record->excused |= killed_pid && had_finished(m, rank, killed_pid);
		ps_manager_mark_dirty(m);
	}
	return record->excused;
}

/* A shard that was started by hand may have taken the id that this one asked for. */
static void
shard_exited(struct ps_manager *m, uint32_t id, const char *how, uint32_t pid)
{
	bool is_taken = id < m->view.shard_count && m->view.shards[id].token;

	if (!is_taken || m->shards[id].liveness.pid == pid) {
		ps_shard_ended(m, id, how);
		return;
	}
	for (id = 0; id < m->view.shard_count; id++)
		if (m->view.shards[id].token && m->shards[id].liveness.pid == pid)
			ps_shard_ended(m, id, how);
}

int
ps_handle_exited(struct ps_manager *m, struct ps_query *q)
{
	uint8_t role = ps_get_u8(&q->body);
	uint32_t number = ps_get_u32(&q->body), pid;
	char how[PS_EXIT_REASON_SIZE];

	ps_get_text(&q->body, how, sizeof how);
	pid = ps_get_u32(&q->body);
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	if (role == PS_ROLE_SHARD)
		shard_exited(m, number, how, pid);
	ps_put_u8(&q->answer, role == PS_ROLE_WORKER && number < m->rank_count &&
	                          rank_exited(m, number, how, pid));
	return 1;
}

int
ps_handle_status(struct ps_manager *m, struct ps_query *q)
{
	return q->tried || !m->needs_tick; /* let the next tick decide first */
}

void
ps_put_status(const struct ps_manager *m, struct ps_buffer *out)
{
	uint64_t steps = UINT64_MAX;

	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++)
		steps = PS_MIN(steps, m->ranges[i].steps);
	ps_failure_put(out, &m->first_failure);
	ps_put_u64(out, steps);
	ps_put_u64(out, m->checkpoint_clock);
	ps_put_u32(out, ps_ranges_moving(m));
	ps_figures_put(out, m->totals);
	ps_put_u32(out, m->view.shard_count);
	for (uint32_t id = 0; id < m->view.shard_count; id++)
		ps_put_u32(out, m->shards[id].liveness.pid);
	ps_put_u32(out, m->view.job.worker_count);
	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		ps_put_u8(out, m->workers[i].state);
		ps_put_u32(out, m->workers[i].liveness.pid);
		ps_put_u32(out, m->workers[i].lanes);
		ps_figures_put(out, m->workers[i].figures);
	}
}

int
ps_handle_close(struct ps_manager *m, struct ps_query *q)
{
	(void)q;
	if (!m->view.closing) {
		ps_job_fail(m, "the cluster was closed");
		m->view.closing = true;
		m->closing_us = m->net->now_us;
		ps_manager_view_changed(m);
	}
	return 1;
}
