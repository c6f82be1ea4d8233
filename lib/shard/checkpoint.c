/* Writing and loading a checkpoint's ranges, one at a time so that the shard stays responsive. */
#include <assert.h>

#include "shard/core.h"

static int
write_piece(struct ps_shard *shard, struct ps_replica *r, uint64_t serial, struct ps_error *err)
{
	const struct ps_view *view = &shard->session.view;
	struct ps_disk *disk = shard->config.disk;
	struct ps_checkpoint_piece piece = { .serial = serial,
		                             .epoch = r->placement.epoch,
		                             .steps = r->range.steps };
	struct ps_buffer file = { 0 };
	char path[PATH_MAX];
	int result;

	assert(r->primary && !r->unsynced.serial);
	ps_envelope_begin(&ps_range_file_envelope, &file);
	ps_range_save(&r->range, true, &file);
	piece.hash = ps_envelope_end(&file);
	piece.size = file.size;
	ps_range_file_path(view, view->job.run, r->range.number, &piece, path);
	result = file.failed ? ps_fail_memory(err)
	                     : disk->write(disk, path, ps_buffer_bytes(&file), false, err);
	ps_buffer_free(&file);
	r->unsynced = piece;
	r->checkpoint_due = 0;
	shard->retry_parked = true;
	return result;
}

/* Apart from the writing, so that training need not wait for the disk. */
static int
sync_piece(struct ps_shard *shard, struct ps_replica *r, struct ps_error *err)
{
	const struct ps_view *view = &shard->session.view;
	char path[PATH_MAX];
	int found;

	ps_range_file_path(view, view->job.run, r->range.number, &r->unsynced, path);
	found = shard->config.disk->sync(shard->config.disk, path, err);
	if (found < 0)
		return -1;
	if (found) /* else a later checkpoint has cleared it away */
		r->piece = r->unsynced;
	r->unsynced.serial = 0;
	shard->session.urgent = true;
	return 0;
}

/* What the manager has added to the ids of the tables that it took from the manifest. */
static uint32_t
table_shift(const struct ps_view *view, const struct ps_manifest *manifest)
{
	for (uint32_t i = 0; i < manifest->table_count; i++) {
		const struct ps_table_entry *stored = &manifest->tables[i];
		const struct ps_table_entry *table =
		    ps_view_table_named(view, stored->name, view->job.run);

		if (table && table->is_staged)
			return table->id - stored->id;
	}
	return 0;
}

static int
load_piece(struct ps_shard *shard, struct ps_replica *r, struct ps_error *err)
{
	const struct ps_view *view = &shard->session.view;
	struct ps_manifest *manifest = &shard->manifest;
	struct ps_buffer file = { 0 };
	struct ps_bytes body;
	int result;

	if (!manifest->pieces && ps_manifest_read(shard->config.disk, view, manifest, err) < 0)
		return -1;
	if (!manifest->pieces || manifest->range_bits != view->range_bits)
		return ps_fail(err,
		               "%s: the manager's checkpoint is not here; all shards must share it",
		               view->state);
	result = ps_range_file_read(shard->config.disk, view, manifest, r->range.number, &file,
	                            &body, err);
	if (result == 0 && ps_range_resume(&r->range, view, &body, table_shift(view, manifest)) < 0)
		result = ps_fail(err, "range %u of the checkpoint: %s", r->range.number,
		                 body.failed ? "malformed" : "out of memory");
	if (result == 0 && ps_shard_is_full(shard))
		result = ps_fail(err, "the checkpoint does not fit its memory limit; add shards or "
		                      "raise --memory");
	ps_buffer_free(&file);
	r->loaded = result == 0;
	shard->session.urgent = true;
	return result;
}

static uint64_t
wanted_serial(const struct ps_view *view, const struct ps_replica *r)
{
	const struct ps_checkpoint_piece *last = r->unsynced.serial ? &r->unsynced : &r->piece;

	if (r->checkpoint_due || !view->job.final_checkpoint)
		return r->checkpoint_due;
	return last->serial == PS_FINAL_CHECKPOINT && last->epoch == r->placement.epoch
	           ? 0
	           : PS_FINAL_CHECKPOINT;
}

/* Return 1 if there was something to do. */
static int
do_next(struct ps_shard *shard, struct ps_error *err)
{
	const struct ps_view *view = &shard->session.view;
	struct ps_replica *unsynced = NULL;

	for (uint32_t i = 0; i < shard->replica_count; i++) {
		struct ps_replica *r = shard->replicas[i];
		uint64_t serial = r->primary ? wanted_serial(view, r) : 0;

		if (view->job.phase == PS_PHASE_LOADING && !r->loaded)
			return load_piece(shard, r, err) < 0 ? -1 : 1;
		if (serial && !r->unsynced.serial)
			return write_piece(shard, r, serial, err) < 0 ? -1 : 1;
		if (r->primary && r->unsynced.serial && (serial || !unsynced))
			unsynced = r;
	}
	if (!unsynced)
		return 0;
	return sync_piece(shard, unsynced, err) < 0 ? -1 : 1;
}

bool
ps_shard_checkpoint_tick(struct ps_shard *shard)
{
	const struct ps_job_entry *job = &shard->session.view.job;
	struct ps_error *failure = &shard->report.failure;
	int done;

	if (!job->checkpoint_steps && job->phase != PS_PHASE_LOADING)
		return false;
	if (failure->kind || !ps_phase_active(job->phase)) {
		for (uint32_t i = 0; i < shard->replica_count; i++)
			shard->replicas[i]->checkpoint_due = 0;
		return false;
	}
	done = do_next(shard, failure);
	shard->session.urgent |= done < 0;
	return done != 0;
}
