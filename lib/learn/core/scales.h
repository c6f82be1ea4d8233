/* Scaling keys' values to near 1 for a model; formats/model-config.md has the rule. */
#ifndef PS_LEARN_CORE_SCALES_H
#define PS_LEARN_CORE_SCALES_H

#include "base/bytes.h"
#include "data/profile/profile.h"
#include "data/record/block.h"

enum ps_scale_flag {
	PS_SCALE_LOG = 1,
	PS_SCALE_CLIP = 2 /* softly, at a limit of 4 */
};

struct ps_scale {
	uint64_t position;
	float centre, spread;
	uint32_t flags;
	float limit; /* 0, or the size from which a result grows only as its logarithm */
};

/* Scales as the config holds them: in strictly ascending order of position, and not aligned. */
bool ps_scales_are_valid(struct ps_bytes scales);

/* Return false if the key at this position has none. */
bool ps_scales_find(struct ps_bytes scales, uint64_t position, struct ps_scale *scale);

float ps_scale_value(const struct ps_scale *scale, float value);

/* Set the block's scaled values, with room for one more number for each of its keys after them.
 * The limit is for keys without a scale.  Return false, and set nothing, if no value can change. */
bool ps_scales_apply(struct ps_bytes scales, float limit, const struct ps_block *block,
                     float *values);

/* What a value, before scaling, adds to the size of its row. */
static inline double
ps_entry_size(float value)
{
	return fabsf(value) < PS_PLAIN_VALUE ? fabsf(value) : PS_PLAIN_VALUE;
}

/* Shrink each row that is larger than the limit to it.  `scaled` are the values so far: `values`
 * itself, others, or NULL for ones.  Return false, and set nothing, if no row changes. */
bool ps_shrink_long_rows(const struct ps_block *block, float limit, const float *scaled,
                         float *values);

#endif
