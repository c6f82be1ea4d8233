/* Which shards there are, and which of them are alive. */
#include <assert.h>
#include <stdio.h>

#include "base/util.h"
#include "manager/core.h"

static int
grow_shards(struct ps_manager *m, uint32_t id)
{
	struct ps_view *view = &m->view;

	if (id < view->shard_count)
		return 0;
	if (id >= PS_MAX_MEMBERS ||
	    ps_manager_resize(m, &view->shards, view->shard_count, id + 1, sizeof *view->shards) <
	        0 ||
	    ps_manager_resize(m, &m->shards, view->shard_count, id + 1, sizeof *m->shards) < 0)
		return -1;
	view->shard_count = id + 1;
	return 0;
}

static void
set_state(struct ps_manager *m, uint32_t id, enum ps_member_state state)
{
	if (m->view.shards[id].state == state)
		return;
	assert(!m->shards[id].liveness.gone || state == PS_MEMBER_DEAD);
	ps_history_log_member(m, "shard", id, m->view.shards[id].state, state);
	m->view.shards[id].state = state;
	m->needs_targets = true;
	ps_manager_view_changed(m);
}

static bool
is_free(const struct ps_view *view, uint32_t id)
{
	return id >= view->shard_count || view->shards[id].state == PS_MEMBER_ABSENT;
}

static uint32_t
register_shard(struct ps_manager *m, uint64_t token, const struct ps_shard_report *report)
{
	uint32_t id = report->wanted_id;

	if (id >= PS_MAX_MEMBERS || !is_free(&m->view, id))
		for (id = 0; !is_free(&m->view, id);)
			id++;
	/* Two processes cannot listen at one address, so whoever had it is gone. */
	for (uint32_t other = 0; other < m->view.shard_count; other++)
		if (strcmp(m->view.shards[other].address, report->address) == 0)
			ps_shard_ended(m, other, "was started again, empty");
	if (grow_shards(m, id) < 0)
		return PS_NOBODY;
	m->view.shards[id].token = token;
	PS_SET_TEXT(m->view.shards[id].address, report->address);
	m->shards[id] = (struct ps_shard_record){
		.liveness = { .pid = report->pid, .heard_us = m->net->now_us }, .host = report->host
	};
	set_state(m, id, PS_MEMBER_UP);
	return id;
}

static void
on_range_report(struct ps_manager *m, uint32_t id, const struct ps_range_report *report,
                bool of_this_job)
{
	const struct ps_placement *placement = &m->view.ranges[report->range];
	struct ps_range_record *record = &m->ranges[report->range];

	if (of_this_job && report->loaded && m->view.job.phase == PS_PHASE_LOADING)
		ps_range_loaded(m, report->range, id);
	if (placement->epoch != report->epoch || ps_placement_find(placement, id) != 0)
		return;
	if (of_this_job) {
		record->steps = report->steps;
		ps_checkpoints_on_piece(m, report->range, &report->piece);
	}
	if (report->unreachable != PS_NOBODY && report->unreachable != id)
		ps_range_drop(m, report->range, report->unreachable);
	else if (report->ready)
		ps_range_ready(m, report->range);
}

/* Split off the offers, if there are any, from the end of a report whose ranges come next. */
static struct ps_bytes
split_offers(struct ps_bytes *body)
{
	struct ps_range_report range;

	for (struct ps_bytes in = *body; !in.failed && in.at < in.size;) {
		struct ps_bytes rest = in;

		if (ps_get_u32(&rest) == PS_OFFERS_MARK) {
			body->size = in.at;
			return ps_bytes_of(rest.data + rest.at, rest.size - rest.at);
		}
		ps_range_report_get(&in, &range);
	}
	return ps_bytes_of(NULL, 0);
}

int
ps_shard_reported(struct ps_manager *m, struct ps_query *q, uint64_t serial)
{
	uint32_t id = ps_shard_of(m, q->token);
	struct ps_shard_report report;
	struct ps_range_report range;
	struct ps_bytes offers;
	bool of_this_job;

	ps_shard_report_get(&q->body, &report);
	if (q->body.failed || !report.address[0])
		return ps_fail(&q->error, "malformed message");
	offers = split_offers(&q->body);
	if (ps_rules_check_shard(m, offers, &q->error) < 0) {
		if (id != PS_NOBODY)
			ps_shard_ended(m, id, "lacks a table's rule");
		return -1;
	}
	if (id == PS_NOBODY && (id = register_shard(m, q->token, &report)) == PS_NOBODY)
		return ps_fail(&q->error, "a cluster can have seen at most %d shards",
		               PS_MAX_MEMBERS);
	m->shards[id].knows_closing |=
	    m->view.closing && !m->view_changed && q->header.version == m->view.version;
	if (serial <= m->shards[id].liveness.report_serial || m->shards[id].liveness.gone)
		return 0;
	m->shards[id].liveness.report_serial = serial;
	ps_buffer_set(&m->shards[id].offers, offers.data, offers.size);
	if (report.draining && !m->shards[id].draining) {
		m->shards[id].draining = true;
		ps_manager_mark_dirty(m);
	}
	of_this_job = report.job == m->view.job.number;
	if (of_this_job && report.failure.kind) {
		ps_error_place(&report.failure, "shard %u", id);
		ps_job_on_cluster_fault(m, report.failure.text);
	}
	while (!q->body.failed && q->body.at < q->body.size) {
		ps_range_report_get(&q->body, &range);
		if (!q->body.failed && range.range < ps_view_ranges(&m->view))
			on_range_report(m, id, &range, of_this_job);
	}
	return ps_message_check(&q->body, &q->error);
}

static uint32_t
count_lost(const struct ps_view *view)
{
	uint32_t lost = 0;

	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		lost += ps_view_has_lost(view, &view->ranges[i]);
	return lost;
}

/* Whether the shards hold only a model that is written, or whose writer will report the failure. */
static bool
is_all_saved(const struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;

	return job->writes_model && !ps_find_user_table(&m->view) &&
	       (job->phase == PS_PHASE_WRITING || job->phase == PS_PHASE_DONE);
}

static void
describe_loss(struct ps_view *view, uint32_t id, const char *how, bool is_gone)
{
	if (view->assigned)
		snprintf(view->loss, sizeof view->loss,
		         "shard %u at %s %s, and %u of the %u ranges have no copy left%s", id,
		         view->shards[id].address, how, count_lost(view), ps_view_ranges(view),
		         is_gone ? "" : " until it returns");
	else
		snprintf(view->loss, sizeof view->loss,
		         "shard %u %s before the cluster had started", id, how);
}

/* A shard that has only stopped answering keeps the copies that nobody else has. */
static void
declare_dead(struct ps_manager *m, uint32_t id, const char *how)
{
	struct ps_view *view = &m->view;
	bool is_gone = m->shards[id].liveness.gone, is_final = is_gone && !view->assigned;
	uint32_t lost_before = count_lost(view);

	if (view->shards[id].state != PS_MEMBER_DEAD)
		ps_history_log(m, true, "shard %u is gone: %s", id, how);
	set_state(m, id, PS_MEMBER_DEAD);
	for (uint32_t i = 0; i < ps_view_ranges(view); i++) {
		const struct ps_placement *placement = &view->ranges[i];

		is_final |= is_gone && placement->count == 1 && placement->copies[0] == id;
		if (is_gone || placement->joiner == id)
			ps_range_drop(m, i, id);
	}
	if (!is_final && count_lost(view) == lost_before)
		return;
	if (!view->loss[0] || (is_final && !m->first_failure.kind))
		describe_loss(view, id, how, is_gone);
	ps_job_on_cluster_fault(m, view->loss);
	if (is_final && !m->first_failure.kind && !is_all_saved(m))
		(void)ps_fail(&m->first_failure, "%s", view->loss);
	ps_manager_view_changed(m);
}

void
ps_shard_ended(struct ps_manager *m, uint32_t id, const char *how)
{
	if (grow_shards(m, id) < 0 || m->shards[id].liveness.gone)
		return;
	m->shards[id].liveness.gone = true;
	ps_manager_mark_dirty(m);
	if (!m->view.closing)
		declare_dead(m, id, how);
}

static bool
holds_any(const struct ps_view *view, uint32_t id)
{
	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		if (ps_placement_find(&view->ranges[i], id) >= 0)
			return true;
	return false;
}

static bool
is_silent(const struct ps_manager *m, uint32_t id, int64_t silence_us)
{
	if (silence_us <= PS_SUSPECT_US)
		return false;
	return silence_us > PS_SILENT_US || m->view.shards[id].state == PS_MEMBER_SILENT ||
	       ps_shard_is_replaceable(m, id, silence_us);
}

void
ps_shards_tick(struct ps_manager *m)
{
	for (uint32_t id = 0; id < m->view.shard_count && !m->view.closing; id++) {
		struct ps_shard_record *shard = &m->shards[id];
		int64_t silence_us = ps_member_silence_us(m, &shard->liveness);
		uint8_t state = m->view.shards[id].state;

		if (state == PS_MEMBER_ABSENT || shard->liveness.gone)
			continue;
		if (silence_us > PS_DEAD_US) {
			if (state != PS_MEMBER_DEAD)
				declare_dead(m, id, "stopped answering");
		} else if (is_silent(m, id, silence_us)) {
			set_state(m, id, PS_MEMBER_SILENT);
		} else if (shard->draining && !holds_any(&m->view, id)) {
			set_state(m, id, PS_MEMBER_LEFT);
			shard->liveness.gone = true;
		} else {
			set_state(m, id, shard->draining ? PS_MEMBER_DRAINING : PS_MEMBER_UP);
		}
	}
	if (m->view.loss[0] && m->view.assigned && count_lost(&m->view) == 0) {
		m->view.loss[0] = '\0';
		ps_manager_view_changed(m);
	}
}
