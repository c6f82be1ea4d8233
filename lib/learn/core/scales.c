#include "learn/core/scales.h"

#include <float.h>
#include <math.h>
#include <pthread.h>

#include "base/sort.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "compute/simd.h"

#define CLIP_LIMIT 4.0F
#define NO_SCALE UINT32_MAX

enum {
	COUNTS = 4096, /* whole numbers whose logarithms are kept */
	GROUP = 1024,  /* entries */
	TASK_ENTRIES = 32 * GROUP
};

_Static_assert(sizeof(struct ps_scale) == 24, "a scale is stored as it lies");

static size_t
count_of(struct ps_bytes scales)
{
	return scales.size / sizeof(struct ps_scale);
}

static struct ps_scale
scale_at(struct ps_bytes scales, size_t i)
{
	struct ps_scale scale;

	memcpy(&scale, scales.data + i * sizeof scale, sizeof scale);
	return scale;
}

bool
ps_scales_are_valid(struct ps_bytes scales)
{
	for (size_t i = 0; i < count_of(scales); i++) {
		struct ps_scale s = scale_at(scales, i);

		if (!isfinite(s.centre) || !isnormal(s.spread) || s.spread < 0 || !(s.limit >= 0) ||
		    s.flags > (PS_SCALE_LOG | PS_SCALE_CLIP) ||
		    (i > 0 && s.position <= scale_at(scales, i - 1).position))
			return false;
	}
	return scales.size % sizeof(struct ps_scale) == 0;
}

/* The first scale from low on whose position is not below this one. */
static size_t
rank_of(struct ps_bytes scales, size_t low, uint64_t position)
{
	size_t high = count_of(scales);

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (scale_at(scales, middle).position < position)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

bool
ps_scales_find(struct ps_bytes scales, uint64_t position, struct ps_scale *scale)
{
	size_t rank = rank_of(scales, 0, position);

	if (rank == count_of(scales) || scale_at(scales, rank).position != position)
		return false;
	*scale = scale_at(scales, rank);
	return true;
}

static inline float
limited(float value, float limit)
{
	if (limit == 0 || !(fabsf(value) > limit))
		return value;
	return copysignf(limit + logf(1 + PS_MIN(fabsf(value) - limit, FLT_MAX)), value);
}

/* What is scaled by its logarithm is mostly a small count. */
static float logarithms[COUNTS];

static void
list_logarithms(void)
{
	for (int count = 0; count < COUNTS; count++)
		logarithms[count] = logf(1 + (float)count);
}

static void
prepare_logarithms(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, list_logarithms);
}

/* Which scale an entry has cannot be predicted, so these two do not branch on its flags. */

static inline float
logarithm_if_flagged(const struct ps_scale *s, float value)
{
	const bool is_flagged = s->flags & PS_SCALE_LOG;
	const float size = fabsf(value);
	const int count = (int)(size < COUNTS - 1 ? size : COUNTS - 1);
	const float choices[] = { value, copysignf(logarithms[count], value) };

	if (is_flagged & ((float)count != size))
		return copysignf(logf(1 + size), value);
	return choices[is_flagged];
}

static inline float
limit_of(const struct ps_scale *s)
{
	const float choices[] = { s->limit, CLIP_LIMIT };

	return choices[(s->flags & PS_SCALE_CLIP) != 0];
}

float
ps_scale_value(const struct ps_scale *s, float value)
{
	prepare_logarithms();
	return limited((logarithm_if_flagged(s, value) - s->centre) / s->spread, limit_of(s));
}

/* Give each of the block's keys its scale's number plus 1, or 0.  Either list may be the longer. */
static bool
match_keys(struct ps_bytes scales, const struct ps_block *block, uint32_t *numbers)
{
	size_t rank = 0, key = 0;
	bool any = false;

	memset(numbers, 0, block->keys * sizeof *numbers);
	while (key < block->keys && rank < count_of(scales)) {
		uint64_t position = scale_at(scales, rank).position;

		if (position < block->positions[key]) {
			rank = rank_of(scales, rank, block->positions[key]);
		} else if (position > block->positions[key]) {
			key += ps_lower_bound(block->positions + key, block->keys - key, position);
		} else {
			numbers[key++] = (uint32_t)++rank;
			any = true;
		}
	}
	return any;
}

struct scaling {
	struct ps_bytes scales;
	float limit;
	const struct ps_block *block;
	const uint32_t *numbers;
	float *values;
};

/* Copy some entries' values, and give each its key's number; or NO_SCALE if only the limit applies.
 */
PS_KERNEL(number_entries,
          (const struct scaling *s, size_t first, size_t count, float *restrict values,
           uint32_t *restrict numbers),
          (s, first, count, values, numbers))
{
	const struct ps_block b = *s->block;
	const uint32_t *by_key = s->numbers;
	float limit = s->limit > 0 ? s->limit : INFINITY;

	for (size_t i = 0; b.wide && i < count; i++)
		numbers[i] = by_key[b.wide[first + i]];
	for (size_t i = 0; !b.wide && i < count; i++)
		numbers[i] = by_key[b.narrow[first + i]];
	for (size_t i = 0; !b.values && i < count; i++)
		values[i] = 1;
	if (b.values)
		memcpy(values, b.values + first, count * sizeof *values);
	for (size_t i = 0; i < count; i++)
		numbers[i] |= -(uint32_t)((numbers[i] == 0) & (fabsf(values[i]) > limit));
}

/* In short loops, so that no branch waits for a long chain of arithmetic. */
static void
scale_group(const struct scaling *s, size_t first, size_t count)
{
	const struct ps_scale only_limit = { .spread = 1, .limit = s->limit };
	float *values = s->values + first, results[GROUP], limits[GROUP];
	uint32_t numbers[GROUP], changing[GROUP];
	size_t listed = 0;

	number_entries(s, first, count, values, numbers);
#pragma GCC unroll 4
	for (uint32_t i = 0; i < count; i++) {
		changing[listed] = i;
		listed += numbers[i] != 0;
	}
	for (size_t j = 0; j < listed; j++) {
		uint32_t number = numbers[changing[j]];
		struct ps_scale scale =
		    number == NO_SCALE ? only_limit : scale_at(s->scales, number - 1);

		results[j] = (logarithm_if_flagged(&scale, values[changing[j]]) - scale.centre) /
		             scale.spread;
		limits[j] = limit_of(&scale);
	}
	for (size_t j = 0; j < listed; j++)
		values[changing[j]] = limited(results[j], limits[j]);
}

static void
scale_entries(void *context, size_t task)
{
	const struct scaling *s = context;
	size_t end = PS_MIN((task + 1) * TASK_ENTRIES, s->block->entries);

	for (size_t first = task * TASK_ENTRIES; first < end; first += GROUP)
		scale_group(s, first, PS_MIN(end - first, GROUP));
}

bool
ps_scales_apply(struct ps_bytes scales, float limit, const struct ps_block *block, float *values)
{
	uint32_t *numbers = (uint32_t *)(values + block->entries);
	struct scaling s = { scales, limit, block, numbers, values };

	if (!match_keys(scales, block, numbers) && !(limit > 0 && block->values))
		return false;
	prepare_logarithms();
	ps_thread_pool_run(ps_process_pool(), scale_entries, &s,
	                   ((size_t)block->entries + TASK_ENTRIES - 1) / TASK_ENTRIES);
	return true;
}

static float
shrinkage(const struct ps_block *block, uint32_t row, float limit)
{
	double size = block->values ? 0 : block->starts[row + 1] - block->starts[row];

	for (uint32_t i = block->starts[row]; block->values && i < block->starts[row + 1]; i++)
		size += ps_entry_size(block->values[i]);
	return size > limit ? (float)(limit / size) : 1;
}

bool
ps_shrink_long_rows(const struct ps_block *block, float limit, const float *scaled, float *values)
{
	uint32_t row = 0;

	while (row < block->rows && shrinkage(block, row, limit) == 1)
		row++;
	if (row == block->rows)
		return false;
	for (row = 0; row < block->rows; row++) {
		float factor = shrinkage(block, row, limit);

		for (uint32_t i = block->starts[row]; i < block->starts[row + 1]; i++)
			values[i] = scaled ? factor * scaled[i] : factor;
	}
	return true;
}
