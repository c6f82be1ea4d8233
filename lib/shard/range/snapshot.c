#include "base/array.h"
#include "shard/range/range.h"

static void
code_progress(struct ps_coder c, struct ps_range *range, bool is_checkpoint)
{
	uint32_t number = range->number;

	ps_code_u32(c, &number);
	ps_code_u32(c, &range->job);
	ps_code_u64(c, &range->updates);
	ps_code_require(c, number == range->number);
	ps_code_require(c, range->updates <= INT64_MAX); /* the count must never wrap */
	ps_code_u64(c, &range->steps);
	PS_CODE_LIST(c, range->lanes, range->lane_count, 57);
	for (uint32_t i = 0; i < range->lane_count; i++)
		(is_checkpoint ? ps_lane_state_code : ps_lane_state_code_counted)(c,
		                                                                  &range->lanes[i]);
}

static void
save_table(const struct ps_range_table *table, struct ps_buffer *out)
{
	size_t size_at;
	uint64_t size;

	ps_put_u64(out, table->id);
	size_at = out->size;
	ps_put_u64(out, 0);
	ps_rows_encode(table->rows, out);
	size = out->size - size_at - sizeof size;
	if (!out->failed)
		memcpy(out->data + size_at, &size, sizeof size);
}

void
ps_range_save(const struct ps_range *range, bool as_checkpoint, struct ps_buffer *out)
{
	struct ps_slices undo;

	code_progress((struct ps_coder){ .out = out }, (struct ps_range *)range, as_checkpoint);
	ps_put_u32(out, (uint32_t)range->pusher_count);
	ps_put(out, range->pushers, range->pusher_count * sizeof *range->pushers);
	ps_put_padding(out);
	ps_put_u64(out, range->undo_clock);
	ps_slices_of(&range->undo, &undo);
	ps_slices_put(out, &undo);
	ps_put_u32(out, range->table_count);
	ps_put_padding(out);
	for (uint32_t i = 0; i < range->table_count; i++)
		save_table(&range->tables[i], out);
}

static int
load_clocks(struct ps_range *range, struct ps_bytes *in, bool resuming)
{
	struct ps_coder reader = { .in = in };
	uint32_t pushers;

	code_progress(reader, range, resuming);
	pushers = ps_get_count(in, sizeof *range->pushers);
	if (PS_RESERVE(range->pushers, range->pusher_capacity, pushers) < 0)
		return -1;
	range->pusher_count = pushers;
	ps_code_raw(reader, range->pushers, pushers * sizeof *range->pushers);
	ps_get_padding(in);
	return in->failed ? -1 : 0;
}

static int
load_undo(struct ps_range *range, struct ps_bytes *in, uint32_t table_shift)
{
	struct ps_slices undo;

	range->undo_clock = ps_get_u64(in);
	ps_slices_get(in, &undo);
	for (uint32_t i = 0; i < undo.count; i++) {
		undo.items[i].table += table_shift;
		in->failed |= !undo.items[i].positions;
	}
	ps_slices_put(&range->undo, &undo);
	return in->failed || range->undo.failed ? -1 : 0;
}

static int
load_tables(struct ps_range *range, struct ps_bytes *in, uint32_t table_shift,
            const struct ps_view *resuming)
{
	uint32_t count = ps_get_count(in, 16);

	ps_get_padding(in);
	for (uint32_t i = 0; i < count && !in->failed; i++) {
		struct ps_range_table *table =
		    ps_range_table(range, (uint32_t)ps_get_u64(in) + table_shift);
		uint64_t size = ps_get_u64(in);
		struct ps_bytes rows = ps_bytes_of(ps_get_array(in, size, 1), size);

		if (in->failed || !table)
			continue; /* dropped since the snapshot was made */
		if (resuming && ps_view_table(resuming, table->id)->owner != resuming->job.run)
			continue; /* not the job's, so its id means nothing here */
		if (size % 8 || ps_rows_count(table->rows) > 0 ||
		    ps_rows_decode(table->rows, &rows) < 0) {
			in->failed = size % 8 || rows.failed;
			return -1;
		}
	}
	in->failed = !ps_bytes_done(in);
	return in->failed ? -1 : 0;
}

int
ps_range_load(struct ps_range *range, const struct ps_range_env *env, struct ps_bytes *in)
{
	ps_range_clear(range);
	if (load_clocks(range, in, false) < 0 || load_undo(range, in, 0) < 0)
		return -1;
	ps_range_find_min_clock(range);
	return ps_range_follow_view(range, env) < 0 ? -1 : load_tables(range, in, 0, NULL);
}

int
ps_range_resume(struct ps_range *range, const struct ps_view *view, struct ps_bytes *in,
                uint32_t table_shift)
{
	struct ps_range stored = { .number = range->number };
	int result = load_clocks(&stored, in, true);

	in->failed |= result == 0 && stored.lane_count != range->lane_count;
	for (uint32_t i = 0; result == 0 && !in->failed && i < range->lane_count; i++) {
		range->lanes[i] = stored.lanes[i];
		range->lanes[i].ended &= !view->job.reopens;
	}
	range->steps = stored.steps;
	ps_range_clear(&stored);
	ps_range_find_min_clock(range);
	if (result < 0 || in->failed || load_undo(range, in, table_shift) < 0)
		return -1;
	return load_tables(range, in, table_shift, view);
}
