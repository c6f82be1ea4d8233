/* The manager's half of checkpoints: the manifest, once every range has its piece; and resuming. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "manager/core.h"

void
ps_checkpoints_on_piece(struct ps_manager *m, uint32_t range,
                        const struct ps_checkpoint_piece *piece)
{
	struct ps_checkpoint_piece *pieces = m->ranges[range].pieces;

	if (piece->serial <= pieces[0].serial)
		return;
	pieces[1] = pieces[0];
	pieces[0] = *piece;
	m->needs_tick = true;
}

static const struct ps_checkpoint_piece *
find_piece(const struct ps_range_record *range, uint64_t serial)
{
	for (size_t i = 0; i < PS_COUNT(range->pieces); i++)
		if (range->pieces[i].serial == serial)
			return &range->pieces[i];
	return NULL;
}

static bool
is_complete(const struct ps_manager *m, uint64_t serial)
{
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++)
		if (!find_piece(&m->ranges[i], serial))
			return false;
	return true;
}

static uint64_t
min_steps(const struct ps_manifest *manifest)
{
	uint64_t steps = UINT64_MAX;

	for (uint32_t i = 0; i < UINT32_C(1) << manifest->range_bits; i++)
		steps = PS_MIN(steps, manifest->pieces[i].steps);
	return steps;
}

static int
write_manifest(struct ps_manager *m, uint64_t serial, struct ps_error *err)
{
	const struct ps_view *view = &m->view;
	struct ps_manifest manifest = {
		.run = view->job.run,
		.finished = serial == PS_FINAL_CHECKPOINT && view->job.phase == PS_PHASE_WRITING,
		.params = m->params,
		.model_config = ps_buffer_bytes(&m->model_config),
		.inventory = ps_buffer_bytes(&m->inventory),
		.range_bits = view->range_bits,
		.tables = calloc(view->table_count + 1, sizeof *manifest.tables),
		.lane_count = view->job.lane_count,
		.lane_inputs = calloc(view->job.lane_count, sizeof *manifest.lane_inputs),
		.pieces = calloc((size_t)1 << view->range_bits, sizeof *manifest.pieces),
	};
	int result =
	    manifest.tables && manifest.lane_inputs && manifest.pieces ? 0 : ps_fail_memory(err);

	for (uint32_t i = 0; result == 0 && i < view->table_count; i++)
		if (view->tables[i].owner == view->job.run || ps_table_is_users(&view->tables[i]))
			manifest.tables[manifest.table_count++] = view->tables[i];
	for (uint32_t i = 0; result == 0 && i < manifest.lane_count; i++)
		manifest.lane_inputs[i] = m->lanes[i].inputs;
	for (uint32_t i = 0; result == 0 && i < ps_view_ranges(view); i++)
		manifest.pieces[i] = *find_piece(&m->ranges[i], serial);
	if (result == 0)
		result = ps_manifest_write(m->config.disk, view, &manifest, err);
	if (result == 0) {
		m->checkpoint_serial = serial;
		m->checkpoint_clock = min_steps(&manifest);
		ps_manager_mark_dirty(m);
	}
	free(manifest.tables);
	free(manifest.lane_inputs);
	free(manifest.pieces);
	return result;
}

int
ps_checkpoints_commit(struct ps_manager *m, bool last, struct ps_error *err)
{
	for (size_t i = 0; i < PS_COUNT(m->ranges[0].pieces); i++) {
		uint64_t serial = m->ranges[0].pieces[i].serial;

		if (serial > m->checkpoint_serial && (serial == PS_FINAL_CHECKPOINT) == last &&
		    is_complete(m, serial))
			return write_manifest(m, serial, err);
	}
	return 0;
}

/* The results are in place, so a failure here is none of the job's. */
void
ps_checkpoints_mark_finished(struct ps_manager *m)
{
	struct ps_manifest manifest;
	struct ps_error ignored;

	if (!m->view.state[0] || m->checkpoint_serial == PS_FINAL_CHECKPOINT ||
	    !(m->params.checkpoint_steps || m->params.resume))
		return;
	if (ps_manifest_read(m->config.disk, &m->view, &manifest, &ignored) > 0) {
		manifest.finished = true;
		ps_manifest_write(m->config.disk, &m->view, &manifest, &ignored);
	}
	ps_manifest_free(&manifest);
}

/* Only a lane that runs can tell whether its pipe gives the same rows again. */
static bool
reopens(const struct ps_manager *m, const struct ps_manifest *manifest)
{
	for (uint32_t i = 0; manifest->finished && i < m->rank_count; i++)
		if (m->workers[i].is_private)
			return true;
	return m->params.passes > manifest->params.passes;
}

static int
prepare_ranges(struct ps_manager *m, const struct ps_manifest *manifest, struct ps_error *err)
{
	const struct ps_table_entry *kept = ps_find_user_table(&m->view);

	if (manifest->range_bits != m->view.range_bits) {
		if (kept)
			return ps_fail(
			    err, "it has %u ranges, and to change to those would drop table \"%s\"",
			    1U << manifest->range_bits, kept->name);
		if (ps_shards_up(m) == 0)
			return ps_fail(err, "it has %u ranges, and no shard is up to take them",
			               1U << manifest->range_bits);
		if (ps_ranges_restart(m, manifest->range_bits) < 0)
			return ps_fail_memory(err);
		ps_ranges_assign(m);
	}
	ps_ranges_await_loading(m);
	return 0;
}

/* A user's table comes back only if the cluster has none of its name.  The ids keep their
 * distances, so that a shard can tell which stored table is which. */
static int
stage_tables(struct ps_manager *m, const struct ps_manifest *manifest, struct ps_error *err)
{
	uint32_t first_id = m->next_table;

	for (uint32_t i = 0; i < manifest->table_count; i++) {
		struct ps_table_entry table = manifest->tables[i];
		uint32_t id = first_id + (table.id - manifest->tables[0].id);

		if (id < m->next_table)
			return ps_fail(err, "damaged: its tables are out of order");
		if (!table.of_model && ps_view_table_named(&m->view, table.name, 0))
			continue;
		m->next_table = id;
		if (ps_tables_stage(m, m->view.job.run, &table, err) < 0)
			return -1;
	}
	return 0;
}

int
ps_checkpoints_publish(struct ps_manager *m, struct ps_error *err)
{
	struct ps_manifest manifest;
	int result = ps_manifest_read(m->config.disk, &m->view, &manifest, err);

	if (result == 0)
		result = ps_fail(err, "the checkpoint was removed as it was being loaded");
	if (result > 0)
		result = ps_tables_publish(m, m->view.job.run, manifest.model_config, err);
	ps_manifest_free(&manifest);
	return result;
}

static int
restore(struct ps_manager *m, const struct ps_manifest *manifest, struct ps_error *err)
{
	if (ps_job_params_compare(&manifest->params, &m->params, err) < 0)
		return -1;
	if (m->params.passes < manifest->params.passes)
		return ps_fail(err, "--passes %u against %u; it may only rise", m->params.passes,
		               manifest->params.passes);
	for (uint32_t i = 0; i < manifest->table_count; i++)
		if (ps_rules_require(m, &manifest->tables[i], err) < 0)
			return -1;
	if (ps_lanes_restore(m, manifest, err) < 0 || prepare_ranges(m, manifest, err) < 0 ||
	    stage_tables(m, manifest, err) < 0)
		return -1;
	ps_buffer_set(&m->inventory, manifest->inventory.data, manifest->inventory.size);
	m->view.job.reopens = reopens(m, manifest);
	m->checkpoint_serial = 1; /* there is one, and any new one is later */
	m->checkpoint_clock = min_steps(manifest);
	return 0;
}

int
ps_checkpoints_resume(struct ps_manager *m, struct ps_error *err)
{
	struct ps_manifest manifest;
	char path[PATH_MAX];
	int found;

	if (!m->view.state[0] && (m->params.checkpoint_steps || m->params.resume))
		return ps_fail_usage(err, "--checkpoint and --resume need a state directory: give "
		                          "--state to ps-run, or to a ps-worker that runs alone");
	if (!m->view.state[0])
		return 0;
	if (m->params.checkpoint_steps &&
	    ps_checkpoint_check_writable(m->config.disk, &m->view, err) < 0)
		return -1;
	ps_manifest_path(&m->view, path);
	found = ps_manifest_read(m->config.disk, &m->view, &manifest, err);
	if (found > 0 && !m->params.resume && !manifest.finished)
		found = ps_fail(err,
		                "%s: an unfinished job stopped here at step %" PRIu64
		                "; add --resume to go on with it, or remove that folder",
		                path, min_steps(&manifest));
	else if (found > 0 && !m->params.resume)
		found = 0;
	else if (found > 0 && restore(m, &manifest, err) < 0)
		found = ps_fail_at(err, "%s: cannot resume with other inputs or options", path);
	ps_manifest_free(&manifest);
	return found;
}
