/* The rules of a topic model.  shard/range/topics.c has what joins their tables. */
#include "store/rule/rule.h"

/* The state is whole numbers, in the places of floats.  Below this they look finite as floats. */
#define MAX_COUNT 2e9

static uint32_t
to_count(double number)
{
	return number >= 1 ? (uint32_t)(number < MAX_COUNT ? number : MAX_COUNT) : 0;
}

static void
add_counts(const struct ps_table_spec *spec, float *batch, size_t rows, const float *values)
{
	for (size_t i = 0; i < rows * spec->width; i++) {
		uint32_t count;

		memcpy(&count, &batch[i], sizeof count);
		count = to_count((double)count + values[i]);
		memcpy(&batch[i], &count, sizeof count);
	}
}

PS_KERNEL(to_floats, (const float *restrict planes, size_t count, float *restrict weights),
          (planes, count, weights))
{
	for (size_t i = 0; i < count; i++) {
		int32_t number;

		memcpy(&number, &planes[i], sizeof number);
		weights[i] = (float)(number & INT32_MAX);
	}
}

static void
derive(const struct ps_table_spec *spec, const float *planes, size_t count, float *weights)
{
	(void)spec;
	to_floats(planes, count, weights);
}

static void
start(const struct ps_table_spec *spec, float *planes, size_t count)
{
	(void)spec;
	for (size_t i = 0; i < count; i++) {
		uint32_t number = to_count(planes[i]);

		memcpy(&planes[i], &number, sizeof number);
	}
}

const struct ps_rule ps_rule_topics = { .name = "topics",
	                                .planes = 1,
	                                .update = add_counts,
	                                .derive = derive,
	                                .start = start,
	                                .internal = true };
