/*
 * Each key gets its rank in the sum, to which the values are then added lane by lane.  The lanes'
 * keys are sorted already, so a few lanes are merged in pairs, and the results in pairs again. Many
 * have most keys in common, and it is cheaper to find the distinct ones and sort only those.
 */
#include "shard/aggregate.h"

#include "base/sort.h"
#include "base/util.h"
#include "store/rule/rule.h"

enum {
	MAX_LEVELS = 4,
	MAX_MERGED = 1 << MAX_LEVELS, /* lists */
	LISTS_AHEAD = 2
};

/* Where one table's sum goes. */
struct sum_space {
	uint64_t *positions;
	uint32_t *hints;
	float *values;
};

void
ps_aggregator_add(struct ps_aggregator *a, struct ps_lane_advance advance,
                  const struct ps_slices *push)
{
	ps_put(&a->advances, &advance, sizeof advance);
	ps_put(&a->slices, push->items, push->count * sizeof *push->items);
}

/* Replace the lists by half as many, side by side in `merged`; return the keys in those. */
static size_t
merge_level(struct ps_sorted_keys *lists, size_t list_count, uint64_t *merged, uint32_t *ranks)
{
	size_t total = 0;

	for (size_t i = 0; i < list_count; i += 2) {
		struct ps_sorted_keys a = lists[i], b = i + 1 < list_count
		                                            ? lists[i + 1]
		                                            : (struct ps_sorted_keys){ 0 };

		lists[i / 2].positions = merged + total;
		lists[i / 2].count = ps_merge_keys(a, b, merged + total, (uint32_t)total, ranks);
		total += lists[i / 2].count;
		ranks += a.count + b.count;
	}
	return total;
}

/* Leave the union of a->lists in `positions`, and return its size, or 0 for want of memory.
 * a->ranks then starts with the rank of each of their keys. */
static size_t
merge_lists(struct ps_aggregator *a, size_t keys, uint64_t *positions)
{
	size_t list_count = a->lists.size / sizeof(struct ps_sorted_keys),
	       starts[MAX_LEVELS + 1] = { 0 }, level = 0;
	uint32_t *ranks;

	ps_buffer_clear(&a->ranks);
	do {
		uint64_t *merged =
		    list_count > 2 ? ps_buffer_resize(&a->merged[level % 2], keys, sizeof *merged)
		                   : positions;

		if (!merged || !(ranks = ps_put_space(&a->ranks, keys * sizeof *ranks)))
			return 0;
		starts[level + 1] = starts[level] + keys;
		keys = merge_level((void *)a->lists.data, list_count, merged, ranks);
		level++;
	} while ((list_count = (list_count + 1) / 2) > 1);
	for (ranks = (void *)a->ranks.data; --level > 0;)
		for (size_t i = starts[level - 1]; i < starts[level]; i++)
			ranks[i] = ranks[starts[level] + ranks[i]];
	return keys;
}

/* Give each key of a list the number of its first appearance, from 1. */
static int
number_keys(struct ps_map *seen, struct ps_sorted_keys list, uint32_t *restrict numbers)
{
	if (ps_map_reserve(seen, seen->count + list.count) < 0) /* sparse, for few collisions */
		return -1;
	for (size_t i = 0; i < list.count; i++)
		__builtin_prefetch(ps_map_home(seen, list.positions[i]));
	for (size_t i = 0; i < list.count; i++) {
		struct ps_map_slot *slot = ps_map_slot(seen, list.positions[i]);

		numbers[i] = (uint32_t)(slot->value ? slot->value : seen->count + 1);
		ps_map_store(seen, slot, list.positions[i], numbers[i]);
	}
	return 0;
}

/* The same result, for many lists. */
static size_t
hash_lists(struct ps_aggregator *a, size_t keys, uint64_t *positions)
{
	const struct ps_sorted_keys *lists = (void *)a->lists.data;
	size_t list_count = a->lists.size / sizeof *lists, distinct = 0;
	uint32_t *ranks = ps_buffer_resize(&a->ranks, keys, sizeof *ranks), *by_number;
	struct ps_sort_item *items;

	ps_map_clear(&a->seen);
	for (size_t i = 0, at = 0; ranks && i < list_count; at += lists[i++].count) {
		struct ps_sorted_keys later = lists[PS_MIN(i + LISTS_AHEAD, list_count - 1)];

		ps_prefetch_array(later.positions, later.count * sizeof *later.positions);
		if (number_keys(&a->seen, lists[i], ranks + at) < 0)
			return 0;
	}
	items = ps_buffer_resize(&a->merged[0], 2 * a->seen.count + 1, sizeof *items);
	by_number = ps_buffer_resize(&a->merged[1], a->seen.count + 1, sizeof *by_number);
	if (!ranks || !items || !by_number)
		return 0;
	for (const struct ps_map_slot *slot = a->seen.slots;
	     slot < a->seen.slots + a->seen.capacity; slot++) {
		items[distinct] = (struct ps_sort_item){ slot->key, (uint32_t)slot->value };
		distinct += slot->value != 0;
	}
	ps_sort(items, items + distinct, distinct);
	for (size_t i = 0; i < distinct; i++) {
		positions[i] = items[i].key;
		by_number[items[i].index] = (uint32_t)i;
	}
	for (size_t i = 0; i < keys; i++)
		ranks[i] = by_number[ranks[i]];
	return distinct;
}

/* A key's first value is copied, since a row's bits need not be numbers. */
static void
add_singles(const struct ps_slice *s, const uint32_t *ranks, uint32_t *restrict is_started,
            float *restrict sums)
{
	for (size_t i = 0, count = s->count; i < count; i++) {
		float value = s->values[i], sum = sums[ranks[i]] + value;
		uint32_t alone, added;

		memcpy(&alone, &value, sizeof alone);
		memcpy(&added, &sum, sizeof added);
		alone ^=
		    (alone ^ added) & is_started[ranks[i]]; /* a branch would be mispredicted */
		memcpy(&sums[ranks[i]], &alone, sizeof alone);
		is_started[ranks[i]] = UINT32_MAX;
	}
}

PS_KERNEL(add_rows,
          (const struct ps_slice *s, const uint32_t *ranks, const struct ps_rule *rule,
           uint32_t *is_started, float *sums),
          (s, ranks, rule, is_started, sums))
{
	for (size_t i = 0, width = s->width; i < s->count; is_started[ranks[i++]] = UINT32_MAX) {
		const float *restrict row = s->values + i * width;
		float *restrict sum = sums + ranks[i] * width;

		if (!is_started[ranks[i]])
			memcpy(sum, row, width * sizeof *sum);
		else if (rule->combine)
			rule->combine(sum, row, width);
		else
			for (size_t k = 0; k < width; k++)
				sum[k] += row[k];
	}
}

/* Set *sum, whose count is 0 if no lane has pushed to the table. */
static int
sum_table(struct ps_aggregator *a, const struct ps_range_table *table, struct sum_space to,
          struct ps_slice *sum)
{
	const struct ps_slice *slices = (void *)a->slices.data,
	                      *end = slices + a->slices.size / sizeof *slices;
	const uint32_t *ranks;
	uint32_t *is_started;
	size_t keys = 0;

	*sum = (struct ps_slice){ .table = table->id,
		                  .width = table->width,
		                  .positions = to.positions,
		                  .values = to.values,
		                  .hints = to.hints };
	ps_buffer_clear(&a->lists);
	for (const struct ps_slice *s = slices; s < end; s++) {
		if (s->table != table->id)
			continue;
		ps_put(&a->lists, &(struct ps_sorted_keys){ s->positions, s->count },
		       sizeof(struct ps_sorted_keys));
		keys += s->count;
	}
	if (keys == 0)
		return 0;
	if (a->lists.failed || keys > UINT32_MAX ||
	    !(sum->count = (uint32_t)(a->lists.size / sizeof(struct ps_sorted_keys) > MAX_MERGED
	                                  ? hash_lists
	                                  : merge_lists)(a, keys, to.positions)) ||
	    !(is_started = ps_buffer_zeros(&a->is_started, sum->count * sizeof *is_started)))
		return -1;
	if (table->width == 1)
		memset(to.values, 0, sum->count * sizeof *to.values);
	ranks = (void *)a->ranks.data;
	for (const struct ps_slice *s = slices; s < end; s++) {
		if (s->table != table->id)
			continue;
		if (end - s > LISTS_AHEAD) {
			ps_prefetch_array(s[LISTS_AHEAD].values,
			                  s[LISTS_AHEAD].count * sizeof *s->values);
			ps_prefetch_array(s[LISTS_AHEAD].hints,
			                  s[LISTS_AHEAD].count * sizeof *s->hints);
		}
		if (table->width == 1)
			add_singles(s, ranks, is_started, to.values);
		else
			add_rows(s, ranks, ps_rows_spec(table->rows)->rule, is_started, to.values);
		for (size_t i = 0, count = s->hints ? s->count : 0; i < count; i++)
			to.hints[ranks[i]] = s->hints[i];
		sum->hints = s->hints ? sum->hints : NULL;
		ranks += s->count;
	}
	return 0;
}

static int
sum_tables(struct ps_aggregator *a, const struct ps_range *range, struct ps_slices *sum)
{
	const struct ps_slice *slices = (void *)a->slices.data;
	size_t keys = 0, values = 0;
	struct sum_space to;

	for (size_t i = 0; i < a->slices.size / sizeof *slices; i++) {
		keys += slices[i].count;
		values += (size_t)slices[i].count * slices[i].width;
	}
	to.positions = ps_buffer_resize(&a->positions, keys, sizeof *to.positions);
	to.hints = ps_buffer_resize(&a->hints, keys, sizeof *to.hints);
	to.values = ps_buffer_resize(&a->values, values, sizeof *to.values);
	if (a->advances.failed || a->slices.failed || !to.positions || !to.hints || !to.values)
		return -1;
	sum->count = 0;
	for (uint32_t t = 0; keys > 0 && t < range->table_count; t++) {
		struct ps_slice s;

		if (sum_table(a, &range->tables[t], to, &s) < 0)
			return -1;
		if (s.count > 0)
			sum->items[sum->count++] = s;
		to.positions += s.count;
		to.hints += s.count;
		to.values += (size_t)s.count * s.width;
	}
	return 0;
}

int
ps_aggregator_sum(struct ps_aggregator *a, const struct ps_range *range, struct ps_slices *sum,
                  struct ps_update *update)
{
	int result = sum_tables(a, range, sum);

	update->slices = sum;
	update->advances = (void *)a->advances.data;
	update->advance_count = (uint32_t)(a->advances.size / sizeof *update->advances);
	ps_buffer_clear(&a->advances);
	ps_buffer_clear(&a->slices);
	return result;
}

void
ps_aggregator_free(struct ps_aggregator *a)
{
	struct ps_buffer *buffers[] = { &a->advances,  &a->slices, &a->lists,      &a->merged[0],
		                        &a->merged[1], &a->ranks,  &a->is_started, &a->positions,
		                        &a->hints,     &a->values };

	for (size_t i = 0; i < PS_COUNT(buffers); i++)
		ps_buffer_free(buffers[i]);
	ps_map_free(&a->seen);
}
