/* Putting a row's entries in order of key. */
#include <inttypes.h>
#include <math.h>

#include "base/sort.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/record/sparse.h"

enum {
	WIDTH = 16,
	RANKED_ROW = 8 * WIDTH /* is sorted by comparing all pairs, which takes no branch */
};

/* The last row's entries, moved out of the way. */
struct unsorted {
	const uint64_t *keys;
	const float *values;
	const struct ps_entry_meta *meta; /* or NULL */
	size_t count;
};

/* NOLINTBEGIN(clang-analyzer-core.Undefined*): it loses count of what has been set */
/* For each prefix, how many are smaller.  Their count is a multiple of WIDTH. */
PS_KERNEL_INLINE void
count_smaller(const int32_t *restrict prefixes, size_t count, int32_t *restrict ranks)
{
	for (size_t first = 0; first < count; first += WIDTH) {
		int32_t sums[WIDTH] = { 0 };

		for (size_t other = 0; other < count; other += WIDTH)
#pragma GCC unroll 1
			for (size_t lane = 0; lane < WIDTH; lane++)
#pragma GCC unroll 16
				for (size_t i = 0; i < WIDTH; i++)
					sums[lane] += prefixes[other + i] < prefixes[first + lane];
		memcpy(ranks + first, sums, sizeof sums);
	}
}
/* NOLINTEND(clang-analyzer-core.Undefined*) */

/* Rank keys by the highest 31 bits that any of them uses, and move them if no two share those.
 * The row is padded to whole vectors with entries that sort last, so that rows of about one length
 * take the same branches. */
PS_KERNEL(place_by_rank,
          (uint64_t * keys, float *values, struct ps_entry_meta *meta, size_t count, bool *is_done),
          (keys, values, meta, count, is_done))
{
	const size_t padded = (count + WIDTH - 1) / WIDTH * WIDTH;
	int32_t prefixes[RANKED_ROW], ranks[RANKED_ROW], sum = 0;
	uint64_t old_keys[RANKED_ROW], used = INT32_MAX;
	float old_values[RANKED_ROW];
	struct ps_entry_meta old_meta[RANKED_ROW];
	int shift;

	memset(keys + count, 0, WIDTH * sizeof *keys);
	for (size_t first = 0; first < padded; first += WIDTH) {
		memcpy(old_keys + first, keys + first, WIDTH * sizeof *keys);
		memcpy(old_values + first, values + first, WIDTH * sizeof *values);
		if (meta)
			memcpy(old_meta + first, meta + first, WIDTH * sizeof *meta);
	}
	for (size_t i = 0; i < padded; i++)
		used |= keys[i];
	shift = 33 - __builtin_clzll(used);
	for (int32_t i = 0; i < (int32_t)padded; i++)
		prefixes[i] = (int32_t)(keys[i] >> shift) | (i < (int32_t)count ? 0 : INT32_MAX);
	count_smaller(prefixes, padded, ranks);
	for (size_t i = 0; i < padded; i++)
		sum += ranks[i];
	*is_done = (size_t)sum == count * (count - 1) / 2 + (padded - count) * count;
	if (!*is_done)
		return;
#pragma GCC unroll 8
	for (size_t i = 0; i < padded; i++) {
		keys[ranks[i]] = old_keys[i];
		values[ranks[i]] = old_values[i];
	}
	if (!meta)
		return;
#pragma GCC unroll 8
	for (size_t i = 0; i < padded; i++)
		meta[ranks[i]] = old_meta[i];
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
	bool is_done = false;

	if (ps_sparse_reserve(s, 0, PS_MAX(count, WIDTH), err) < 0)
		return -1;
	if (count <= RANKED_ROW)
		place_by_rank(s->keys + first, s->values + first,
		              s->meta_count == s->entries ? s->meta + first : NULL, count,
		              &is_done);
	return is_done ? 0 : place_by_sorting(s, first, set_aside(s, first), err);
}
