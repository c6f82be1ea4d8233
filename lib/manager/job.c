/* A job's state machine. */
#include <assert.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"
#include "manager/core.h"

/* How long work that no worker can do waits for a new worker. */
#define REPLACEMENT_WAIT_US (8 * PS_SECOND)

static void
enter_phase(struct ps_manager *m, enum ps_phase phase)
{
	assert(phase > m->view.job.phase);
	ps_history_on_phase(m, phase);
	m->view.job.phase = phase;
	m->view.job.final_checkpoint = m->view.job.checkpoint_steps &&
	                               (phase == PS_PHASE_WRITING || phase == PS_PHASE_STOPPING);
	ps_manager_view_changed(m);
}

void
ps_job_end(struct ps_manager *m, enum ps_phase phase, const struct ps_error *why)
{
	struct ps_job_entry *job = &m->view.job;

	assert(phase == PS_PHASE_DONE ? !why : phase > PS_PHASE_DONE && why->kind);
	if (!ps_phase_active(job->phase))
		return;
	if (phase == PS_PHASE_DONE)
		ps_checkpoints_mark_finished(m);
	if (why && m->checkpoint_serial && job->phase != PS_PHASE_LOADING &&
	    !strstr(why->text, PS_RESUME_REFUSED ": "))
		ps_error_set(&job->failure, why->kind, 0,
		             "%.800s; to go on from the checkpoint at step %" PRIu64
		             ", run the same command with --resume",
		             why->text, m->checkpoint_clock);
	else if (why)
		job->failure = *why;
	if (!m->first_failure.kind)
		m->first_failure = job->failure;
	enter_phase(m, phase);
}

void
ps_job_fail(struct ps_manager *m, const char *format, ...)
{
	struct ps_error why = { .kind = PS_ERROR_FAILURE };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(why.text, sizeof why.text, format, arguments);
	va_end(arguments);
	ps_job_end(m, PS_PHASE_FAILED, &why);
}

void
ps_job_on_cluster_fault(struct ps_manager *m, const char *why)
{
	struct ps_job_entry *job = &m->view.job;

	if (job->phase != PS_PHASE_WRITING || !job->writes_model) {
		ps_job_fail(m, "%s", why);
	} else if (job->final_checkpoint) {
		ps_history_log(m, true, "no last checkpoint: %s", why);
		PS_SET_TEXT(job->checkpoint_failure, why);
		job->final_checkpoint = false;
		ps_manager_view_changed(m);
	}
}

static void
append_number(char *list, size_t room, uint32_t number)
{
	size_t used = strlen(list);

	if (used + 16 < room)
		snprintf(list + used, room - used, "%s%u", used ? ", " : "", number);
}

/* Whether each range that is lost still has a copy on a silent shard. */
static bool
may_return(const struct ps_view *view)
{
	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		if (view->ranges[i].count == 0)
			return false;
	return true;
}

/* Return whether every worker and shard is there; fail the job if one never will be. */
static bool
all_joined(struct ps_manager *m)
{
	char workers[200] = "", shards[200] = "";

	for (uint32_t rank = 0; rank < m->rank_count; rank++) {
		if (m->workers[rank].token)
			continue;
		if (m->ranks[rank].exit_reason[0])
			ps_job_fail(m, "worker %u %s without joining job %s", rank,
			            m->ranks[rank].exit_reason, m->view.job.name);
		append_number(workers, sizeof workers, rank);
	}
	for (uint32_t id = 0; !m->view.assigned && id < m->awaited_shards; id++)
		if (id >= m->view.shard_count || m->view.shards[id].state != PS_MEMBER_UP)
			append_number(shards, sizeof shards, id);
	if (m->view.loss[0] && !m->view.assigned)
		ps_job_fail(m, "%s", m->view.loss);
	else if (m->view.loss[0] && (m->net->now_us >= m->gather_until_us || !may_return(&m->view)))
		ps_job_fail(m,
		            "%s; a new job would drop every table, so first remove yours with "
		            "\"ps-kv drop\"",
		            m->view.loss);
	if (m->net->now_us >= m->gather_until_us && shards[0])
		ps_job_fail(m, "job %s: shard %s of %u never came", m->view.job.name, shards,
		            m->awaited_shards);
	if (m->net->now_us >= m->gather_until_us && workers[0])
		ps_job_fail(m, "job %s: worker %s of %u never came", m->view.job.name, workers,
		            m->rank_count);
	return !workers[0] && m->view.assigned && !m->view.loss[0] &&
	       m->view.job.phase == PS_PHASE_GATHERING;
}

static int
by_inputs(const void *a, const void *b)
{
	const struct ps_worker_record *x = a, *y = b;

	return (x->inputs > y->inputs) - (x->inputs < y->inputs);
}

/* Without ranks, the order of arrival must not decide the order of the lanes. */
static void
order_unranked(struct ps_manager *m)
{
	for (uint32_t i = 0; i < m->rank_count; i++)
		if (m->workers[i].ranked || m->workers[i].is_private)
			return;
	qsort(m->workers, m->rank_count, sizeof *m->workers, by_inputs);
}

static void
begin_job(struct ps_manager *m)
{
	struct ps_error error;
	int resumed;

	order_unranked(m);
	resumed = ps_checkpoints_resume(m, &error);
	if (resumed < 0 || (!resumed && ps_lanes_plan(m, &error) < 0))
		ps_job_end(m, PS_PHASE_FAILED, &error);
	else
		enter_phase(m, resumed ? PS_PHASE_LOADING : PS_PHASE_SETUP);
}

static void
resume(struct ps_manager *m)
{
	struct ps_error error;

	if (ps_checkpoints_publish(m, &error) < 0)
		ps_job_end(m, PS_PHASE_FAILED, &error);
	else
		enter_phase(m, PS_PHASE_RUNNING);
}

/* Return whether work has been without a worker for too long. */
static bool
is_abandoned(struct ps_manager *m, bool unassigned)
{
	for (uint32_t i = 0; i < m->view.job.worker_count; i++)
		unassigned &= m->workers[i].state != PS_MEMBER_SILENT;
	m->unassigned_since_us =
	    unassigned ? PS_MIN(m->unassigned_since_us, m->net->now_us) : PS_NEVER;
	return unassigned && m->net->now_us - m->unassigned_since_us > REPLACEMENT_WAIT_US;
}

static void
choose_leader(struct ps_manager *m)
{
	struct ps_job_entry *job = &m->view.job;

	for (uint32_t i = 0; m->workers[job->leader].state != PS_MEMBER_UP && i < job->worker_count;
	     i++) {
		if (m->workers[i].state == PS_MEMBER_UP) {
			job->leader = i;
			ps_manager_view_changed(m);
		}
	}
}

static void
run(struct ps_manager *m)
{
	uint32_t orphan = ps_lanes_assign(m), ended = 0;
	const struct ps_job_entry *job = &m->view.job;
	struct ps_error error;

	choose_leader(m);
	while (ended < job->lane_count && m->lanes[ended].ended)
		ended++;
	if (ps_checkpoints_commit(m, false, &error) < 0)
		ps_job_end(m, PS_PHASE_FAILED, &error);
	else if (is_abandoned(m, orphan != PS_NOBODY))
		ps_job_fail(m, "worker %u is gone, and no other came to take over lane %u",
		            job->lanes[orphan].worker, orphan);
	else if (ended == job->lane_count)
		enter_phase(m, PS_PHASE_WRITING);
}

enum writing {
	WRITTEN,
	BEING_WRITTEN,
	NO_WRITER
};

/* See that the files which `first` was told to write get written, by any worker told the same. */
static enum writing
choose_writer(struct ps_manager *m, uint32_t first)
{
	struct ps_job_entry *job = &m->view.job;
	uint32_t chosen = PS_NOBODY;

	for (uint32_t i = first; i < job->worker_count; i++) {
		const struct ps_worker_record *worker = &m->workers[i];

		if (worker->outputs != m->workers[first].outputs)
			continue;
		if (worker->written)
			return WRITTEN;
		/* Prefer the leader: a periodic save of its own must not land after the final. */
		if (worker->state == PS_MEMBER_UP && (chosen == PS_NOBODY || job->writers[i] ||
		                                      (i == job->leader && !job->writers[chosen])))
			chosen = i;
	}
	if (chosen == PS_NOBODY)
		return m->workers[first].outputs ? NO_WRITER : WRITTEN;
	if (!job->writers[chosen]) {
		job->writers[chosen] = true;
		ps_manager_view_changed(m);
	}
	return BEING_WRITTEN;
}

/* Return whether the job's last checkpoint, if it takes any, is in place. */
static bool
final_checkpoint_done(struct ps_manager *m)
{
	struct ps_error error;

	if (m->view.job.final_checkpoint && ps_checkpoints_commit(m, true, &error) < 0)
		ps_job_on_cluster_fault(m, error.text);
	return !m->view.job.final_checkpoint || m->checkpoint_serial == PS_FINAL_CHECKPOINT;
}

/* Return whether a job that is stopping has saved its model once more, if anyone is left to. */
static bool
final_model_saved(struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;

	choose_leader(m);
	return !job->saves_model || m->workers[job->leader].written ||
	       m->workers[job->leader].state >= PS_MEMBER_DEAD;
}

static void
write_results(struct ps_manager *m)
{
	enum writing worst = WRITTEN;

	choose_leader(m);
	for (uint32_t i = 0; i < m->view.job.worker_count; i++) {
		enum writing state = WRITTEN;
		uint32_t first = 0;

		while (m->workers[first].outputs != m->workers[i].outputs)
			first++;
		if (first == i)
			state = choose_writer(m, first);
		worst = PS_MAX(worst, state);
	}
	if (is_abandoned(m, worst == NO_WRITER))
		ps_job_fail(
		    m, "every worker that was to write the model is gone, and no other has the "
		       "same -o and --report; the file is the old one, or else whole");
	else if (worst == WRITTEN && final_checkpoint_done(m))
		ps_job_end(m, PS_PHASE_DONE, NULL);
}

static void
stop(struct ps_manager *m)
{
	struct ps_error why;

	(void)ps_fail(&why, "job %s was stopped", m->view.job.name);
	ps_job_end(m, PS_PHASE_STOPPED, &why);
}

void
ps_job_tick(struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;

	if (job->phase == PS_PHASE_GATHERING && all_joined(m))
		begin_job(m);
	if (job->phase == PS_PHASE_LOADING && ps_ranges_are_loaded(m))
		resume(m);
	if (job->phase == PS_PHASE_RUNNING)
		run(m);
	if (job->phase == PS_PHASE_WRITING)
		write_results(m);
	if (job->phase == PS_PHASE_STOPPING && final_checkpoint_done(m) && final_model_saved(m))
		stop(m);
}

int
ps_handle_stop(struct ps_manager *m, struct ps_query *q)
{
	(void)q;
	if (m->view.job.phase == PS_PHASE_RUNNING)
		enter_phase(m, PS_PHASE_STOPPING);
	else if (m->view.job.phase < PS_PHASE_RUNNING)
		stop(m);
	return 1;
}

static int
find_worker(const struct ps_manager *m, struct ps_query *q, uint32_t *index)
{
	*index = ps_worker_of(m, q->token);
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	q->error = *index == PS_NOBODY ? m->view.previous_failure : m->view.job.failure;
	if (*index == PS_NOBODY && !q->error.kind)
		return ps_fail(&q->error, "the job has gone on without this worker");
	return q->error.kind ? -1 : 0;
}

int
ps_handle_gather(struct ps_manager *m, struct ps_query *q)
{
	uint32_t round = ps_get_u32(&q->body), index;
	struct ps_bytes contribution = ps_get_blob(&q->body);

	if (find_worker(m, q, &index) < 0)
		return -1;
	if (round == m->workers[index].round + 1) {
		ps_buffer_set(&m->workers[index].contributions[round % 2], contribution.data,
		              contribution.size);
		m->workers[index].round = round;
		ps_manager_mark_dirty(m);
	}
	for (uint32_t i = 0; i < m->rank_count; i++)
		if (m->workers[i].round < round)
			return 0;
	for (uint32_t i = 0; i < m->rank_count; i++) {
		const struct ps_buffer *given = &m->workers[i].contributions[round % 2];

		ps_put_blob(&q->answer, given->data, given->size);
	}
	return 1;
}

int
ps_handle_start(struct ps_manager *m, struct ps_query *q)
{
	struct ps_bytes model_config = ps_get_blob(&q->body);
	struct ps_bytes inventory = ps_get_blob(&q->body);
	uint32_t index;

	if (find_worker(m, q, &index) < 0)
		return -1;
	if (m->view.job.phase == PS_PHASE_SETUP && index == m->view.job.leader) {
		if (ps_tables_publish(m, m->view.job.run, model_config, &q->error) < 0)
			return -1;
		ps_buffer_set(&m->inventory, inventory.data, inventory.size);
		enter_phase(m, PS_PHASE_RUNNING);
	}
	if (m->view.job.phase <= PS_PHASE_SETUP)
		return 0;
	ps_put_blob(&q->answer, m->model_config.data, m->model_config.size);
	ps_put_blob(&q->answer, m->inventory.data, m->inventory.size);
	return 1;
}
