#include "learn/core/scales.h"

#include <float.h>
#include <math.h>
#include <pthread.h>

#include "base/sort.h"
#include "base/thread-pool.h"
#include "base/util.h"

#define CLIP_LIMIT 4.0F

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
	return copysignf(limit + logf(1 + fminf(fabsf(value) - limit, FLT_MAX)), value);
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

static inline float
scale_value(const struct ps_scale *s, float value)
{
	if (s->flags & PS_SCALE_LOG) {
		float size = fabsf(value);
		int count = (int)(size < COUNTS ? size : 0);

		value = copysignf((float)count == size ? logarithms[count] : logf(1 + size), value);
	}
	return limited((value - s->centre) / s->spread,
	               s->flags & PS_SCALE_CLIP ? CLIP_LIMIT : s->limit);
}

float
ps_scale_value(const struct ps_scale *s, float value)
{
	prepare_logarithms();
	return scale_value(s, value);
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

/* The entries that change are listed first, since a branch on that could not be predicted. */
static void
scale_group(const struct scaling *s, uint32_t first, uint32_t end)
{
	const struct ps_block block = *s->block;
	const uint32_t *numbers = s->numbers;
	float *values = s->values, limit = s->limit > 0 ? s->limit : INFINITY;
	uint32_t changing[GROUP], count = 0;

	for (uint32_t i = first; i < end; i++) {
		float value = values[i] = ps_block_value(&block, i);

		changing[count] = i;
		count += (numbers[ps_block_index(&block, i)] != 0) | (fabsf(value) > limit);
	}
	for (const uint32_t *i = changing; i < changing + count; i++) {
		uint32_t number = numbers[ps_block_index(&block, *i)];
		struct ps_scale scale = number ? scale_at(s->scales, number - 1)
		                               : (struct ps_scale){ .spread = 1, .limit = limit };

		values[*i] = scale_value(&scale, values[*i]);
	}
}

static void
scale_entries(void *context, size_t task)
{
	const struct scaling *s = context;
	size_t end = PS_MIN((task + 1) * TASK_ENTRIES, s->block->entries);

	for (size_t first = task * TASK_ENTRIES; first < end; first += GROUP)
		scale_group(s, (uint32_t)first, (uint32_t)PS_MIN(first + GROUP, end));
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
