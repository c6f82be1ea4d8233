#include "base/sort.h"

#include "base/util.h"
#include "base/values.h"

enum {
	FEW = 24,
	MAX_BITS = 11, /* in a digit */
	SPARE_BITS = 4 /* beyond what tells the items apart, so that few are left to insertion */
};

void
ps_sort_nearly_sorted(struct ps_sort_item *items, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct ps_sort_item item = items[i];
		size_t at = i;

		for (; at > 0 && items[at - 1].key > item.key; at--)
			items[at] = items[at - 1];
		items[at] = item;
	}
}

/* Some bits of a key's distance from the least key. */
struct digit {
	uint64_t least, mask;
	int shift;
};

static inline uint64_t
digit_of(struct digit digit, uint64_t key)
{
	return (key - digit.least) >> digit.shift & digit.mask;
}

/* Sort stably by one digit.  places has how many items have each value, and is used up. */
static void
scatter(const struct ps_sort_item *from, struct ps_sort_item *to, size_t count, struct digit digit,
        uint32_t *places)
{
	for (uint32_t value = 0, place = 0; value <= digit.mask; value++) {
		place += places[value];
		places[value] = place - places[value];
	}
	for (size_t i = 0; i < count; i++)
		to[places[digit_of(digit, from[i].key)]++] = from[i];
}

/* Sort by the top two digits in which the keys differ, and return those as one. */
static struct digit
sort_by_top(struct ps_sort_item *items, struct ps_sort_item *scratch, size_t count)
{
	uint32_t lows[1 << MAX_BITS], highs[1 << MAX_BITS];
	int bits = PS_MIN(MAX_BITS, (64 - __builtin_clzll(count) + SPARE_BITS) / 2);
	struct digit low = { .least = UINT64_MAX, .mask = ((uint64_t)1 << bits) - 1 }, high;
	uint64_t most = 0;

	for (size_t i = 0; i < count; i++) {
		low.least = PS_MIN(low.least, items[i].key);
		most = PS_MAX(most, items[i].key);
	}
	if (low.least == most)
		return low;
	low.shift = PS_MAX(0, 64 - __builtin_clzll(most - low.least) - 2 * bits);
	high = (struct digit){ low.least, low.mask, low.shift + bits };
	memset(lows, 0, sizeof *lows << bits);
	memset(highs, 0, sizeof *highs << bits);
	for (size_t i = 0; i < count; i++) {
		lows[digit_of(low, items[i].key)]++;
		highs[digit_of(high, items[i].key)]++;
	}
	scatter(items, scratch, count, low, lows);
	scatter(scratch, items, count, high, highs);
	return (struct digit){ low.least, UINT64_MAX, low.shift };
}

/* Leave runs of at most FEW items unsorted, but in order among themselves. */
static void
distribute(struct ps_sort_item *items, struct ps_sort_item *scratch, size_t count)
{
	struct digit top = sort_by_top(items, scratch, count);

	for (size_t start = 0; top.shift > 0 && start + FEW < count; start++) {
		uint64_t value = digit_of(top, items[start].key);
		size_t end = start + FEW;

		while (end < count && digit_of(top, items[end].key) == value)
			end++;
		if (end - start > FEW) {
			distribute(items + start, scratch, end - start);
			start = end - 1;
		}
	}
}

void
ps_sort(struct ps_sort_item *items, struct ps_sort_item *scratch, size_t count)
{
	if (count > FEW)
		distribute(items, scratch, count);
	ps_sort_nearly_sorted(items, count);
}

/* Inlined, so that each type gets a loop of its own. */
static inline __attribute__((always_inline)) size_t
sum_sorted(const struct ps_sort_item *items, size_t count, const float *rows, size_t width,
           bool doubles, uint64_t *keys, float *sums)
{
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		const float *row = rows + items[i].index * width;
		bool repeat = i > 0 && items[i].key == items[i - 1].key;
		float *sum = sums + (distinct - repeat) * width;

		keys[distinct - repeat] = items[i].key;
		distinct += !repeat;
		if (doubles && repeat)
			ps_doubles_add(sum, row, width / 2);
		else
			for (size_t k = 0; k < width; k++)
				sum[k] = repeat ? sum[k] + row[k] : row[k];
	}
	return distinct;
}

size_t
ps_sum_sorted(const struct ps_sort_item *items, size_t count, const float *rows, size_t width,
              bool doubles, uint64_t *keys, float *sums)
{
	return doubles ? sum_sorted(items, count, rows, width, true, keys, sums)
	               : sum_sorted(items, count, rows, width, false, keys, sums);
}

size_t
ps_lower_bound(const uint64_t *sorted, size_t count, uint64_t wanted)
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (sorted[middle] < wanted)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const uint64_t *
ps_find_u64(const uint64_t *sorted, size_t count, uint64_t wanted)
{
	size_t at = ps_lower_bound(sorted, count, wanted);

	return at < count && sorted[at] == wanted ? sorted + at : NULL;
}
