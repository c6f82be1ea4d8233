/* Keeping the shard's copies in line with the view. */
#include <assert.h>
#include <stdlib.h>

#include "shard/core.h"

static void
free_replica(struct ps_shard *shard, struct ps_replica *r)
{
	if (!r)
		return;
	ps_log_truncate(r, UINT64_MAX);
	ps_transfer_end(shard, r);
	ps_inboxes_free(r);
	ps_range_clear(&r->range);
	free(r->log);
	free(r);
}

void
ps_replicas_free(struct ps_shard *shard)
{
	for (uint32_t i = 0; i < shard->range_count; i++)
		free_replica(shard, shard->by_range[i]);
	assert(shard->snapshot_bytes == 0);
	free(shard->by_range);
	free(shard->replicas);
	shard->by_range = shard->replicas = NULL;
	shard->range_count = shard->replica_count = 0;
}

static int
start_generation(struct ps_shard *shard, const struct ps_view *view)
{
	ps_replicas_free(shard);
	shard->generation = view->generation;
	shard->by_range = calloc((size_t)1 << view->range_bits, sizeof(struct ps_replica *));
	shard->replicas = calloc((size_t)1 << view->range_bits, sizeof(struct ps_replica *));
	if (!shard->by_range || !shard->replicas)
		return -1;
	shard->range_count = ps_view_ranges(view);
	return 0;
}

static void
enter_epoch(struct ps_shard *shard, struct ps_replica *r, const struct ps_placement *placement)
{
	ps_transfer_end(shard, r);
	r->placement = *placement;
	r->primary = placement->copies[0] == shard->id;
	if (r->primary) {
		ps_chain_restart(shard, r);
	} else {
		ps_inboxes_free(r);
		r->checkpoint_due = r->unsynced.serial = 0;
	}
}

static int
follow_range(struct ps_shard *shard, uint32_t number, const struct ps_view *view)
{
	const struct ps_placement *placement = &view->ranges[number];
	struct ps_replica *r = shard->by_range[number];
	bool is_new_epoch = !r || r->placement.epoch != placement->epoch;
	bool member = ps_placement_find(placement, shard->id) >= 0;

	/* A joiner too starts again in each epoch, from a fresh snapshot. */
	if (is_new_epoch && !member) {
		free_replica(shard, r);
		r = shard->by_range[number] = NULL;
		if (placement->joiner != shard->id)
			return 0;
	}
	if (!r && !(r = shard->by_range[number] = calloc(1, sizeof *r)))
		return -1;
	shard->replicas[shard->replica_count++] = r;
	r->range.number = number;
	if (r->range.job != view->job.number || r->range.lane_count != view->job.lane_count) {
		ps_inboxes_free(r);
		r->checkpoint_due = r->piece.serial = r->unsynced.serial = 0;
		r->loaded = false;
	}
	if (is_new_epoch)
		enter_epoch(shard, r, placement);
	return ps_range_follow_view(&r->range, &shard->env);
}

void
ps_replicas_follow_view(struct ps_shard *shard)
{
	const struct ps_view *view = &shard->session.view;
	int result = 0;

	if (shard->range_count != ps_view_ranges(view) || shard->generation != view->generation)
		result = start_generation(shard, view);
	shard->replica_count = 0;
	for (uint32_t i = 0; i < shard->range_count && result == 0; i++)
		result = follow_range(shard, i, view);
	if (result < 0)
		ps_shard_out_of_memory(shard);
}
