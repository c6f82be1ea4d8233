/*
 * Moving each range from where it is to its target by three safe steps: drop a copy; append one
 * that has caught up; reorder copies that are sealed and level.  The same steps fail over, add a
 * shard, drain one and restore the replica count.
 */
#include <assert.h>

#include "base/util.h"
#include "manager/core.h"

static void
new_epoch(struct ps_manager *m, struct ps_placement *placement)
{
	assert(placement->epoch <= m->view.version + 1);
	placement->epoch = (uint32_t)(m->view.version + 1);
	placement->joiner = PS_NOBODY;
	placement->sealed = false;
	ps_manager_view_changed(m);
}

int
ps_ranges_restart(struct ps_manager *m, uint32_t range_bits)
{
	struct ps_view *view = &m->view;
	uint32_t ranges = UINT32_C(1) << range_bits;

	if (ps_manager_resize(m, &view->ranges, 0, ranges, sizeof *view->ranges) < 0 ||
	    ps_manager_resize(m, &m->ranges, 0, ranges, sizeof *m->ranges) < 0)
		return -1;
	view->range_bits = range_bits;
	view->generation++;
	view->assigned = false;
	view->loss[0] = '\0';
	view->table_count = 0;
	ps_buffer_clear(&m->model_config);
	for (uint32_t i = 0; i < ranges; i++)
		new_epoch(m, &view->ranges[i]);
	return 0;
}

static void
reach_target(struct ps_manager *m, uint32_t range)
{
	struct ps_placement *placement = &m->view.ranges[range];

	memcpy(placement->copies, m->ranges[range].target, sizeof placement->copies);
	placement->count = m->ranges[range].target_count;
	new_epoch(m, placement);
}

void
ps_ranges_assign(struct ps_manager *m)
{
	ps_ranges_choose_targets(m);
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++)
		reach_target(m, i);
	m->view.assigned = true;
	m->view.loss[0] = '\0';
	m->awaited_shards = 1; /* after a loss, go on with those that are left */
}

const struct ps_table_entry *
ps_find_user_table(const struct ps_view *view)
{
	for (uint32_t i = 0; i < view->table_count; i++)
		if (ps_table_is_users(&view->tables[i]))
			return &view->tables[i];
	return NULL;
}

int
ps_ranges_recover(struct ps_manager *m)
{
	if (!m->view.loss[0] || !m->view.assigned || ps_find_user_table(&m->view))
		return 0;
	return ps_ranges_restart(m, m->view.range_bits);
}

void
ps_ranges_await_loading(struct ps_manager *m)
{
	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++) {
		m->ranges[i].loaded_count = 0;
		new_epoch(m, &m->view.ranges[i]);
	}
}

static bool
contains(const uint32_t *shards, uint32_t count, uint32_t shard)
{
	for (uint32_t i = 0; i < count; i++)
		if (shards[i] == shard)
			return true;
	return false;
}

void
ps_range_loaded(struct ps_manager *m, uint32_t range, uint32_t shard)
{
	struct ps_range_record *record = &m->ranges[range];

	if (contains(record->loaded, record->loaded_count, shard) ||
	    record->loaded_count == PS_MAX_COPIES)
		return;
	record->loaded[record->loaded_count++] = shard;
	m->needs_tick = true;
}

bool
ps_ranges_are_loaded(const struct ps_manager *m)
{
	for (uint32_t range = 0; range < ps_view_ranges(&m->view); range++)
		for (uint32_t i = 0; i < m->view.ranges[range].count; i++)
			if (!contains(m->ranges[range].loaded, m->ranges[range].loaded_count,
			              m->view.ranges[range].copies[i]))
				return false;
	return true;
}

void
ps_range_drop(struct ps_manager *m, uint32_t range, uint32_t shard)
{
	struct ps_placement *placement = &m->view.ranges[range];
	int position = ps_placement_find(placement, shard);

	if (position >= 0) {
		placement->count--;
		memmove(&placement->copies[position], &placement->copies[position + 1],
		        (placement->count - (uint32_t)position) * sizeof *placement->copies);
	}
	if (position >= 0 || placement->joiner == shard)
		new_epoch(m, placement);
}

static uint32_t
first_missing(const struct ps_placement *placement, const struct ps_range_record *record)
{
	for (uint32_t i = 0; i < record->target_count; i++)
		if (ps_placement_find(placement, record->target[i]) < 0)
			return record->target[i];
	return PS_NOBODY;
}

/* Whether the target is the chain with some copies left out. */
static bool
in_target_order(const struct ps_placement *placement, const struct ps_range_record *record)
{
	uint32_t matched = 0;

	for (uint32_t i = 0; i < placement->count && matched < record->target_count; i++)
		matched += placement->copies[i] == record->target[matched];
	return matched == record->target_count;
}

/* A target may be short only because a shard is silent.  It may return, so keep every copy. */
static bool
may_reach_target(const struct ps_manager *m, uint32_t range)
{
	uint32_t needed = PS_MIN(m->view.replicas + 1, m->view.ranges[range].count);

	if (m->ranges[range].target_count >= needed)
		return true;
	for (uint32_t id = 0; id < m->view.shard_count; id++)
		if (m->view.shards[id].state == PS_MEMBER_SILENT)
			return false;
	return true;
}

void
ps_range_ready(struct ps_manager *m, uint32_t range)
{
	struct ps_placement *placement = &m->view.ranges[range];
	const struct ps_range_record *record = &m->ranges[range];

	if (placement->joiner != PS_NOBODY) {
		assert(placement->count < PS_MAX_COPIES);
		placement->copies[placement->count++] = placement->joiner;
		new_epoch(m, placement);
	} else if (placement->sealed && !m->needs_targets && record->target_count > 0 &&
	           first_missing(placement, record) == PS_NOBODY && may_reach_target(m, range)) {
		reach_target(m, range);
	} else if (placement->sealed) {
		new_epoch(m, placement);
	}
}

/* However long a copy is silent, it is dropped only in favour of one that answers.  Return whether
 * every copy that is left does. */
static bool
drop_silent(struct ps_manager *m, uint32_t range)
{
	const struct ps_placement *placement = &m->view.ranges[range];
	bool has_successor = false, all_answer = true;

	for (uint32_t i = 0; i < placement->count; i++)
		has_successor |= ps_shard_may_take_over(m, placement->copies[i]);
	for (uint32_t i = placement->count; i-- > 0;) {
		if (m->view.shards[placement->copies[i]].state < PS_MEMBER_SILENT)
			continue;
		if (has_successor)
			ps_range_drop(m, range, placement->copies[i]);
		all_answer &= has_successor;
	}
	return all_answer;
}

static void
add_joiner(struct ps_manager *m, uint32_t range, uint32_t shard)
{
	struct ps_placement *placement = &m->view.ranges[range];
	const struct ps_range_record *record = &m->ranges[range];

	for (uint32_t i = placement->count; i-- > 0 && placement->count > m->view.replicas + 1;)
		if (!contains(record->target, record->target_count, placement->copies[i]))
			ps_range_drop(m, range, placement->copies[i]);
	new_epoch(m, placement);
	assert(placement->count < PS_MAX_COPIES);
	placement->joiner = shard;
}

static bool
at_target(const struct ps_placement *placement, const struct ps_range_record *record)
{
	return placement->count == record->target_count && in_target_order(placement, record);
}

static void
step_towards_target(struct ps_manager *m, uint32_t range)
{
	struct ps_placement *placement = &m->view.ranges[range];
	const struct ps_range_record *record = &m->ranges[range];
	uint32_t missing = first_missing(placement, record);

	if (placement->joiner != PS_NOBODY &&
	    !contains(record->target, record->target_count, placement->joiner))
		new_epoch(m, placement);
	if (placement->joiner != PS_NOBODY || placement->sealed || record->target_count == 0 ||
	    at_target(placement, record))
		return;
	if (missing != PS_NOBODY) {
		add_joiner(m, range, missing);
		return;
	}
	if (!may_reach_target(m, range))
		return;
	if (in_target_order(placement, record)) {
		reach_target(m, range);
	} else {
		new_epoch(m, placement);
		placement->sealed = true;
	}
}

void
ps_ranges_tick(struct ps_manager *m)
{
	const struct ps_view *view = &m->view;

	if (!view->assigned && ps_shards_up(m) >= m->awaited_shards)
		ps_ranges_assign(m);
	if (!view->assigned || view->closing)
		return;
	if (m->needs_targets)
		ps_ranges_choose_targets(m);
	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		if (view->ranges[i].count > 0 && drop_silent(m, i) &&
		    view->job.phase != PS_PHASE_LOADING)
			step_towards_target(m, i);
}

uint32_t
ps_ranges_moving(const struct ps_manager *m)
{
	uint32_t moving = 0;

	for (uint32_t i = 0; i < ps_view_ranges(&m->view); i++) {
		const struct ps_placement *placement = &m->view.ranges[i];

		moving += placement->count > 0 && m->ranges[i].target_count > 0 &&
		          !at_target(placement, &m->ranges[i]);
	}
	return moving;
}
