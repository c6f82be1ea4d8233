/* Positions are uniform.  So their top bits split a call into buckets that fit the first-level
 * cache, and one pass of counting leaves each bucket nearly sorted. */
#include "client/sort-rows.h"

#include "base/hash.h"
#include "base/sort.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "base/values.h"
#include "compute/simd.h"

enum {
	BUCKET_BITS = 10, /* a bucket has at most 2^10 keys, on average */
	MAX_SPLIT_BITS = 11,
	MAX_SLOT_BITS = 12,
	LARGEST_COUNTED = 2048,
	CROWDED_SLOT = 32,
	KEYS_PER_THREAD = 16384,
	FEW_FLOATS = 16
};

struct split {
	const struct ps_user_rows *rows;
	struct ps_sorted_rows *sorted;
	unsigned bits;
	size_t chunks, buckets;
	struct ps_sort_item *items, *scratch;
	uint32_t *places;   /* for each chunk of the keys and each bucket, its next item */
	uint32_t *starts;   /* of each bucket, and the end of the last */
	uint32_t *distinct; /* in each bucket */
};

static unsigned
bit_width(size_t number)
{
	return number ? 64 - (unsigned)__builtin_clzll(number) : 0;
}

static inline size_t
top_bits(uint64_t position, unsigned bits)
{
	return position >> 1 >> (63 - bits);
}

static size_t
chunk_start(const struct split *s, size_t chunk)
{
	return s->rows->count * chunk / s->chunks;
}

PS_KERNEL(find_positions,
          (const uint64_t *restrict keys, size_t count, uint64_t *restrict positions),
          (keys, count, positions))
{
	for (size_t i = 0; i < count; i++)
		positions[i] = ps_position(keys[i]);
}

/* The output holds the positions until they are split. */
static void
count_chunk(void *context, size_t chunk)
{
	const struct split s = *(const struct split *)context;
	size_t start = chunk_start(&s, chunk), end = chunk_start(&s, chunk + 1);
	uint64_t *positions = s.sorted->positions;
	uint32_t *counts = memset(s.places + chunk * s.buckets, 0, s.buckets * sizeof *counts);

	if (start < end)
		find_positions(s.rows->keys + start, end - start, positions + start);
	for (size_t i = start; i < end; i++)
		counts[top_bits(positions[i], s.bits)]++;
}

static void
place_buckets(struct split *s)
{
	uint32_t place = 0;

	for (size_t bucket = 0; bucket < s->buckets; bucket++) {
		s->starts[bucket] = place;
		for (size_t chunk = 0; chunk < s->chunks; chunk++) {
			uint32_t *count = &s->places[chunk * s->buckets + bucket];

			place += *count;
			*count = place - *count;
		}
	}
	s->starts[s->buckets] = place;
}

static void
split_chunk(void *context, size_t chunk)
{
	const struct split s = *(const struct split *)context;
	const uint64_t *positions = s.sorted->positions;
	uint32_t *places = s.places + chunk * s.buckets;

	for (size_t i = chunk_start(&s, chunk), end = chunk_start(&s, chunk + 1); i < end; i++) {
		uint64_t position = positions[i];
		struct ps_sort_item *item = &s.items[places[top_bits(position, s.bits)]++];

		__builtin_prefetch(item + 4, 1);
		*item = (struct ps_sort_item){ position, (uint32_t)i };
	}
}

/* Replace each count by the sum of those before it, four at a time. */
static void
counts_to_places(uint16_t *slots, size_t count)
{
	const uint64_t ones = 0x0001000100010001;
	uint64_t place = 0, four, sums;

	for (size_t i = 0; i < count; i += 4) {
		memcpy(&four, slots + i, sizeof four);
		sums = four * ones;
		four = (sums << 16) + place * ones;
		memcpy(slots + i, &four, sizeof four);
		place += sums >> 48;
	}
}

/* Sort items whose top bits are the same, unless they are too many or too close together. */
static bool
sort_by_counting(const struct ps_sort_item *items, size_t count, unsigned same_bits,
                 struct ps_sort_item sorted[LARGEST_COUNTED])
{
	unsigned bits = PS_MIN(bit_width(count | 2) + 1, (unsigned)MAX_SLOT_BITS), all = 0;
	unsigned shift = 64 - same_bits - bits;
	size_t mask = ((size_t)1 << bits) - 1;
	uint16_t slots[1 << MAX_SLOT_BITS];

	if (count > LARGEST_COUNTED)
		return false;
	memset(slots, 0, sizeof *slots << bits);
	for (size_t i = 0; i < count; i++) {
		__builtin_prefetch(items + i + 128); /* another core may have written them */
		all |= ++slots[items[i].key >> shift & mask];
	}
	if (all >= CROWDED_SLOT)
		return false;
	counts_to_places(slots, mask + 1);
	for (size_t i = 0; i < count; i++)
		sorted[slots[items[i].key >> shift & mask]++] = items[i];
	ps_sort_nearly_sorted(sorted, count);
	return true;
}

static inline void
copy_row(float *to, bool to_doubles, const float *from, bool from_doubles, size_t values)
{
	if (to_doubles == from_doubles && values <= FEW_FLOATS)
		ps_copy_few(to, from, values * ps_floats_per_value(to_doubles));
	else
		ps_values_copy(to, to_doubles, from, from_doubles, values);
}

static void
add_row(float *sum, bool doubles, const float *row, bool from_doubles, size_t values)
{
	for (size_t i = 0; i < values; i++) {
		double term = ps_value_get(row, from_doubles, i);

		if (doubles)
			ps_value_set(sum, true, i, ps_value_get(sum, true, i) + term);
		else
			sum[i] += (float)term;
	}
}

static size_t
values_in_row(const struct ps_user_rows *rows)
{
	return rows->floats / ps_floats_per_value(rows->has_doubles);
}

/* Inlined, as is unsort, so that rows of one value get a loop of their own. */
static inline __attribute__((always_inline)) size_t
sum_rows(struct ps_user_rows rows, size_t values, const struct ps_sort_item *items, size_t count,
         uint64_t *positions, float *sums)
{
	size_t stride = values * ps_floats_per_value(rows.wants_doubles), distinct = 0;

	for (size_t i = 0; i < count; i++) {
		const float *row = (const float *)rows.values + items[i].index * stride;

		if (i > 0 && items[i].key == items[i - 1].key) {
			add_row(sums + (distinct - 1) * rows.floats, rows.has_doubles, row,
			        rows.wants_doubles, values);
			continue;
		}
		copy_row(sums + distinct * rows.floats, rows.has_doubles, row, rows.wants_doubles,
		         values);
		positions[distinct++] = items[i].key;
	}
	return distinct;
}

/* An entry of the order is twice a key's index, plus 1 if its position is not the one before. */
static size_t
list_keys(const struct ps_sort_item *items, size_t count, uint64_t *positions, uint32_t *order)
{
	size_t distinct = 0;

	for (size_t i = 0; i < count; i++) {
		bool is_new = i == 0 || items[i].key != items[i - 1].key;

		order[i] = 2 * items[i].index + is_new;
		positions[distinct] = items[i].key;
		distinct += is_new;
	}
	return distinct;
}

/* Its rows go where they would if no key came twice. */
static void
sort_bucket(void *context, size_t bucket)
{
	const struct split *s = context;
	size_t start = s->starts[bucket], count = s->starts[bucket + 1] - start, distinct;
	struct ps_sort_item counted[LARGEST_COUNTED], *items = s->items + start;
	uint64_t *positions = s->sorted->positions + start;
	float *sums = s->sorted->values + start * s->rows->floats;

	if (sort_by_counting(items, count, s->bits, counted))
		items = counted;
	else
		ps_sort(items, s->scratch + start, count);
	if (s->sorted->order)
		distinct = list_keys(items, count, positions, s->sorted->order + start);
	else if (values_in_row(s->rows) == 1)
		distinct = sum_rows(*s->rows, 1, items, count, positions, sums);
	else
		distinct =
		    sum_rows(*s->rows, values_in_row(s->rows), items, count, positions, sums);
	s->distinct[bucket] = (uint32_t)distinct;
}

static void
close_gaps(const struct split *s)
{
	struct ps_sorted_rows *to = s->sorted;
	size_t floats = to->order ? 0 : s->rows->floats;

	to->count = 0;
	for (size_t bucket = 0; bucket < s->buckets; bucket++) {
		size_t start = s->starts[bucket], count = s->distinct[bucket];

		if (to->count < start) {
			memmove(to->positions + to->count, to->positions + start,
			        count * sizeof *to->positions);
			memmove(to->values + to->count * floats, to->values + start * floats,
			        count * floats * sizeof *to->values);
		}
		to->count += count;
	}
}

int
ps_sort_rows(const struct ps_user_rows *rows, struct ps_sorted_rows *sorted,
             struct ps_buffer *scratch)
{
	size_t count = rows->count, threads = count / KEYS_PER_THREAD;
	struct ps_thread_pool *pool = threads > 1 ? ps_process_pool() : NULL;
	struct split s = { .rows = rows, .sorted = sorted };

	s.bits = PS_MIN(bit_width(count >> BUCKET_BITS), (unsigned)MAX_SPLIT_BITS);
	s.buckets = (size_t)1 << s.bits;
	s.chunks = pool ? PS_MIN(threads, ps_thread_pool_size(pool)) : 1;
	ps_buffer_clear(scratch);
	s.items = ps_put_space(scratch, 2 * count * sizeof *s.items +
	                                    ((s.chunks + 2) * s.buckets + 1) * sizeof *s.places);
	if (!s.items)
		return -1;
	s.scratch = s.items + count;
	s.places = (uint32_t *)(s.scratch + count);
	s.distinct = s.places + s.chunks * s.buckets;
	s.starts = s.distinct + s.buckets;
	ps_thread_pool_run(pool, count_chunk, &s, s.chunks);
	place_buckets(&s);
	ps_thread_pool_run(pool, split_chunk, &s, s.chunks);
	ps_thread_pool_run(pool, sort_bucket, &s, s.buckets);
	close_gaps(&s);
	return 0;
}

static inline __attribute__((always_inline)) void
unsort(struct ps_user_rows rows, size_t values, struct ps_sorted_rows sorted)
{
	size_t stride = values * ps_floats_per_value(rows.wants_doubles), distinct = 0;

	for (size_t i = 0; i < rows.count; i++) {
		distinct += sorted.order[i] % 2;
		copy_row((float *)rows.values + sorted.order[i] / 2 * stride, rows.wants_doubles,
		         sorted.values + (distinct - 1) * rows.floats, rows.has_doubles, values);
	}
}

void
ps_unsort_rows(const struct ps_user_rows *rows, const struct ps_sorted_rows *sorted)
{
	if (values_in_row(rows) == 1)
		unsort(*rows, 1, *sorted);
	else
		unsort(*rows, values_in_row(rows), *sorted);
}
