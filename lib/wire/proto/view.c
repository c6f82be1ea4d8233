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
ps_table_entry_code(struct ps_coder c, struct ps_table_entry *table)
{
	uint32_t width = table->width | (table->doubles ? OF_DOUBLES : 0) |
	                 (table->of_model ? 0 : OF_USER) | (table->is_staged ? IS_STAGED : 0) |
	                 (table->owner ? HAS_OWNER : 0);

	ps_code_u32(c, &table->id);
	ps_code_u32(c, &width);
	if (c.in) {
		table->width = width % HAS_OWNER;
		table->doubles = width & OF_DOUBLES;
		table->of_model = !(width & OF_USER);
		table->is_staged = width & IS_STAGED;
	}
	ps_code_text(c, table->name, sizeof table->name);
	ps_code_text(c, table->rule, sizeof table->rule);
	if (width & HAS_OWNER)
		ps_code_u64(c, &table->owner);
}

static void
code_placement(struct ps_coder c, struct ps_placement *p, uint32_t shard_count)
{
	ps_code_u32(c, &p->epoch);
	ps_code_u32(c, &p->joiner);
	ps_code_flag(c, &p->sealed);
	ps_code_u32_as_u8(c, &p->count);
	ps_code_require(c, p->count + (p->joiner != PS_NOBODY) <= PS_MAX_COPIES);
	ps_code_require(c, p->joiner == PS_NOBODY || p->joiner < shard_count);
	for (uint32_t i = 0; i < p->count && i < PS_MAX_COPIES; i++) {
		ps_code_u32(c, &p->copies[i]);
		ps_code_require(c, p->copies[i] < shard_count);
	}
}

static void
code_job(struct ps_coder c, struct ps_job_entry *job)
{
	uint8_t flags = (job->final_checkpoint ? FINAL_CHECKPOINT : 0) |
	                (job->reopens ? REOPENS : 0) | (job->writes_model ? WRITES_MODEL : 0) |
	                (job->saves_model ? SAVES_MODEL : 0) |
	                (job->checkpoint_failure[0] ? CHECKPOINT_FAILED : 0);

	ps_code_u32(c, &job->number);
	ps_code_u8(c, &job->phase);
	ps_code_text(c, job->name, sizeof job->name);
	ps_code_u64(c, &job->run);
	ps_code_u32(c, &job->staleness);
	ps_code_u32(c, &job->leader);
	ps_code_u64(c, &job->checkpoint_steps);
	ps_code_u8(c, &flags);
	if (c.in) {
		job->final_checkpoint = flags & FINAL_CHECKPOINT;
		job->reopens = flags & REOPENS;
		job->writes_model = flags & WRITES_MODEL;
		job->saves_model = flags & SAVES_MODEL;
	}
	PS_CODE_LIST(c, job->lanes, job->lane_count, 12);
	for (uint32_t i = 0; i < job->lane_count; i++) {
		ps_code_u32(c, &job->lanes[i].worker);
		ps_code_u32(c, &job->lanes[i].part);
		ps_code_u32(c, &job->lanes[i].parts);
	}
	PS_CODE_LIST(c, job->writers, job->worker_count, 1);
	ps_code_raw(c, job->writers, job->worker_count);
	ps_failure_code(c, &job->failure);
	if (flags & CHECKPOINT_FAILED)
		ps_code_text(c, job->checkpoint_failure, sizeof job->checkpoint_failure);
}

void
ps_view_code(struct ps_coder c, struct ps_view *view)
{
	uint32_t ranges = ps_view_ranges(view);

	ps_code_u64(c, &view->cluster);
	ps_code_u64(c, &view->version);
	ps_code_u32(c, &view->generation);
	ps_code_u32_as_u8(c, &view->range_bits);
	ps_code_u32_as_u8(c, &view->replicas);
	ps_code_flag(c, &view->assigned);
	ps_code_flag(c, &view->closing);
	ps_code_text(c, view->state, sizeof view->state);
	ps_code_text(c, view->loss, sizeof view->loss);
	PS_CODE_LIST(c, view->shards, view->shard_count, 13);
	for (uint32_t i = 0; i < view->shard_count; i++) {
		ps_code_u64(c, &view->shards[i].token);
		ps_code_u8(c, &view->shards[i].state);
		ps_code_text(c, view->shards[i].address, sizeof view->shards[i].address);
	}
	PS_CODE_LIST(c, view->ranges, ranges, 10);
	ps_code_require(c, view->range_bits >= 1 && view->range_bits <= PS_MAX_RANGE_BITS &&
	                       ranges == ps_view_ranges(view) && view->replicas <= PS_MAX_REPLICAS);
	for (uint32_t i = 0; i < ranges; i++)
		code_placement(c, &view->ranges[i], view->shard_count);
	PS_CODE_LIST(c, view->tables, view->table_count, 16);
	for (uint32_t i = 0; i < view->table_count; i++)
		ps_table_entry_code(c, &view->tables[i]);
	code_job(c, &view->job);
	ps_failure_code(c, &view->previous_failure);
	if (c.in && c.in->failed)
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
