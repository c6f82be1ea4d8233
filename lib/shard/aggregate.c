/* Adding the lanes' pushes of one step.  The order is fixed, so the sum's bits are too. */
#include <stdlib.h>

#include "base/array.h"
#include "shard/core.h"
#include "store/rule/rule.h"

struct totals {
	size_t slices, keys, values;
};

static int
collect(struct ps_aggregator *space, const struct ps_replica *h, struct ps_update *update,
        struct totals *totals)
{
	struct ps_slices push;

	if (PS_RESERVE(space->advances, space->advance_capacity, h->inbox_count) < 0)
		return -1;
	update->advances = space->advances;
	for (uint32_t lane = 0; lane < h->inbox_count; lane++) {
		const struct ps_inbox *inbox = &h->inboxes[lane];

		if (!inbox->holds_push)
			continue;
		space->advances[update->advance_count++] =
		    (struct ps_lane_advance){ lane, inbox->after };
		ps_slices_of(&inbox->push, &push);
		if (PS_RESERVE(space->slices, space->slice_capacity, totals->slices + push.count) <
		    0)
			return -1;
		for (const struct ps_slice *s = push.items; s < push.items + push.count; s++) {
			space->slices[totals->slices++] = *s;
			totals->keys += s->count;
			totals->values += (size_t)s->count * s->width;
		}
	}
	return 0;
}

/* List a table's keys in lane order, with its rows side by side in `rows`. */
static size_t
line_up(struct ps_aggregator *space, size_t slice_count, uint32_t table, float *rows)
{
	size_t count = 0;

	for (const struct ps_slice *s = space->slices; s < space->slices + slice_count; s++) {
		if (s->table != table)
			continue;
		memcpy(rows + count * s->width, s->values,
		       (size_t)s->count * s->width * sizeof *rows);
		for (uint32_t i = 0; i < s->count; i++, count++)
			space->items[count] =
			    (struct ps_sort_item){ s->positions[i], (uint32_t)count };
	}
	return count;
}

int
ps_aggregate_step(struct ps_aggregator *space, const struct ps_replica *h, struct ps_slices *sum,
                  struct ps_update *update)
{
	struct totals totals = { 0 };
	size_t keys = 0, values = 0;

	if (collect(space, h, update, &totals) < 0 ||
	    PS_RESERVE(space->items, space->item_capacity, 2 * totals.keys) < 0 ||
	    PS_RESERVE(space->positions, space->position_capacity, totals.keys) < 0 ||
	    PS_RESERVE(space->values, space->value_capacity, 2 * totals.values) < 0)
		return -1;
	sum->count = 0;
	update->slices = sum;
	for (uint32_t t = 0; totals.keys > 0 && t < h->range.table_count; t++) {
		const struct ps_range_table *table = &h->range.tables[t];
		bool doubles = ps_rows_spec(table->rows)->rule->doubles;
		float *rows = space->values + totals.values;
		size_t count = line_up(space, totals.slices, table->id, rows);

		if (count == 0)
			continue;
		ps_sort(space->items, space->items + count, count);
		count = (doubles ? ps_sum_sorted_doubles
		                 : ps_sum_sorted)(space->items, count, rows, table->width,
		                                  space->positions + keys, space->values + values);
		sum->items[sum->count++] = (struct ps_slice){ .table = table->id,
			                                      .count = (uint32_t)count,
			                                      .width = table->width,
			                                      .positions = space->positions + keys,
			                                      .values = space->values + values };
		keys += count;
		values += count * table->width;
	}
	return 0;
}

void
ps_aggregator_free(struct ps_aggregator *space)
{
	free(space->slices);
	free(space->advances);
	free(space->items);
	free(space->positions);
	free(space->values);
}
