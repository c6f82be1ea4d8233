/*
 * Consistent hashing with bounded loads.  Each place in the chain is dealt in turn, in equal
 * shares.  A range stays where it is while that shard has room; the rest go to the shard with
 * room that ranks highest for them (rendezvous hashing).  So a change of one shard in n moves
 * about 1/n of the ranges.
 */
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "manager/core.h"

struct deal {
	struct ps_manager *m;
	uint32_t *loads; /* by shard id */
	uint32_t up, hosts;
	uint32_t place, share, spare; /* spare: how many shards may yet have one over their share */
};

static bool
may_hold(const struct deal *deal, const struct ps_range_record *range, uint32_t id)
{
	const struct ps_manager *m = deal->m;

	if (m->view.shards[id].state != PS_MEMBER_UP)
		return false;
	for (uint32_t i = 0; i < deal->place; i++)
		if (range->target[i] == id ||
		    (deal->place < deal->hosts &&
		     m->shards[range->target[i]].host == m->shards[id].host))
			return false;
	return true;
}

static bool
has_room(const struct deal *deal, uint32_t id)
{
	return deal->loads[id] < deal->share + (deal->spare > 0);
}

static void
give(struct deal *deal, struct ps_range_record *range, uint32_t id)
{
	deal->spare -= deal->loads[id]++ == deal->share && deal->spare > 0;
	range->target[deal->place] = id;
}

static void
offer(struct deal *deal, struct ps_range_record *range, uint32_t id)
{
	if (range->target[deal->place] == PS_NOBODY && id != PS_NOBODY &&
	    may_hold(deal, range, id) && has_room(deal, id))
		give(deal, range, id);
}

static void
give_by_hash(struct deal *deal, uint32_t number)
{
	struct ps_range_record *range = &deal->m->ranges[number];
	uint64_t best_score = 0;
	uint32_t best = PS_NOBODY;

	for (uint32_t id = 0; id < deal->m->view.shard_count; id++) {
		uint64_t score = ps_position(((uint64_t)id << 32 | number) + 1) >> 2;

		score |= (uint64_t)has_room(deal, id) << 63;
		score |= (uint64_t)(ps_placement_find(&deal->m->view.ranges[number], id) >= 0)
		         << 62;
		if (score >= best_score && may_hold(deal, range, id)) {
			best_score = score;
			best = id;
		}
	}
	give(deal, range, best);
}

static void
deal_place(struct deal *deal)
{
	struct ps_manager *m = deal->m;
	uint32_t ranges = ps_view_ranges(&m->view);

	memset(deal->loads, 0, m->view.shard_count * sizeof *deal->loads);
	deal->share = ranges / deal->up;
	deal->spare = ranges % deal->up;
	for (struct ps_range_record *range = m->ranges; range < m->ranges + ranges; range++) {
		uint32_t before =
		    deal->place < range->target_count ? range->target[deal->place] : PS_NOBODY;

		range->target[deal->place] = PS_NOBODY;
		offer(deal, range, before);
	}
	for (uint32_t i = 0; i < ranges; i++)
		for (uint32_t copy = 0; copy < m->view.ranges[i].count; copy++)
			offer(deal, &m->ranges[i], m->view.ranges[i].copies[copy]);
	for (uint32_t i = 0; i < ranges; i++)
		if (m->ranges[i].target[deal->place] == PS_NOBODY)
			give_by_hash(deal, i);
}

static void
count_shards(struct deal *deal)
{
	const struct ps_manager *m = deal->m;
	uint64_t hosts[PS_MAX_COPIES] = { 0 };

	for (uint32_t id = 0; id < m->view.shard_count; id++) {
		uint32_t seen = 0;

		if (m->view.shards[id].state != PS_MEMBER_UP)
			continue;
		deal->up++;
		while (seen < deal->hosts && hosts[seen] != m->shards[id].host)
			seen++;
		if (seen == deal->hosts && seen < PS_MAX_COPIES)
			hosts[deal->hosts++] = m->shards[id].host;
	}
}

void
ps_ranges_choose_targets(struct ps_manager *m)
{
	struct deal deal = { .m = m };
	uint32_t places;

	if (ps_manager_resize(m, &deal.loads, 0, m->view.shard_count, sizeof *deal.loads) < 0)
		return;
	count_shards(&deal);
	places = PS_MIN(m->view.replicas + 1, deal.up);
	for (; deal.place < places; deal.place++)
		deal_place(&deal);
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++)
		m->ranges[i].target_count = places;
	m->retarget = false;
	free(deal.loads);
}
