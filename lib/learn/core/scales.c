#include "learn/core/scales.h"

#include <float.h>
#include <math.h>

#define CLIP_LIMIT 4.0F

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

static float
limited(float value, float limit)
{
	if (limit == 0 || !(fabsf(value) > limit))
		return value;
	return copysignf(limit + logf(1 + fminf(fabsf(value) - limit, FLT_MAX)), value);
}

float
ps_scale_value(const struct ps_scale *s, float value)
{
	if (s->flags & PS_SCALE_LOG)
		value = copysignf(logf(1 + fabsf(value)), value);
	return limited((value - s->centre) / s->spread,
	               s->flags & PS_SCALE_CLIP ? CLIP_LIMIT : s->limit);
}

/* Give each of the block's keys its scale's number plus 1, or 0. */
static bool
match_keys(struct ps_bytes scales, const struct ps_block *block, float *numbers)
{
	size_t rank = 0, count = count_of(scales);
	bool any = false;

	for (uint32_t k = 0; k < block->keys; k++) {
		uint32_t number;

		if (rank < count && scale_at(scales, rank).position < block->positions[k])
			rank = rank_of(scales, rank, block->positions[k]);
		number = rank < count && scale_at(scales, rank).position == block->positions[k]
		             ? (uint32_t)rank + 1
		             : 0;
		memcpy(&numbers[k], &number, sizeof number);
		any |= number > 0;
	}
	return any;
}

bool
ps_scales_apply(struct ps_bytes scales, float limit, const struct ps_block *block, float *values)
{
	float *numbers = values + block->entries;

	if (!match_keys(scales, block, numbers) && !(limit > 0 && block->values))
		return false;
	for (uint32_t i = 0; i < block->entries; i++) {
		uint32_t number;

		memcpy(&number, &numbers[ps_block_index(block, i)], sizeof number);
		values[i] = ps_block_value(block, i);
		if (number) {
			struct ps_scale scale = scale_at(scales, number - 1);

			values[i] = ps_scale_value(&scale, values[i]);
		} else {
			values[i] = limited(values[i], limit);
		}
	}
	return true;
}
