/*
 * When a member was last heard, and how long a shard may be silent before its replicas take over.
 * That time follows the gaps between heartbeats that have been seen lately, so a slow link or a
 * busy machine lengthens it, up to PS_SILENT_US.  Only speed depends on it: a shard that is
 * replaced by mistake is fenced by its epochs.
 */
#include "base/util.h"
#include "manager/core.h"

#define FAST_BEAT_US (50 * PS_MILLISECOND)
#define GAP_MEMORY_US (20 * PS_SECOND) /* in which the longest gap fades to about a third */

enum {
	GAP_FACTOR = 3,
	MIN_HEARTBEATS = 8 /* fewer say too little about the gaps */
};

/* Before the first heartbeat there is no gap, and one that outlasts PS_SILENT_US is an outage:
 * more patience would not have helped. */
static void
record_gap(struct ps_liveness *liveness, int64_t gap_us)
{
	if (liveness->heartbeats++ == 0 || gap_us > PS_SILENT_US)
		return;
	liveness->longest_gap_us -= liveness->longest_gap_us * gap_us / GAP_MEMORY_US;
	liveness->longest_gap_us = PS_MAX(liveness->longest_gap_us, gap_us);
}

void
ps_member_heard(struct ps_liveness *liveness, int64_t now_us)
{
	record_gap(liveness, now_us - liveness->heard_us);
	if (now_us - liveness->heard_us >= PS_STABLE_US)
		liveness->stable_from_us = now_us + PS_STABLE_US;
	liveness->heard_us = now_us;
}

/* The manager of a large cluster could not keep up with the heartbeats. */
static bool
fails_over_fast(const struct ps_manager *m)
{
	return m->view.replicas > 0 && !ps_view_is_large(&m->view);
}

int64_t
ps_heartbeat_interval_us(const struct ps_manager *m, uint64_t token)
{
	return fails_over_fast(m) && ps_shard_of(m, token) != PS_NOBODY ? FAST_BEAT_US
	                                                                : PS_HEARTBEAT_US;
}

/* Whether a silence is much longer than the gaps that this member has had. */
static bool
is_unusual(const struct ps_liveness *liveness, int64_t silence_us)
{
	return liveness->heartbeats >= MIN_HEARTBEATS &&
	       silence_us > GAP_FACTOR * liveness->longest_gap_us;
}

/* A copy that was heard all through the silence shows that it was not the manager, its link or
 * the whole machine that paused. */
static bool
has_steady_copy(const struct ps_manager *m, const struct ps_placement *range, int64_t silence_us)
{
	for (uint32_t i = 0; i < range->count; i++) {
		const struct ps_liveness *copy = &m->shards[range->copies[i]].liveness;

		if (ps_shard_may_take_over(m, range->copies[i]) && is_unusual(copy, silence_us) &&
		    silence_us > GAP_FACTOR * (m->net->now_us - copy->heard_us))
			return true;
	}
	return false;
}

bool
ps_shard_is_replaceable(const struct ps_manager *m, uint32_t id, int64_t silence_us)
{
	const struct ps_view *view = &m->view;
	bool is_needed = false;

	if (!fails_over_fast(m) || !is_unusual(&m->shards[id].liveness, silence_us))
		return false;
	for (const struct ps_placement *p = view->ranges; p < view->ranges + ps_view_ranges(view);
	     p++) {
		if (ps_placement_find(p, id) < 0 && p->joiner != id)
			continue;
		if (!has_steady_copy(m, p, silence_us))
			return false;
		is_needed = true;
	}
	return is_needed;
}
