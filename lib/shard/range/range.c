#include "shard/range/range.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "store/rule/rule.h"
#include "store/rule/solver-command.h"

static void
free_tables(struct ps_range *range)
{
	for (uint32_t i = 0; i < range->table_count; i++)
		ps_rows_free(range->tables[i].rows);
	free(range->tables);
}

static int
adapt_tables(struct ps_range *range, const struct ps_range_env *env)
{
	const struct ps_view *view = env->view;
	struct ps_range_table *tables = calloc(view->table_count + 1, sizeof *tables);
	int result = 0;

	if (!tables)
		return -1;
	range->evicts = false;
	for (uint32_t i = 0; i < view->table_count; i++) {
		const struct ps_table_spec *spec = &env->specs[i];
		struct ps_range_table *kept = ps_range_table(range, view->tables[i].id);

		range->evicts |= spec->bounds.forget != 0;
		tables[i].id = view->tables[i].id;
		tables[i].width = spec->width;
		tables[i].state_width = (uint32_t)ps_state_width(spec);
		tables[i].rows =
		    kept ? kept->rows
		         : ps_rows_new(spec, range->number, view->range_bits, env->arena);
		if (kept)
			kept->rows = NULL;
		if (!tables[i].rows)
			result = -1;
	}
	free_tables(range);
	range->tables = tables;
	range->table_count = view->table_count;
	return result;
}

int
ps_range_follow_view(struct ps_range *range, const struct ps_range_env *env)
{
	const struct ps_job_entry *job = &env->view->job;

	if (range->job != job->number || range->lane_count != job->lane_count) {
		struct ps_lane_state *lanes = calloc(job->lane_count + 1, sizeof *lanes);

		if (!lanes)
			return -1;
		free(range->lanes);
		range->lanes = lanes;
		range->lane_count = job->lane_count;
		range->job = job->number;
		range->steps = 0;
		ps_buffer_free(&range->undo);
		ps_range_find_min_clock(range);
	}
	range->bits = env->view->range_bits;
	range->synchronous = job->staleness == 0;
	range->keeps_undo = range->synchronous && (!env->embedded || job->checkpoint_steps);
	return adapt_tables(range, env);
}

void
ps_range_clear(struct ps_range *range)
{
	free_tables(range);
	free(range->lanes);
	free(range->pushers);
	ps_buffer_free(&range->undo);
	*range = (struct ps_range){ .number = range->number };
}

void
ps_range_find_min_clock(struct ps_range *range)
{
	range->min_clock = UINT64_MAX;
	range->at_min_clock = 0;
	for (const struct ps_lane_state *lane = range->lanes;
	     lane < range->lanes + range->lane_count; lane++) {
		if (lane->ended || lane->clock > range->min_clock)
			continue;
		range->at_min_clock = lane->clock == range->min_clock ? range->at_min_clock + 1 : 1;
		range->min_clock = lane->clock;
	}
}

static size_t
pusher_index(const struct ps_range *range, uint64_t token)
{
	size_t low = 0, high = range->pusher_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (range->pushers[middle].token < token)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
ps_range_has_push(const struct ps_range *range, uint64_t token, uint64_t sequence)
{
	size_t at = pusher_index(range, token);

	return at < range->pusher_count && range->pushers[at].token == token &&
	       sequence <= range->pushers[at].sequence;
}

static int
remember_push(struct ps_range *range, uint64_t token, uint64_t sequence)
{
	size_t at = pusher_index(range, token);

	if (at == range->pusher_count || range->pushers[at].token != token) {
		if (PS_RESERVE(range->pushers, range->pusher_capacity, range->pusher_count + 1) < 0)
			return -1;
		memmove(&range->pushers[at + 1], &range->pushers[at],
		        (range->pusher_count++ - at) * sizeof *range->pushers);
	}
	range->pushers[at] = (struct ps_pusher){ token, sequence };
	return 0;
}

/* The table that a slice fits, or NULL: a copy may already have dropped it. */
static struct ps_range_table *
table_for(const struct ps_range *range, const struct ps_slice *slice, bool states)
{
	struct ps_range_table *table = ps_range_table(range, slice->table);

	return table && slice->width == (states ? table->state_width : table->width) ? table : NULL;
}

enum ps_outcome
ps_range_admit(const struct ps_range *range, const struct ps_slices *slices, bool states,
               bool is_full)
{
	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++) {
		const struct ps_range_table *table = table_for(range, s, states);

		if (!table)
			return PS_PART_NO_TABLE;
		if (is_full && !ps_rows_contain(table->rows, s->positions, s->count))
			return PS_PART_FULL;
	}
	return PS_PART_DONE;
}

/* Lay out the undo log for a step; the push fills in the values of *undo. */
static int
prepare_undo(struct ps_range *range, const struct ps_slices *step, struct ps_slices *undo)
{
	undo->count = 0;
	for (const struct ps_slice *s = step->items; s < step->items + step->count; s++) {
		const struct ps_range_table *table = table_for(range, s, false);

		if (table)
			undo->items[undo->count++] =
			    (struct ps_slice){ .table = s->table,
				               .count = s->count,
				               .width = ps_rows_undo_width(table->rows),
				               .positions = s->positions };
	}
	range->undo_clock = range->min_clock;
	return ps_slices_store(&range->undo, undo);
}

static struct ps_rows *
rows_of(void *range, uint32_t id)
{
	const struct ps_range_table *table = ps_range_table(range, id);

	return table ? table->rows : NULL;
}

/* What is stored is each command's results. */
static int
run_commands(struct ps_range *range, struct ps_rows *rows, const struct ps_slice *s, float *before)
{
	union ps_solver_command command;
	union ps_solver_sums results;

	for (size_t i = 0; i < s->count; i++) {
		memcpy(&command, s->values + i * s->width, sizeof command);
		if (ps_solver_command_run(&command, &results, range->bits, rows_of, range) < 0 ||
		    ps_rows_push(rows, &s->positions[i], 1, (const void *)&results, NULL,
		                 before ? before + i * s->width : NULL) < 0)
			return -1;
	}
	return 0;
}

static int
push_slice(struct ps_range *range, struct ps_rows *rows, const struct ps_slice *s, float *before)
{
	if (ps_rows_spec(rows)->rule == &ps_rule_commands && s->width == 2 * PS_COMMAND_DOUBLES)
		return run_commands(range, rows, s, before);
	if (ps_rows_spec(rows)->rule == &ps_rule_pages && ps_topics_recount(range, s, 1) < 0)
		return -1;
	return ps_rows_push(rows, s->positions, s->count, s->values, s->hints, before);
}

static int
change_rows(struct ps_range *range, const struct ps_update *update, bool undoable)
{
	const struct ps_slices *slices = update->slices;
	bool states = update->kind == PS_UPDATE_PUT;
	struct ps_slices undo;
	uint32_t undone = 0;

	if (undoable && prepare_undo(range, slices, &undo) < 0)
		return -1;
	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++) {
		struct ps_range_table *table = table_for(range, s, states);
		float *before;

		if (!table)
			continue;
		before = undoable ? (float *)undo.items[undone++].values : NULL;
		if ((states ? ps_rows_put(table->rows, s->positions, s->count, s->values)
		            : push_slice(range, table->rows, s, before)) < 0)
			return -1;
	}
	return 0;
}

static void
advance_lanes(struct ps_range *range, const struct ps_update *update)
{
	for (uint32_t i = 0; i < update->advance_count; i++) {
		const struct ps_lane_advance *advance = &update->advances[i];
		struct ps_lane_state after = advance->after;

		if (advance->lane >= range->lane_count)
			continue;
		range->at_min_clock -= range->lanes[advance->lane].clock == range->min_clock;
		ps_cursor_count_step(&after.cursor, &range->lanes[advance->lane].cursor);
		range->lanes[advance->lane] = after;
	}
	if (range->at_min_clock > 0)
		return;
	ps_range_find_min_clock(range);
	range->steps =
	    range->synchronous || range->at_min_clock == 0 ? range->steps + 1 : range->min_clock;
}

/* Rows age by how much input the lanes report, on which all copies agree. */
static int
begin_step(struct ps_range *range, const struct ps_update *update)
{
	uint64_t input_rows = 0;

	for (uint32_t i = 0; i < update->advance_count; i++) {
		const struct ps_lane_advance *advance = &update->advances[i];
		uint64_t after = advance->after.cursor.rows;

		if (advance->lane < range->lane_count)
			input_rows +=
			    after - PS_MIN(after, range->lanes[advance->lane].cursor.rows);
	}
	for (uint32_t t = 0; t < range->table_count; t++)
		if (ps_rows_begin_step(range->tables[t].rows, input_rows) < 0)
			return -1;
	return 0;
}

int
ps_range_apply(struct ps_range *range, const struct ps_update *update)
{
	bool clocked = update->kind == PS_UPDATE_STEP && update->job == range->job;
	bool ages = clocked && range->evicts;

	range->updates++;
	if (update->kind == PS_UPDATE_CONFIRM)
		return 0;
	if ((ages && begin_step(range, update) < 0) ||
	    change_rows(range, update, clocked && range->keeps_undo) < 0)
		return -1;
	for (uint32_t t = 0; ages && t < range->table_count; t++)
		ps_rows_end_step(range->tables[t].rows);
	if (clocked)
		advance_lanes(range, update);
	range->pushes += range->number == 0 && clocked ? update->advance_count : update->counts;
	return update->kind == PS_UPDATE_STEP
	           ? 0
	           : remember_push(range, update->token, update->sequence);
}
