/* The manager's state file.  What members repeat in every report is left out of it. */
#include <stdlib.h>

#include "base/util.h"
#include "manager/core.h"

static const struct ps_envelope seal = { "PSSTATE\n", "a manager's state", 2 };

static void
put_buffer(struct ps_buffer *out, const struct ps_buffer *buffer)
{
	ps_put_blob(out, buffer->data, buffer->size);
	out->failed |= buffer->failed;
}

static void
get_buffer(struct ps_bytes *in, struct ps_buffer *buffer)
{
	struct ps_bytes blob = ps_get_blob(in);

	ps_buffer_set(buffer, blob.data, blob.size);
	in->failed |= buffer->failed;
}

static void
put_member(struct ps_buffer *out, const struct ps_liveness *member)
{
	ps_put_u32(out, member->pid);
	ps_put_u8(out, member->gone);
}

/* Those who lived get their full time to be heard from again. */
static void
get_member(struct ps_bytes *in, struct ps_liveness *member, uint8_t state, int64_t now_us)
{
	member->pid = ps_get_u32(in);
	member->gone = ps_get_u8(in);
	member->heard_us = now_us - (state == PS_MEMBER_DEAD     ? PS_DEAD_US + 1
	                             : state == PS_MEMBER_SILENT ? PS_SILENT_US + 1
	                                                         : 0);
}

static void
put_worker(struct ps_buffer *out, const struct ps_worker_record *worker)
{
	ps_put_u64(out, worker->token);
	ps_put_u8(out, worker->state);
	put_member(out, &worker->member);
	ps_put_u8(out, worker->ranked);
	ps_put_u8(out, worker->is_private);
	ps_put_u8(out, worker->written);
	ps_put_u64(out, worker->inputs);
	ps_put_u64(out, worker->outputs);
	ps_put_u32(out, worker->round);
	put_buffer(out, &worker->gifts[0]);
	put_buffer(out, &worker->gifts[1]);
	ps_figures_put(out, worker->figures);
}

static void
get_worker(struct ps_bytes *in, struct ps_worker_record *worker, int64_t now_us)
{
	worker->token = ps_get_u64(in);
	worker->state = ps_get_u8(in);
	get_member(in, &worker->member, worker->state, now_us);
	worker->ranked = ps_get_u8(in);
	worker->is_private = ps_get_u8(in);
	worker->written = ps_get_u8(in);
	worker->inputs = ps_get_u64(in);
	worker->outputs = ps_get_u64(in);
	worker->round = ps_get_u32(in);
	get_buffer(in, &worker->gifts[0]);
	get_buffer(in, &worker->gifts[1]);
	ps_figures_get(in, worker->figures);
}

static void
put_cluster(struct ps_buffer *out, const struct ps_manager *m)
{
	ps_put_u32(out, m->awaited_shards);
	ps_put_u32(out, m->next_table);
	ps_failure_put(out, &m->first_failure);
	put_buffer(out, &m->notes);
	for (uint32_t id = 0; id < m->view.shard_count; id++) {
		put_member(out, &m->shards[id].member);
		ps_put_u64(out, m->shards[id].host);
		ps_put_u8(out, m->shards[id].draining);
	}
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++)
		ps_put_u8(out, 0);
	ps_put_u32(out, m->rank_count);
	for (uint32_t rank = 0; rank < m->rank_count; rank++) {
		ps_put_u32(out, m->ranks[rank].job);
		ps_put_u64(out, m->ranks[rank].missed);
		ps_put_u8(out, m->ranks[rank].excused);
		ps_put_text(out, m->ranks[rank].how);
	}
}

static void
get_cluster(struct ps_bytes *in, struct ps_manager *m)
{
	const struct ps_view *view = &m->view;

	m->awaited_shards = ps_get_u32(in);
	m->next_table = ps_get_u32(in);
	ps_failure_get(in, &m->first_failure);
	get_buffer(in, &m->notes);
	for (uint32_t i = 0; i < view->table_count; i++)
		view->tables[i].heard_us = m->net->now_us;
	m->shards = calloc(view->shard_count + 1, sizeof *m->shards);
	m->ranges = calloc(ps_view_ranges(view) + 1, sizeof *m->ranges);
	in->failed |= !m->shards || !m->ranges;
	for (uint32_t id = 0; id < view->shard_count && !in->failed; id++) {
		get_member(in, &m->shards[id].member, view->shards[id].state, m->net->now_us);
		m->shards[id].host = ps_get_u64(in);
		m->shards[id].draining = ps_get_u8(in);
	}
	for (uint32_t i = 0; i < ps_view_ranges(view) && !in->failed; i++) {
		ps_get_u8(in);
		m->ranges[i].target_count = view->ranges[i].count;
		memcpy(m->ranges[i].target, view->ranges[i].copies, sizeof m->ranges[i].target);
	}
	m->ranks = ps_get_list(in, 17, sizeof *m->ranks, &m->rank_count);
	for (uint32_t rank = 0; rank < m->rank_count; rank++) {
		m->ranks[rank].job = ps_get_u32(in);
		m->ranks[rank].missed = ps_get_u64(in);
		m->ranks[rank].excused = ps_get_u8(in);
		ps_get_text(in, m->ranks[rank].how, sizeof m->ranks[rank].how);
	}
}

static void
put_job(struct ps_buffer *out, const struct ps_manager *m)
{
	ps_job_params_put(out, &m->terms);
	ps_put_u64(out, (uint64_t)PS_MAX(0, m->gather_until_us - m->net->now_us));
	ps_put_u64(out, m->cut_serial);
	ps_put_u64(out, m->cut_steps);
	for (uint32_t i = 0; i < m->view.job.worker_count; i++)
		put_worker(out, &m->workers[i]);
	for (uint32_t lane = 0; lane < m->view.job.lane_count; lane++) {
		ps_put_u64(out, m->lanes[lane].inputs);
		ps_put_u8(out, m->lanes[lane].ended);
	}
}

static void
get_job(struct ps_bytes *in, struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;

	ps_job_params_get(in, &m->terms);
	ps_buffer_set(&m->settings, m->terms.settings.data, m->terms.settings.size);
	m->terms.settings = ps_buffer_bytes(&m->settings);
	m->gather_until_us = m->net->now_us + (int64_t)(ps_get_u64(in) & INT64_MAX >> 1);
	m->cut_serial = ps_get_u64(in);
	m->cut_steps = ps_get_u64(in);
	m->workers = calloc(job->worker_count + 1, sizeof *m->workers);
	m->lanes = calloc(job->lane_count + 1, sizeof *m->lanes);
	in->failed |= !m->workers || !m->lanes || m->settings.failed;
	in->failed |=
	    job->number && (job->worker_count < m->rank_count || job->leader >= job->worker_count);
	for (uint32_t i = 0; i < job->worker_count && !in->failed; i++)
		get_worker(in, &m->workers[i], m->net->now_us);
	for (uint32_t lane = 0; lane < job->lane_count && !in->failed; lane++) {
		m->lanes[lane].inputs = ps_get_u64(in);
		m->lanes[lane].ended = ps_get_u8(in);
		in->failed |= job->lanes[lane].worker >= job->worker_count &&
		              job->lanes[lane].worker != PS_NOBODY;
	}
}

int
ps_manager_save(struct ps_manager *m, struct ps_error *err)
{
	struct ps_disk *disk = m->config.disk;
	struct ps_buffer file = { 0 };
	int result;

	ps_envelope_begin(&seal, &file);
	ps_view_put(&file, &m->view);
	put_cluster(&file, m);
	put_job(&file, m);
	put_buffer(&file, &m->inventory);
	ps_envelope_end(&file);
	result = file.failed ? ps_fail_memory(err)
	                     : disk->write(disk, m->config.state_file, ps_buffer_bytes(&file),
	                                   m->config.state != NULL, err);
	ps_buffer_free(&file);
	return result;
}

static int
decode(struct ps_manager *m, const struct ps_buffer *file, struct ps_error *err)
{
	struct ps_bytes in;

	if (ps_envelope_open(&seal, m->config.state_file, file, &in, err) < 0)
		return -1;
	ps_view_get(&in, &m->view);
	/* A cluster that was closed has nothing to go on with. */
	if (m->view.closing || m->config.fresh) {
		m->predecessor = m->view.cluster;
		ps_view_free(&m->view);
		return 0;
	}
	get_cluster(&in, m);
	get_job(&in, m);
	if (in.at < in.size) /* version 1 ends here */
		get_buffer(&in, &m->inventory);
	m->retarget = true;
	if (!ps_bytes_done(&in))
		return ps_fail(err, "%s: damaged: malformed state", m->config.state_file);
	return 1;
}

int
ps_manager_load(struct ps_manager *m, struct ps_error *err)
{
	struct ps_buffer file = { 0 };
	int found = m->config.disk->read(m->config.disk, m->config.state_file, &file, err);

	if (found > 0)
		found = decode(m, &file, err);
	ps_buffer_free(&file);
	return m->config.fresh ? 0 : found;
}

bool
ps_manager_state_is_closed(const struct ps_buffer *file)
{
	struct ps_error damage;
	struct ps_bytes in;
	struct ps_view view;
	bool closed;

	if (ps_envelope_open(&seal, "", file, &in, &damage) < 0)
		return false;
	ps_view_get(&in, &view);
	closed = view.closing;
	ps_view_free(&view);
	return closed;
}
