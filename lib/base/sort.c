#include "base/sort.h"

#include "base/util.h"

enum {
	FEW = 24,
	TASK_KEYS = 1 << 16, /* the fewest that are worth a thread */
	MAX_TASKS = 32,
	SAMPLES = 64,  /* for each task */
	MAX_BITS = 11, /* in a digit */
	SPARE_BITS = 4 /* beyond what tells the items apart, so that few are left to insertion */
};

/* Items are of `size` bytes, and start with their keys.  Each size gets loops of its own. */
#define INLINE static inline __attribute__((always_inline))

INLINE uint64_t
key_at(const char *items, size_t i, size_t size)
{
	return *(const uint64_t *)(items + i * size);
}

INLINE void
insertion_sort(char *items, size_t count, size_t size)
{
	for (size_t i = 1; i < count; i++) {
		struct ps_sort_item item;
		size_t at = i;

		if (key_at(items, i - 1, size) <= key_at(items, i, size))
			continue;
		memcpy(&item, items + i * size, size);
		for (; at > 0 && key_at(items, at - 1, size) > item.key; at--)
			memcpy(items + at * size, items + (at - 1) * size, size);
		memcpy(items + at * size, &item, size);
	}
}

void
ps_sort_nearly_sorted(struct ps_sort_item *items, size_t count)
{
	insertion_sort((char *)items, count, sizeof *items);
}

/* Some bits of a key's distance from the least key. */
struct digit {
	uint64_t least, mask;
	int shift;
};

INLINE uint64_t
digit_of(struct digit digit, uint64_t key)
{
	return (key - digit.least) >> digit.shift & digit.mask;
}

/* Sort stably by one digit.  places has how many items have each value, and is used up. */
INLINE void
scatter(const char *from, char *to, size_t count, size_t size, struct digit digit, uint32_t *places)
{
	for (uint32_t value = 0, place = 0; value <= digit.mask; value++) {
		place += places[value];
		places[value] = place - places[value];
	}
#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++)
		memcpy(to + places[digit_of(digit, key_at(from, i, size))]++ * size,
		       from + i * size, size);
}

/* Sort by the top two digits in which the keys differ, and return those as one. */
INLINE struct digit
sort_by_top(char *items, char *scratch, size_t count, size_t size)
{
	uint32_t lows[1 << MAX_BITS], highs[1 << MAX_BITS];
	int bits = PS_MIN(MAX_BITS, (64 - __builtin_clzll(count) + SPARE_BITS) / 2), span;
	struct digit low = { .least = UINT64_MAX }, high;
	uint64_t most = 0;

	for (size_t i = 0; i < count; i += 2) {
		uint64_t a = key_at(items, i, size), b = key_at(items, i + (i + 1 < count), size);

		low.least = PS_MIN(low.least, PS_MIN(a, b));
		most = PS_MAX(most, PS_MAX(a, b));
	}
	if (low.least == most)
		return low;
	span = 64 - __builtin_clzll(most - low.least);
	bits = PS_MIN(bits, (span + 1) / 2);
	low.mask = ((uint64_t)1 << bits) - 1;
	low.shift = PS_MAX(0, span - 2 * bits);
	high = (struct digit){ low.least, low.mask, low.shift + bits };
	memset(lows, 0, sizeof *lows << bits);
	memset(highs, 0, sizeof *highs << bits);
	for (size_t i = 0; i < count; i++) {
		lows[digit_of(low, key_at(items, i, size))]++;
		highs[digit_of(high, key_at(items, i, size))]++;
	}
	scatter(items, scratch, count, size, low, lows);
	scatter(scratch, items, count, size, high, highs);
	return (struct digit){ low.least, UINT64_MAX, low.shift };
}

/* Leave runs of at most FEW items unsorted, but in order among themselves.  Return whether there
 * may be any. */
static bool
distribute(char *items, char *scratch, size_t count, size_t size)
{
	struct digit top = size == sizeof(uint64_t)
	                       ? sort_by_top(items, scratch, count, sizeof(uint64_t))
	                       : sort_by_top(items, scratch, count, sizeof(struct ps_sort_item));

	/* A longer run holds both ends of one of these strides. */
	for (size_t at = 0; top.shift > 0 && at + FEW / 2 < count; at += FEW / 2) {
		uint64_t value = digit_of(top, key_at(items, at, size));
		size_t start = at, end = at + FEW / 2;

		if (digit_of(top, key_at(items, end, size)) != value)
			continue;
		while (start > 0 && digit_of(top, key_at(items, start - 1, size)) == value)
			start--;
		while (end < count && digit_of(top, key_at(items, end, size)) == value)
			end++;
		if (end - start > FEW)
			distribute(items + start * size, scratch, end - start, size);
		at = end - FEW / 2;
	}
	return top.shift > 0;
}

void
ps_sort(struct ps_sort_item *items, struct ps_sort_item *scratch, size_t count)
{
	if (count <= FEW || distribute((char *)items, (char *)scratch, count, sizeof *items))
		ps_sort_nearly_sorted(items, count);
}

void
ps_sort_keys(uint64_t *keys, uint64_t *scratch, size_t count)
{
	if (count <= FEW || distribute((char *)keys, (char *)scratch, count, sizeof *keys))
		insertion_sort((char *)keys, count, sizeof *keys);
}

/* Each task sorts the keys from its bound up to the next task's. */
struct sample_sort {
	uint64_t *keys, *scratch;
	size_t count, tasks;
	uint64_t bounds[MAX_TASKS];
	size_t firsts[MAX_TASKS + 1]; /* how many keys lie below each bound */
};

static void
count_below(void *context, size_t task)
{
	struct sample_sort *s = context;
	size_t below = 0;

	for (size_t i = 0; i < s->count; i++)
		below += s->keys[i] < s->bounds[task];
	s->firsts[task] = below;
}

static void
collect(void *context, size_t task)
{
	const struct sample_sort *s = context;
	uint64_t least = s->bounds[task],
	         most = task + 1 < s->tasks ? s->bounds[task + 1] - 1 : UINT64_MAX;
	uint64_t *to = s->scratch + s->firsts[task], *end = s->scratch + s->firsts[task + 1];

	for (const uint64_t *from = s->keys; to < end; from++) {
		uint64_t key = *to = *from;

		to += key - least <= most - least;
	}
}

static void
sort_collected(void *context, size_t task)
{
	const struct sample_sort *s = context;
	size_t first = s->firsts[task], count = s->firsts[task + 1] - first;

	ps_sort_keys(s->scratch + first, s->keys + first, count);
	memcpy(s->keys + first, s->scratch + first, count * sizeof *s->keys);
}

void
ps_sort_keys_in_parallel(struct ps_thread_pool *pool, uint64_t *keys, uint64_t *scratch,
                         size_t count)
{
	size_t tasks = PS_MIN(PS_MIN(ps_thread_pool_size(pool), MAX_TASKS), count / TASK_KEYS);
	struct sample_sort s = { keys, scratch, count, .tasks = tasks };
	size_t samples = tasks * SAMPLES;

	if (tasks < 2) {
		ps_sort_keys(keys, scratch, count);
		return;
	}
	for (size_t i = 0; i < samples; i++)
		scratch[i] = keys[count / samples * i];
	ps_sort_keys(scratch, scratch + samples, samples);
	for (size_t task = 1; task < tasks; task++)
		s.bounds[task] = scratch[task * SAMPLES];
	s.firsts[tasks] = count;
	ps_thread_pool_run(pool, count_below, &s, tasks);
	ps_thread_pool_run(pool, collect, &s, tasks);
	ps_thread_pool_run(pool, sort_collected, &s, tasks);
}

size_t
ps_sum_sorted(const struct ps_sort_item *items, size_t count, const float *rows, size_t width,
              uint64_t *keys, float *sums)
{
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		const float *row = rows + items[i].index * width;
		bool repeat = i > 0 && items[i].key == items[i - 1].key;
		float *sum = sums + (distinct - repeat) * width;

		keys[distinct - repeat] = items[i].key;
		distinct += !repeat;
		for (size_t k = 0; k < width; k++)
			sum[k] = repeat ? sum[k] + row[k] : row[k];
	}
	return distinct;
}

/* Which list is ahead cannot be predicted, so the loop does not branch on it. */
size_t
ps_merge_keys(struct ps_sorted_keys a, struct ps_sorted_keys b, uint64_t *restrict merged,
              uint32_t base, uint32_t *restrict ranks)
{
	uint32_t *b_ranks = ranks + a.count;
	size_t i = 0, k = 0, count = 0;

	while (i < a.count && k < b.count) {
		uint64_t from_a = a.positions[i], from_b = b.positions[k];

		ranks[i] = b_ranks[k] = base + (uint32_t)count;
		merged[count++] = PS_MIN(from_a, from_b);
		i += from_a <= from_b;
		k += from_b <= from_a;
	}
	for (; i < a.count; ranks[i++] = base + (uint32_t)count++)
		merged[count] = a.positions[i];
	for (; k < b.count; b_ranks[k++] = base + (uint32_t)count++)
		merged[count] = b.positions[k];
	return count;
}

/* With no branch on the numbers, which could not be predicted. */
size_t
ps_lower_bound(const uint64_t *sorted, size_t count, uint64_t wanted)
{
	size_t low = 0;

	if (count == 0)
		return 0;
	for (; count > 1; count -= count / 2)
		low += sorted[low + count / 2] < wanted ? count / 2 : 0;
	return low + (sorted[low] < wanted);
}

const uint64_t *
ps_find_u64(const uint64_t *sorted, size_t count, uint64_t wanted)
{
	size_t at = ps_lower_bound(sorted, count, wanted);

	return at < count && sorted[at] == wanted ? sorted + at : NULL;
}

bool
ps_keys_ascend(const uint64_t *keys, size_t count)
{
#pragma GCC unroll 4
	for (size_t i = 1; i < count; i++)
		if (keys[i] <= keys[i - 1])
			return false;
	return true;
}
