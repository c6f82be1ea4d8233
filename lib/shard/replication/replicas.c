/* Keeping the shard's copies in line with the view. */
#include <stdlib.h>

#include "shard/core.h"

static void
free_holding(struct ps_shard *shard, struct ps_replica *h)
{
	if (!h)
		return;
	ps_log_truncate(h, UINT64_MAX);
	ps_transfer_end(shard, h);
	ps_inboxes_free(h);
	ps_range_clear(&h->range);
	free(h->log);
	free(h);
}

void
ps_replicas_free(struct ps_shard *shard)
{
	for (uint32_t i = 0; i < shard->range_count; i++)
		free_holding(shard, shard->by_range[i]);
	free(shard->by_range);
	free(shard->held);
	shard->by_range = shard->held = NULL;
	shard->range_count = shard->held_count = 0;
}

static int
start_generation(struct ps_shard *shard, const struct ps_view *view)
{
	ps_replicas_free(shard);
	shard->generation = view->generation;
	shard->by_range = calloc((size_t)1 << view->range_bits, sizeof(struct ps_replica *));
	shard->held = calloc((size_t)1 << view->range_bits, sizeof(struct ps_replica *));
	if (!shard->by_range || !shard->held)
		return -1;
	shard->range_count = ps_view_ranges(view);
	return 0;
}

static void
take_place(struct ps_shard *shard, struct ps_replica *h, const struct ps_placement *placement)
{
	ps_transfer_end(shard, h);
	h->placement = *placement;
	h->primary = placement->copies[0] == shard->id;
	if (h->primary) {
		ps_chain_restart(shard, h);
	} else {
		ps_inboxes_free(h);
		h->cut_due = h->unsynced.serial = 0;
	}
}

static int
follow_range(struct ps_shard *shard, uint32_t number, const struct ps_view *view)
{
	const struct ps_placement *placement = &view->ranges[number];
	struct ps_replica *h = shard->by_range[number];
	bool moved = !h || h->placement.epoch != placement->epoch;
	bool member = ps_placement_find(placement, shard->id) >= 0;

	/* A joiner too starts again in each epoch, from a fresh snapshot. */
	if (moved && !member) {
		free_holding(shard, h);
		h = shard->by_range[number] = NULL;
		if (placement->joiner != shard->id)
			return 0;
	}
	if (!h && !(h = shard->by_range[number] = calloc(1, sizeof *h)))
		return -1;
	shard->held[shard->held_count++] = h;
	h->range.number = number;
	if (h->range.job != view->job.number || h->range.lane_count != view->job.lane_count) {
		ps_inboxes_free(h);
		h->cut_due = h->piece.serial = h->unsynced.serial = 0;
		h->loaded = false;
	}
	if (moved)
		take_place(shard, h, placement);
	return ps_range_follow_view(&h->range, &shard->layout);
}

void
ps_replicas_follow_view(struct ps_shard *shard)
{
	const struct ps_view *view = &shard->session.view;
	int result = 0;

	if (shard->range_count != ps_view_ranges(view) || shard->generation != view->generation)
		result = start_generation(shard, view);
	shard->held_count = 0;
	for (uint32_t i = 0; i < shard->range_count && result == 0; i++)
		result = follow_range(shard, i, view);
	if (result < 0)
		ps_shard_out_of_memory(shard);
}
