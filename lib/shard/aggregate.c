/* Adding the lanes' pushes of one step.  The order is fixed, so the sum's bits are too. */
#include <stdlib.h>

#include "base/array.h"
#include "shard/core.h"
#include "store/rule/rule.h"

struct totals {
	size_t slices, keys, values;
};

static int
collect(struct ps_aggregator *aggregator, const struct ps_replica *r, struct ps_update *update,
        struct totals *totals)
{
	struct ps_slices push;

	if (PS_RESERVE(aggregator->advances, aggregator->advance_capacity, r->inbox_count) < 0)
		return -1;
	update->advances = aggregator->advances;
	for (uint32_t lane = 0; lane < r->inbox_count; lane++) {
		const struct ps_inbox *inbox = &r->inboxes[lane];

		if (!inbox->has_buffered_push)
			continue;
		aggregator->advances[update->advance_count++] =
		    (struct ps_lane_advance){ lane, inbox->after };
		ps_slices_of(&inbox->push, &push);
		if (PS_RESERVE(aggregator->slices, aggregator->slice_capacity,
		               totals->slices + push.count) < 0)
			return -1;
		for (const struct ps_slice *s = push.items; s < push.items + push.count; s++) {
			aggregator->slices[totals->slices++] = *s;
			totals->keys += s->count;
			totals->values += (size_t)s->count * s->width;
		}
	}
	return 0;
}

/* List a table's keys in lane order, with its rows side by side in `rows`. */
static size_t
concatenate(struct ps_aggregator *aggregator, size_t slice_count, uint32_t table, float *rows)
{
	size_t count = 0;

	for (const struct ps_slice *s = aggregator->slices; s < aggregator->slices + slice_count;
	     s++) {
		if (s->table != table)
			continue;
		memcpy(rows + count * s->width, s->values,
		       (size_t)s->count * s->width * sizeof *rows);
		for (uint32_t i = 0; i < s->count; i++, count++)
			aggregator->items[count] =
			    (struct ps_sort_item){ s->positions[i], (uint32_t)count };
	}
	return count;
}

int
ps_aggregate_step(struct ps_aggregator *aggregator, const struct ps_replica *r,
                  struct ps_slices *sum, struct ps_update *update)
{
	struct totals totals = { 0 };
	size_t keys = 0, values = 0;

	if (collect(aggregator, r, update, &totals) < 0 ||
	    PS_RESERVE(aggregator->items, aggregator->item_capacity, 2 * totals.keys) < 0 ||
	    PS_RESERVE(aggregator->positions, aggregator->position_capacity, totals.keys) < 0 ||
	    PS_RESERVE(aggregator->values, aggregator->value_capacity, 2 * totals.values) < 0)
		return -1;
	sum->count = 0;
	update->slices = sum;
	for (uint32_t t = 0; totals.keys > 0 && t < r->range.table_count; t++) {
		const struct ps_range_table *table = &r->range.tables[t];
		bool doubles = ps_rows_spec(table->rows)->rule->doubles;
		float *rows = aggregator->values + totals.values;
		size_t count = concatenate(aggregator, totals.slices, table->id, rows);

		if (count == 0)
			continue;
		ps_sort(aggregator->items, aggregator->items + count, count);
		count = ps_sum_sorted(aggregator->items, count, rows, table->width, doubles,
		                      aggregator->positions + keys, aggregator->values + values);
		sum->items[sum->count++] =
		    (struct ps_slice){ .table = table->id,
			               .count = (uint32_t)count,
			               .width = table->width,
			               .positions = aggregator->positions + keys,
			               .values = aggregator->values + values };
		keys += count;
		values += count * table->width;
	}
	return 0;
}

void
ps_aggregator_free(struct ps_aggregator *aggregator)
{
	free(aggregator->slices);
	free(aggregator->advances);
	free(aggregator->items);
	free(aggregator->positions);
	free(aggregator->values);
}
