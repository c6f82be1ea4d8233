#include "wire/proto/view.h"

#include <stdlib.h>

enum job_flag {
	FINAL_CHECKPOINT = 1,
	REOPENS = 2,
	WRITES_MODEL = 4,
	SAVES_MODEL = 8,
	CHECKPOINT_FAILED = 16
};

const char *
ps_phase_name(enum ps_phase phase)
{
	static const char *const names[] = {
		"none",    "gathering", "setup", "loading", "running",
		"writing", "stopping",  "done",  "failed",  "stopped"
	};

	return phase <= PS_PHASE_STOPPED ? names[phase] : "unknown";
}

const char *
ps_member_state_name(enum ps_member_state state)
{
	static const char *const names[] = { "absent", "up", "draining", "silent", "dead", "left" };

	return state <= PS_MEMBER_LEFT ? names[state] : "unknown";
}

int
ps_placement_find(const struct ps_placement *placement, uint32_t shard)
{
	for (uint32_t i = 0; i < placement->count; i++)
		if (placement->copies[i] == shard)
			return (int)i;
	return -1;
}

bool
ps_view_has_lost(const struct ps_view *view, const struct ps_placement *range)
{
	for (uint32_t i = 0; i < range->count; i++)
		if (view->shards[range->copies[i]].state < PS_MEMBER_DEAD)
			return false;
	return view->assigned;
}

const struct ps_table_entry *
ps_view_table(const struct ps_view *view, uint32_t id)
{
	for (uint32_t i = 0; i < view->table_count; i++)
		if (view->tables[i].id == id)
			return &view->tables[i];
	return NULL;
}

const struct ps_table_entry *
ps_view_table_named(const struct ps_view *view, const char *name, uint64_t owner)
{
	const struct ps_table_entry *published = NULL;

	for (uint32_t i = 0; i < view->table_count; i++) {
		const struct ps_table_entry *table = &view->tables[i];

		if (strcmp(table->name, name) != 0)
			continue;
		if (!table->is_staged)
			published = table;
		else if (table->owner == owner)
			return table;
	}
	return published;
}

bool
ps_table_is_staged(const struct ps_table_entry *table, uint64_t argument)
{
	(void)argument;
	return table->is_staged;
}

bool
ps_view_drop_tables(struct ps_view *view, ps_table_filter *filter, uint64_t argument)
{
	uint32_t count = view->table_count;

	view->table_count = 0;
	for (uint32_t i = 0; i < count; i++)
		if (!filter(&view->tables[i], argument))
			view->tables[view->table_count++] = view->tables[i];
	return view->table_count < count;
}

/* These are added to a table's width. */
#define OF_DOUBLES (UINT32_C(1) << 31)
#define OF_USER (UINT32_C(1) << 30)
#define IS_STAGED (UINT32_C(1) << 29)
#define HAS_OWNER (UINT32_C(1) << 28)

void
ps_table_entry_put(struct ps_buffer *out, const struct ps_table_entry *table)
{
	ps_put_u32(out, table->id);
	ps_put_u32(out, table->width | (table->doubles ? OF_DOUBLES : 0) |
	                    (table->of_model ? 0 : OF_USER) | (table->is_staged ? IS_STAGED : 0) |
	                    (table->owner ? HAS_OWNER : 0));
	ps_put_text(out, table->name);
	ps_put_text(out, table->rule);
	if (table->owner)
		ps_put_u64(out, table->owner);
}

void
ps_table_entry_get(struct ps_bytes *in, struct ps_table_entry *table)
{
	uint32_t width;

	*table = (struct ps_table_entry){ .id = ps_get_u32(in) };
	width = ps_get_u32(in);
	table->width = width % HAS_OWNER;
	table->doubles = width & OF_DOUBLES;
	table->of_model = !(width & OF_USER);
	table->is_staged = width & IS_STAGED;
	ps_get_text(in, table->name, sizeof table->name);
	ps_get_text(in, table->rule, sizeof table->rule);
	table->owner = width & HAS_OWNER ? ps_get_u64(in) : 0;
}

void *
ps_get_list(struct ps_bytes *in, size_t least_size, size_t item_size, uint32_t *count)
{
	void *items;

	*count = ps_get_count(in, least_size);
	items = *count <= PS_MAX_MEMBERS ? calloc(*count + 1, item_size) : NULL;
	if (!items) {
		in->failed = true;
		*count = 0;
	}
	return items;
}

static void
put_placement(struct ps_buffer *out, const struct ps_placement *placement)
{
	ps_put_u32(out, placement->epoch);
	ps_put_u32(out, placement->joiner);
	ps_put_u8(out, placement->sealed);
	ps_put_u8(out, (uint8_t)placement->count);
	ps_put(out, placement->copies, placement->count * sizeof *placement->copies);
}

static void
get_placement(struct ps_bytes *in, struct ps_placement *placement, uint32_t shard_count)
{
	placement->epoch = ps_get_u32(in);
	placement->joiner = ps_get_u32(in);
	placement->sealed = ps_get_u8(in);
	placement->count = ps_get_u8(in);
	if (placement->count + (placement->joiner != PS_NOBODY) > PS_MAX_COPIES ||
	    (placement->joiner != PS_NOBODY && placement->joiner >= shard_count))
		in->failed = true;
	for (uint32_t i = 0; i < placement->count && !in->failed; i++) {
		placement->copies[i] = ps_get_u32(in);
		in->failed |= placement->copies[i] >= shard_count;
	}
}

static void
put_job(struct ps_buffer *out, const struct ps_job_entry *job)
{
	ps_put_u32(out, job->number);
	ps_put_u8(out, job->phase);
	ps_put_text(out, job->name);
	ps_put_u64(out, job->run);
	ps_put_u32(out, job->staleness);
	ps_put_u32(out, job->leader);
	ps_put_u64(out, job->checkpoint_steps);
	ps_put_u8(out, (job->final_checkpoint ? FINAL_CHECKPOINT : 0) |
	                   (job->reopens ? REOPENS : 0) | (job->writes_model ? WRITES_MODEL : 0) |
	                   (job->saves_model ? SAVES_MODEL : 0) |
	                   (job->checkpoint_failure[0] ? CHECKPOINT_FAILED : 0));
	ps_put_u32(out, job->lane_count);
	for (uint32_t i = 0; i < job->lane_count; i++) {
		ps_put_u32(out, job->lanes[i].worker);
		ps_put_u32(out, job->lanes[i].part);
		ps_put_u32(out, job->lanes[i].parts);
	}
	ps_put_blob(out, job->writers, job->worker_count);
	ps_failure_put(out, &job->failure);
	if (job->checkpoint_failure[0])
		ps_put_text(out, job->checkpoint_failure);
}

static void
get_job(struct ps_bytes *in, struct ps_job_entry *job)
{
	uint8_t flags;

	job->number = ps_get_u32(in);
	job->phase = ps_get_u8(in);
	ps_get_text(in, job->name, sizeof job->name);
	job->run = ps_get_u64(in);
	job->staleness = ps_get_u32(in);
	job->leader = ps_get_u32(in);
	job->checkpoint_steps = ps_get_u64(in);
	flags = ps_get_u8(in);
	job->final_checkpoint = flags & FINAL_CHECKPOINT;
	job->reopens = flags & REOPENS;
	job->writes_model = flags & WRITES_MODEL;
	job->saves_model = flags & SAVES_MODEL;
	job->lanes = ps_get_list(in, 12, sizeof *job->lanes, &job->lane_count);
	for (uint32_t i = 0; i < job->lane_count; i++) {
		job->lanes[i].worker = ps_get_u32(in);
		job->lanes[i].part = ps_get_u32(in);
		job->lanes[i].parts = ps_get_u32(in);
	}
	job->writers = ps_get_list(in, 1, 1, &job->worker_count);
	for (uint32_t i = 0; i < job->worker_count; i++)
		job->writers[i] = ps_get_u8(in);
	ps_failure_get(in, &job->failure);
	if (flags & CHECKPOINT_FAILED)
		ps_get_text(in, job->checkpoint_failure, sizeof job->checkpoint_failure);
}

void
ps_view_put(struct ps_buffer *out, const struct ps_view *view)
{
	ps_put_u64(out, view->cluster);
	ps_put_u64(out, view->version);
	ps_put_u32(out, view->generation);
	ps_put_u8(out, (uint8_t)view->range_bits);
	ps_put_u8(out, (uint8_t)view->replicas);
	ps_put_u8(out, view->assigned);
	ps_put_u8(out, view->closing);
	ps_put_text(out, view->state);
	ps_put_text(out, view->loss);
	ps_put_u32(out, view->shard_count);
	for (uint32_t i = 0; i < view->shard_count; i++) {
		ps_put_u64(out, view->shards[i].token);
		ps_put_u8(out, view->shards[i].state);
		ps_put_text(out, view->shards[i].address);
	}
	ps_put_u32(out, ps_view_ranges(view));
	for (uint32_t i = 0; i < ps_view_ranges(view); i++)
		put_placement(out, &view->ranges[i]);
	ps_put_u32(out, view->table_count);
	for (uint32_t i = 0; i < view->table_count; i++)
		ps_table_entry_put(out, &view->tables[i]);
	put_job(out, &view->job);
	ps_failure_put(out, &view->previous_failure);
}

static void
get_shards_and_ranges(struct ps_bytes *in, struct ps_view *view)
{
	uint32_t ranges;

	view->shards = ps_get_list(in, 13, sizeof *view->shards, &view->shard_count);
	for (uint32_t i = 0; i < view->shard_count; i++) {
		view->shards[i].token = ps_get_u64(in);
		view->shards[i].state = ps_get_u8(in);
		ps_get_text(in, view->shards[i].address, sizeof view->shards[i].address);
	}
	view->ranges = ps_get_list(in, 10, sizeof *view->ranges, &ranges);
	if (view->range_bits < 1 || view->range_bits > PS_MAX_RANGE_BITS ||
	    ranges != ps_view_ranges(view) || view->replicas > PS_MAX_REPLICAS)
		in->failed = true;
	for (uint32_t i = 0; i < ranges; i++)
		get_placement(in, &view->ranges[i], view->shard_count);
}

void
ps_view_get(struct ps_bytes *in, struct ps_view *view)
{
	*view = (struct ps_view){ .cluster = ps_get_u64(in) };
	view->version = ps_get_u64(in);
	view->generation = ps_get_u32(in);
	view->range_bits = ps_get_u8(in);
	view->replicas = ps_get_u8(in);
	view->assigned = ps_get_u8(in);
	view->closing = ps_get_u8(in);
	ps_get_text(in, view->state, sizeof view->state);
	ps_get_text(in, view->loss, sizeof view->loss);
	get_shards_and_ranges(in, view);
	view->tables = ps_get_list(in, 16, sizeof *view->tables, &view->table_count);
	for (uint32_t i = 0; i < view->table_count; i++)
		ps_table_entry_get(in, &view->tables[i]);
	get_job(in, &view->job);
	ps_failure_get(in, &view->previous_failure);
	if (in->failed)
		ps_view_free(view);
}

void
ps_view_free(struct ps_view *view)
{
	free(view->ranges);
	free(view->shards);
	free(view->tables);
	free(view->job.lanes);
	free(view->job.writers);
	*view = (struct ps_view){ 0 };
}
