/* Which job a worker joins, and in which place. */
#include <stdio.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "manager/core.h"

static size_t
line_length(struct ps_bytes text, size_t at)
{
	const unsigned char *end = memchr(text.data + at, '\n', text.size - at);

	return end ? (size_t)(end - text.data) - at : text.size - at;
}

/* The line that starts with the option, of a length that includes its space; or an empty one. */
static struct ps_bytes
line_of(struct ps_bytes text, const unsigned char *option, size_t length)
{
	for (size_t at = 0; at < text.size; at += line_length(text, at) + 1)
		if (line_length(text, at) >= length && memcmp(text.data + at, option, length) == 0)
			return (struct ps_bytes){ .data = text.data + at,
				                  .size = line_length(text, at) };
	return (struct ps_bytes){ .data = option };
}

static bool
has_line(struct ps_bytes text, const unsigned char *line, size_t length)
{
	for (size_t at = 0; at < text.size; at += line_length(text, at) + 1)
		if (line_length(text, at) == length && memcmp(text.data + at, line, length) == 0)
			return true;
	return false;
}

/* Fail at the first line of `one` that `other` does not have, wherever it stands. */
static int
find_difference(struct ps_bytes one, struct ps_bytes other, struct ps_error *err)
{
	for (size_t at = 0; at < one.size; at += line_length(one, at) + 1) {
		const unsigned char *line = one.data + at;
		size_t length = line_length(one, at);
		const unsigned char *space = memchr(line, ' ', length);
		struct ps_bytes rival;

		if (has_line(other, line, length))
			continue;
		rival = line_of(other, line, space ? (size_t)(space - line) + 1 : length);
		if (rival.size == 0)
			return ps_fail(err, "\"%.*s\" against its default", (int)length, line);
		return ps_fail(err, "\"%.*s\" against \"%.*s\"", (int)length, line, (int)rival.size,
		               rival.data);
	}
	return 0;
}

int
ps_terms_compare(const struct ps_job_params *ours, const struct ps_job_params *theirs,
                 struct ps_error *err)
{
	if (find_difference(theirs->settings, ours->settings, err) < 0 ||
	    find_difference(ours->settings, theirs->settings, err) < 0)
		return -1;
	if (ours->staleness != theirs->staleness)
		return ps_fail(err, "another --staleness");
	return 0;
}

static int
compare_with_job(const struct ps_manager *m, const struct ps_job_params *theirs, bool late,
                 struct ps_error *err)
{
	const struct ps_job_params *ours = &m->terms;

	if (ps_terms_compare(ours, theirs, err) < 0)
		return -1;
	if (ours->passes != theirs->passes)
		return ps_fail(err, "--passes %u against %u", theirs->passes, ours->passes);
	if (theirs->lanes != (late ? m->view.job.lane_count : ours->lanes) &&
	    (!late || theirs->lanes))
		return ps_fail(err, "another --lanes");
	if (!late &&
	    (ours->checkpoint_steps != theirs->checkpoint_steps || ours->resume != theirs->resume))
		return ps_fail(err, "another --checkpoint or --resume");
	return 0;
}

static int
resize_roster(struct ps_manager *m, uint32_t count)
{
	struct ps_job_entry *job = &m->view.job;

	if (ps_manager_resize(m, &m->workers, job->worker_count, count, sizeof *m->workers) < 0 ||
	    ps_manager_resize(m, &job->writers, job->worker_count, count, 1) < 0)
		return -1;
	job->worker_count = count;
	ps_manager_view_changed(m);
	return 0;
}

static int
open_job(struct ps_manager *m, const struct ps_join_request *first)
{
	struct ps_job_entry *job = &m->view.job;
	uint32_t number = job->number + 1;

	m->view.previous_failure = job->failure;
	ps_workers_free(m);
	free(job->lanes);
	free(job->writers);
	*job = (struct ps_job_entry){ .number = number,
		                      .phase = PS_PHASE_GATHERING,
		                      .run = ps_position(m->view.cluster + number),
		                      .staleness = first->terms.staleness,
		                      .checkpoint_steps = first->terms.checkpoint_steps };
	snprintf(job->name, sizeof job->name, "%u", number);
	if (first->name[0])
		PS_SET_TEXT(job->name, first->name);
	ps_buffer_set(&m->settings, first->terms.settings.data, first->terms.settings.size);
	m->terms = first->terms;
	m->terms.settings = ps_buffer_bytes(&m->settings);
	m->gather_until_us = m->net->now_us + first->patience_us;
	m->unmanned_us = PS_NEVER;
	m->cut_serial = m->cut_steps = 0;
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++) {
		m->ranges[i].steps = 0;
		memset(m->ranges[i].pieces, 0, sizeof m->ranges[i].pieces);
	}
	if (ps_ranges_recover(m) < 0)
		return -1;
	return resize_roster(m, m->rank_count);
}

static void
seat(struct ps_manager *m, uint32_t place, uint64_t token, const struct ps_join_request *a)
{
	ps_buffer_free(&m->workers[place].gifts[0]);
	ps_buffer_free(&m->workers[place].gifts[1]);
	m->workers[place] = (struct ps_worker_record){
		.member = { .pid = a->pid, .heard_us = m->net->now_us },
		.token = token,
		.state = PS_MEMBER_UP,
		.ranked = a->rank == place,
		.is_private = a->is_private,
		.inputs = a->is_private ? ps_position(place + 1) : a->inputs,
		.outputs = a->outputs,
	};
	if (place < m->rank_count)
		m->ranks[place].job = m->view.job.number;
	m->view.job.has_outputs |= a->writes_model;
	m->view.job.saves_model |= a->saves_model;
	m->balance_us = 0;
	ps_manager_mark_dirty(m);
}

static int
wait_for_next_job(const struct ps_manager *m, const struct ps_join_request *a, struct ps_error *err)
{
	/* A rank's next job follows this one; nothing says that a stranger's does. */
	if (a->rank < m->rank_count)
		return 0;
	return ps_fail(err, "job %s is running, and a cluster runs one job at a time",
	               m->view.job.name);
}

static int
seat_founder(struct ps_manager *m, uint64_t token, const struct ps_join_request *a)
{
	uint32_t place = a->rank;
	struct ps_error difference;

	if (place >= m->rank_count)
		for (place = 0; place < m->rank_count && m->workers[place].token;)
			place++;
	if (place == m->rank_count || m->workers[place].token)
		return 0;
	seat(m, place, token, a);
	if (a->name[0] && strcmp(a->name, m->view.job.name) != 0)
		ps_job_fail(m, "worker %u asks for job %s, the others for job %s", place, a->name,
		            m->view.job.name);
	else if (compare_with_job(m, &a->terms, false, &difference) < 0)
		ps_job_fail(m, "the options of worker %u differ from the others': %s", place,
		            difference.text);
	return 1;
}

static int
seat_newcomer(struct ps_manager *m, uint64_t token, const struct ps_join_request *a,
              struct ps_error *err)
{
	const struct ps_job_entry *job = &m->view.job;
	uint32_t lane = 0, place = job->worker_count;

	if (compare_with_job(m, &a->terms, true, err) < 0)
		return ps_fail_at(err, "job %s is running with other options", job->name);
	while (lane < job->lane_count && m->lanes[lane].inputs != a->inputs)
		lane++;
	if (a->is_private || lane == job->lane_count)
		return ps_fail(err, "job %s is running, and none of its lanes reads these inputs",
		               job->name);
	if (place == PS_MAX_MEMBERS || resize_roster(m, place + 1) < 0)
		return ps_fail(err, "job %s has no room for another worker", job->name);
	seat(m, place, token, a);
	ps_history_log_member(m, PS_ROLE_WORKER, place, PS_MEMBER_ABSENT, PS_MEMBER_UP);
	return 1;
}

/* Return 1 if the applicant has a place now, 0 if it must wait for one. */
static int
admit(struct ps_manager *m, uint64_t token, const struct ps_join_request *a, struct ps_error *err)
{
	const struct ps_job_entry *job = &m->view.job;
	struct ps_rank_record *rank = a->rank < m->rank_count ? &m->ranks[a->rank] : NULL;
	bool active = ps_phase_active(job->phase);
	bool named = a->name[0] && strcmp(a->name, job->name) == 0;

	if (rank && (rank->missed == token || rank->job + active < job->number)) {
		rank->job += rank->missed != token;
		rank->missed = token;
		ps_manager_mark_dirty(m);
		return ps_fail(
		    err, "job %u ended before this worker came: %s", rank->job,
		    (rank->job == job->number ? job->failure : m->view.previous_failure).text);
	}
	if (m->view.closing)
		return ps_fail(err, "the cluster is closing");
	if (!active && open_job(m, a) < 0)
		return ps_fail_memory(err);
	if (job->phase == PS_PHASE_GATHERING)
		return seat_founder(m, token, a);
	if (!named && (rank || a->name[0]))
		return wait_for_next_job(m, a, err);
	return job->phase == PS_PHASE_SETUP ? 0 : seat_newcomer(m, token, a, err);
}

static void
put_place(const struct ps_manager *m, uint32_t place, struct ps_buffer *out)
{
	uint32_t part = 0, parts = 0, lane = 0;

	while (lane < m->view.job.lane_count && m->lanes[lane].inputs != m->workers[place].inputs)
		lane++;
	for (uint32_t i = 0; i < m->rank_count; i++) {
		parts += m->workers[i].inputs == m->workers[place].inputs;
		part += i < place && m->workers[i].inputs == m->workers[place].inputs;
	}
	ps_put_u32(out, m->view.job.number);
	ps_put_u32(out, place);
	ps_put_u32(out, part);
	ps_put_u32(out, parts);
	ps_put_u32(out, lane);
	ps_put_u8(out, m->view.job.phase != PS_PHASE_SETUP);
}

int
ps_handle_join(struct ps_manager *m, struct ps_query *q)
{
	const struct ps_job_entry *job = &m->view.job;
	struct ps_join_request a;
	uint32_t place = ps_worker_of(m, q->token);
	int admitted;

	ps_join_request_get(&q->body, &a);
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	if (place == PS_NOBODY && (admitted = admit(m, q->token, &a, &q->error)) <= 0)
		return admitted;
	if (job->failure.kind) {
		q->error = job->failure;
		return -1;
	}
	if (job->phase == PS_PHASE_GATHERING || job->phase == PS_PHASE_LOADING)
		return 0;
	put_place(m, ps_worker_of(m, q->token), &q->answer);
	return 1;
}

/* A worker that fails before it has joined must not keep the others waiting. */
static void
fail_unjoined(struct ps_manager *m, uint64_t token, uint32_t rank, const struct ps_error *failure)
{
	struct ps_join_request a = { .rank = rank };
	const struct ps_job_entry *job = &m->view.job;

	if (rank >= m->rank_count || m->ranks[rank].missed == token)
		return;
	if (!ps_phase_active(job->phase) && m->ranks[rank].job == job->number &&
	    open_job(m, &a) < 0)
		return;
	if (job->phase == PS_PHASE_GATHERING && !m->workers[rank].token) {
		seat(m, rank, token, &a);
		ps_job_end(m, PS_PHASE_FAILED, failure);
	} else if (!ps_phase_active(job->phase)) {
		m->ranks[rank].job++;
		m->ranks[rank].missed = token;
		ps_manager_mark_dirty(m);
	}
}

int
ps_handle_leave(struct ps_manager *m, struct ps_query *q)
{
	uint32_t rank = ps_get_u32(&q->body), place = ps_worker_of(m, q->token);
	bool applied = ps_get_u8(&q->body), fails_job = ps_get_u8(&q->body);
	struct ps_error failure;

	ps_failure_get(&q->body, &failure);
	if (ps_message_check(&q->body, &q->error) < 0)
		return -1;
	if (place == PS_NOBODY && !applied && failure.kind)
		fail_unjoined(m, q->token, rank, &failure);
	else if (place != PS_NOBODY && failure.kind && fails_job)
		ps_job_end(m, PS_PHASE_FAILED, &failure);
	if (place != PS_NOBODY)
		ps_worker_ended(m, place, failure.kind ? failure.text : "left");
	return 1;
}
