/* The manager's state: its invariants, and its file, which leaves out what members repeat in every
 * report. */
#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "manager/core.h"

static const struct ps_envelope envelope = { "PSSTATE\n", "a manager's state", 2 };

int
ps_manager_resize(struct ps_manager *m, void *array_address, size_t count, size_t wanted,
                  size_t item_size)
{
	char *items;

	memcpy(&items, array_address, sizeof items);
	items = realloc(items, (wanted + 1) * item_size);
	if (!items)
		return ps_fail_memory(&m->failure);
	if (wanted > count)
		memset(items + count * item_size, 0, (wanted - count) * item_size);
	memcpy(array_address, &items, sizeof items);
	return 0;
}

void
ps_workers_free(struct ps_manager *m)
{
	for (uint32_t i = 0; m->workers && i < m->view.job.worker_count; i++) {
		ps_buffer_free(&m->workers[i].contributions[0]);
		ps_buffer_free(&m->workers[i].contributions[1]);
	}
	free(m->workers);
	m->workers = NULL;
}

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
put_liveness(struct ps_buffer *out, const struct ps_liveness *liveness)
{
	ps_put_u32(out, liveness->pid);
	ps_put_u8(out, liveness->gone);
}

/* Members that were up get their full time to be heard from again. */
static void
get_liveness(struct ps_bytes *in, struct ps_liveness *liveness, uint8_t state, int64_t now_us)
{
	liveness->pid = ps_get_u32(in);
	liveness->gone = ps_get_u8(in);
	liveness->heard_us = now_us - (state == PS_MEMBER_DEAD     ? PS_DEAD_US + 1
	                               : state == PS_MEMBER_SILENT ? PS_SILENT_US + 1
	                                                           : 0);
}

static void
put_worker(struct ps_buffer *out, const struct ps_worker_record *worker)
{
	ps_put_u64(out, worker->token);
	ps_put_u8(out, worker->state);
	put_liveness(out, &worker->liveness);
	ps_put_u8(out, worker->ranked);
	ps_put_u8(out, worker->is_private);
	ps_put_u8(out, worker->written);
	ps_put_u64(out, worker->inputs);
	ps_put_u64(out, worker->outputs);
	ps_put_u32(out, worker->round);
	put_buffer(out, &worker->contributions[0]);
	put_buffer(out, &worker->contributions[1]);
	ps_figures_put(out, worker->figures);
}

static void
get_worker(struct ps_bytes *in, struct ps_worker_record *worker, int64_t now_us)
{
	worker->token = ps_get_u64(in);
	worker->state = ps_get_u8(in);
	get_liveness(in, &worker->liveness, worker->state, now_us);
	worker->ranked = ps_get_u8(in);
	worker->is_private = ps_get_u8(in);
	worker->written = ps_get_u8(in);
	worker->inputs = ps_get_u64(in);
	worker->outputs = ps_get_u64(in);
	worker->round = ps_get_u32(in);
	get_buffer(in, &worker->contributions[0]);
	get_buffer(in, &worker->contributions[1]);
	ps_figures_get(in, worker->figures);
}

static void
put_cluster(struct ps_buffer *out, const struct ps_manager *m)
{
	ps_put_u32(out, m->awaited_shards);
	ps_put_u32(out, m->next_table);
	ps_failure_put(out, &m->first_failure);
	put_buffer(out, &m->model_config);
	for (uint32_t id = 0; id < m->view.shard_count; id++) {
		put_liveness(out, &m->shards[id].liveness);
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
		ps_put_text(out, m->ranks[rank].exit_reason);
	}
}

static void
get_cluster(struct ps_bytes *in, struct ps_manager *m)
{
	const struct ps_view *view = &m->view;

	m->awaited_shards = ps_get_u32(in);
	m->next_table = ps_get_u32(in);
	ps_failure_get(in, &m->first_failure);
	get_buffer(in, &m->model_config);
	for (uint32_t i = 0; i < view->table_count; i++)
		view->tables[i].heard_us = m->net->now_us;
	m->shards = calloc(view->shard_count + 1, sizeof *m->shards);
	m->ranges = calloc(ps_view_ranges(view) + 1, sizeof *m->ranges);
	in->failed |= !m->shards || !m->ranges;
	for (uint32_t id = 0; id < view->shard_count && !in->failed; id++) {
		get_liveness(in, &m->shards[id].liveness, view->shards[id].state, m->net->now_us);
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
		ps_get_text(in, m->ranks[rank].exit_reason, sizeof m->ranks[rank].exit_reason);
	}
}

static void
put_job(struct ps_buffer *out, const struct ps_manager *m)
{
	ps_job_params_put(out, &m->params);
	ps_put_u64(out, (uint64_t)PS_MAX(0, m->gather_until_us - m->net->now_us));
	ps_put_u64(out, m->checkpoint_serial);
	ps_put_u64(out, m->checkpoint_clock);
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

	ps_job_params_get(in, &m->params);
	ps_buffer_set(&m->settings, m->params.settings.data, m->params.settings.size);
	m->params.settings = ps_buffer_bytes(&m->settings);
	m->gather_until_us = m->net->now_us + (int64_t)(ps_get_u64(in) & INT64_MAX >> 1);
	m->checkpoint_serial = ps_get_u64(in);
	m->checkpoint_clock = ps_get_u64(in);
	m->workers = calloc(job->worker_count + 1, sizeof *m->workers);
	m->lanes = calloc(job->lane_count + 1, sizeof *m->lanes);
	in->failed |= !m->workers || !m->lanes || m->settings.failed;
	for (uint32_t i = 0; i < job->worker_count && !in->failed; i++)
		get_worker(in, &m->workers[i], m->net->now_us);
	for (uint32_t lane = 0; lane < job->lane_count && !in->failed; lane++) {
		m->lanes[lane].inputs = ps_get_u64(in);
		m->lanes[lane].ended = ps_get_u8(in);
	}
}

/* A range has one primary, which is first in its chain; no shard is in the chain twice. */
static bool
is_valid_chain(const struct ps_view *view, const struct ps_placement *range)
{
	for (uint32_t i = 0; i < range->count; i++)
		if (ps_placement_find(range, range->copies[i]) != (int)i ||
		    range->copies[i] == range->joiner)
			return false;
	return view->assigned || range->count == 0;
}

/* An epoch is the version of the view that began it, so both only grow. */
static bool
ranges_are_valid(const struct ps_view *view)
{
	for (uint32_t i = 0; i < ps_view_ranges(view); i++) {
		const struct ps_placement *range = &view->ranges[i];

		if (!is_valid_chain(view, range) || range->epoch > view->version ||
		    (range->sealed && range->joiner != PS_NOBODY))
			return false;
	}
	return true;
}

/* The ids ascend, and none will be used again. */
static bool
tables_are_valid(const struct ps_manager *m)
{
	const struct ps_view *view = &m->view;

	for (uint32_t i = 0; i < view->table_count; i++)
		if (view->tables[i].id >= m->next_table ||
		    (i > 0 && view->tables[i].id <= view->tables[i - 1].id))
			return false;
	return true;
}

/* A job has a leader and a record for each rank, and has lanes from when it has gathered. */
static bool
job_is_valid(const struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;

	if (job->phase == PS_PHASE_NONE)
		return job->number == 0 && job->worker_count == 0;
	return job->phase <= PS_PHASE_STOPPED && job->worker_count >= m->rank_count &&
	       job->leader < job->worker_count &&
	       (!ps_phase_active(job->phase) ||
	        (job->phase == PS_PHASE_GATHERING) == (job->lane_count == 0));
}

/* A lane has at most one holder, which is a worker of the job that reads the lane's inputs. */
static bool
lanes_are_valid(const struct ps_manager *m)
{
	const struct ps_job_entry *job = &m->view.job;

	for (uint32_t lane = 0; lane < job->lane_count; lane++) {
		uint32_t holder = job->lanes[lane].worker;

		if (holder != PS_NOBODY && (holder >= job->worker_count ||
		                            m->workers[holder].inputs != m->lanes[lane].inputs))
			return false;
	}
	return true;
}

/* They hold of all that is saved or sent.  A state file that breaks one is refused as damaged. */
void
ps_manager_assert_invariants(const struct ps_manager *m)
{
	assert(ranges_are_valid(&m->view));
	assert(tables_are_valid(m));
	assert(job_is_valid(m));
	assert(lanes_are_valid(m));
}

static bool
is_valid(const struct ps_manager *m)
{
	return m->rank_count > 0 && m->awaited_shards <= PS_MAX_MEMBERS &&
	       m->view.version <= INT64_MAX && ranges_are_valid(&m->view) && tables_are_valid(m) &&
	       job_is_valid(m) && lanes_are_valid(m);
}

int
ps_manager_save(struct ps_manager *m, struct ps_error *err)
{
	struct ps_disk *disk = m->config.disk;
	struct ps_buffer file = { 0 };
	int result;

	ps_envelope_begin(&envelope, &file);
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

	if (ps_envelope_open(&envelope, m->config.state_file, file, &in, err) < 0)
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
	m->needs_targets = true;
	if (!ps_bytes_done(&in) || !is_valid(m))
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

	if (ps_envelope_open(&envelope, "", file, &in, &damage) < 0)
		return false;
	ps_view_get(&in, &view);
	closed = view.closing;
	ps_view_free(&view);
	return closed;
}
