/* Putting a row's entries in order of key. */
#include <inttypes.h>
#include <math.h>

#include "base/sort.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/record/sparse.h"

enum {
	WIDTH = 8,
	RANKED_ROW = 12 * WIDTH /* is sorted by comparing all pairs, which takes no branch */
};

/* The last row's entries, moved out of the way. */
struct unsorted {
	const uint64_t *keys;
	const float *values;
	const struct ps_entry_meta *meta; /* or NULL */
	size_t count;
};

typedef int32_t vector __attribute__((vector_size(WIDTH * sizeof(int32_t)), aligned(4), may_alias));

/* Both arrays are padded to a multiple of 2 * WIDTH. */
PS_KERNEL(count_smaller, (const int32_t *restrict prefixes, size_t count, int32_t *restrict ranks),
          (prefixes, count, ranks))
{
	for (size_t first = 0; first < count; first += (size_t)2 * WIDTH) {
		const vector *own = (const vector *)(prefixes + first);
		vector low = { 0 }, high = { 0 };

		for (size_t other = 0; other < count; other++) {
			low -= own[0] > prefixes[other];
			high -= own[1] > prefixes[other];
		}
		*(vector *)(ranks + first) = low;
		*(vector *)(ranks + first + WIDTH) = high;
	}
}

/* Rank keys by the highest 31 bits that any of them uses.  Return false if two share those. */
static bool
place_by_rank(struct ps_sparse *s, size_t first, struct unsorted row)
{
	int32_t prefixes[RANKED_ROW], ranks[RANKED_ROW];
	uint64_t used = INT32_MAX, sum = 0;
	int shift;

	for (size_t i = 0; i < row.count; i++)
		used |= row.keys[i];
	shift = 33 - __builtin_clzll(used);
	memset(prefixes, 0, sizeof prefixes);
	for (size_t i = 0; i < row.count; i++)
		prefixes[i] = (int32_t)(row.keys[i] >> shift);
	count_smaller(prefixes, row.count, ranks);
	for (size_t i = 0; i < row.count; i++) {
		size_t to = first + (size_t)ranks[i];

		s->keys[to] = row.keys[i];
		s->values[to] = row.values[i];
		if (row.meta)
			s->meta[to] = row.meta[i];
		sum += (uint64_t)ranks[i];
	}
	return sum == row.count * (row.count - 1) / 2;
}

/* Values are added in the order of their bits, not in the text's.  The items' keys, which are
 * equal, get those bits as their low half. */
static double
sum_repeats(struct ps_sort_item *items, struct ps_sort_item *scratch, size_t count,
            const float *values)
{
	double sum = -0.0;

	if (count > 2) {
		for (size_t i = 0; i < count; i++)
			memcpy(&items[i].key, &values[items[i].index], sizeof *values);
		ps_sort(items, scratch, count);
	}
	for (size_t i = 0; i < count; i++)
		sum += values[items[i].index];
	return sum;
}

/* A repeated key keeps the first one's field and name. */
static int
place_by_sorting(struct ps_sparse *s, size_t at, struct unsorted row, struct ps_error *err)
{
	struct ps_sort_item *items;

	ps_buffer_clear(&s->sorting);
	items = ps_put_space(&s->sorting, 2 * row.count * sizeof *items);
	s->failed |= !items;
	if (!items)
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < row.count; i++)
		items[i] = (struct ps_sort_item){ row.keys[i], i };
	ps_sort(items, items + row.count, row.count);
	for (size_t i = 0, end; i < row.count; i = end) {
		for (end = i + 1; end < row.count && items[end].key == items[i].key;)
			end++;
		if (row.meta)
			s->meta[at] = row.meta[items[i].index];
		s->keys[at] = items[i].key;
		s->values[at] =
		    (float)sum_repeats(items + i, items + row.count, end - i, row.values);
		if (!isfinite(s->values[at++]))
			return ps_fail(err, "feature %" PRIu64 ": its repeats add up to too much",
			               s->keys[at - 1]);
	}
	s->starts[s->rows] = (uint32_t)(s->entries = at);
	s->meta_count = PS_MIN(s->meta_count, at);
	return 0;
}

static struct unsorted
set_aside(struct ps_sparse *s, size_t first)
{
	size_t end = s->entries, count = end - first;
	struct unsorted row = { s->keys + end, s->values + end, NULL, count };

	memcpy(s->keys + end, s->keys + first, count * sizeof *s->keys);
	memcpy(s->values + end, s->values + first, count * sizeof *s->values);
	if (s->meta_count == end)
		row.meta = memcpy(s->meta + end, s->meta + first, count * sizeof *s->meta);
	return row;
}

int
ps_sparse_sort_row(struct ps_sparse *s, struct ps_error *err)
{
	size_t first = s->starts[s->rows - 1], count = s->entries - first;
	struct unsorted row;

	if (ps_sparse_reserve(s, 0, count, err) < 0)
		return -1;
	row = set_aside(s, first);
	if (count <= RANKED_ROW && place_by_rank(s, first, row))
		return 0;
	return place_by_sorting(s, first, row, err);
}
