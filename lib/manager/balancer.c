/*
 * Consistent hashing with bounded loads.  Each position in the chain is assigned in turn, in equal
 * shares.  A range stays where it is while that shard has room; the rest go to the shard with
 * room that ranks highest for them (rendezvous hashing).  So a change of one shard in n moves
 * about 1/n of the ranges.
 */
#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "manager/core.h"

struct balancer {
	struct ps_manager *m;
	uint32_t *loads; /* by shard id */
	uint32_t up, hosts;
	uint32_t position, share,
	    spare; /* spare: how many shards may yet have one over their share */
};

static bool
may_hold(const struct balancer *b, const struct ps_range_record *range, uint32_t id)
{
	const struct ps_manager *m = b->m;

	if (m->view.shards[id].state != PS_MEMBER_UP)
		return false;
	for (uint32_t i = 0; i < b->position; i++)
		if (range->target[i] == id ||
		    (b->position < b->hosts &&
		     m->shards[range->target[i]].host == m->shards[id].host))
			return false;
	return true;
}

static bool
has_room(const struct balancer *b, uint32_t id)
{
	return b->loads[id] < b->share + (b->spare > 0);
}

static void
assign(struct balancer *b, struct ps_range_record *range, uint32_t id)
{
	b->spare -= b->loads[id]++ == b->share && b->spare > 0;
	range->target[b->position] = id;
}

static void
try_assign(struct balancer *b, struct ps_range_record *range, uint32_t id)
{
	if (range->target[b->position] == PS_NOBODY && id != PS_NOBODY && may_hold(b, range, id) &&
	    has_room(b, id))
		assign(b, range, id);
}

static void
assign_by_hash(struct balancer *b, uint32_t number)
{
	struct ps_range_record *range = &b->m->ranges[number];
	uint64_t best_score = 0;
	uint32_t best = PS_NOBODY;

	for (uint32_t id = 0; id < b->m->view.shard_count; id++) {
		uint64_t score = ps_position(((uint64_t)id << 32 | number) + 1) >> 2;

		score |= (uint64_t)has_room(b, id) << 63;
		score |= (uint64_t)(ps_placement_find(&b->m->view.ranges[number], id) >= 0) << 62;
		if (score >= best_score && may_hold(b, range, id)) {
			best_score = score;
			best = id;
		}
	}
	assert(best != PS_NOBODY); /* there are no more positions than shards that are up */
	assign(b, range, best);
}

static void
assign_position(struct balancer *b)
{
	struct ps_manager *m = b->m;
	uint32_t ranges = ps_view_ranges(&m->view);

	memset(b->loads, 0, m->view.shard_count * sizeof *b->loads);
	b->share = ranges / b->up;
	b->spare = ranges % b->up;
	for (struct ps_range_record *range = m->ranges; range < m->ranges + ranges; range++) {
		uint32_t before =
		    b->position < range->target_count ? range->target[b->position] : PS_NOBODY;

		range->target[b->position] = PS_NOBODY;
		try_assign(b, range, before);
	}
	for (uint32_t i = 0; i < ranges; i++)
		for (uint32_t copy = 0; copy < m->view.ranges[i].count; copy++)
			try_assign(b, &m->ranges[i], m->view.ranges[i].copies[copy]);
	for (uint32_t i = 0; i < ranges; i++)
		if (m->ranges[i].target[b->position] == PS_NOBODY)
			assign_by_hash(b, i);
}

static void
count_hosts(struct balancer *b)
{
	const struct ps_manager *m = b->m;
	uint64_t hosts[PS_MAX_COPIES] = { 0 };

	for (uint32_t id = 0; id < m->view.shard_count; id++) {
		uint32_t seen = 0;

		if (m->view.shards[id].state != PS_MEMBER_UP)
			continue;
		while (seen < b->hosts && hosts[seen] != m->shards[id].host)
			seen++;
		if (seen == b->hosts && seen < PS_MAX_COPIES)
			hosts[b->hosts++] = m->shards[id].host;
	}
}

void
ps_ranges_choose_targets(struct ps_manager *m)
{
	struct balancer b = { .m = m, .up = ps_shards_up(m) };
	uint32_t positions;

	if (ps_manager_resize(m, &b.loads, 0, m->view.shard_count, sizeof *b.loads) < 0)
		return;
	count_hosts(&b);
	positions = PS_MIN(m->view.replicas + 1, b.up);
	for (; b.position < positions; b.position++)
		assign_position(&b);
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++)
		m->ranges[i].target_count = positions;
	m->needs_targets = false;
	free(b.loads);
}
