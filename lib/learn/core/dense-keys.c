#include "learn/core/dense-keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

static int
compare(const void *a, const void *b)
{
	uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;

	return (x > y) - (x < y);
}

int
ps_dense_keys_set(struct ps_dense_keys *keys, uint64_t first_key, uint32_t count)
{
	if (keys->count == count)
		return 0;
	ps_dense_keys_free(keys);
	keys->positions = calloc(count, sizeof *keys->positions);
	keys->order = calloc(count, sizeof *keys->order);
	if (!keys->positions || !keys->order)
		return -1;
	for (uint32_t i = 0; i < count; i++)
		keys->positions[i] = ps_position(first_key + i);
	qsort(keys->positions, count, sizeof *keys->positions, compare);
	for (uint32_t i = 0; i < count; i++)
		keys->order[i] = (uint32_t)(ps_key(keys->positions[i]) - first_key);
	keys->count = count;
	return 0;
}

void
ps_dense_keys_free(struct ps_dense_keys *keys)
{
	free(keys->positions);
	free(keys->order);
	*keys = (struct ps_dense_keys){ 0 };
}

void
ps_dense_keys_to_keys(const struct ps_dense_keys *keys, size_t width, const float *from, float *to)
{
	for (size_t i = 0; i < keys->count; i++)
		memcpy(to + keys->order[i] * width, from + i * width, width * sizeof *to);
}

void
ps_dense_keys_to_positions(const struct ps_dense_keys *keys, size_t width, const float *from,
                           float *to)
{
	for (size_t i = 0; i < keys->count; i++)
		memcpy(to + i * width, from + keys->order[i] * width, width * sizeof *to);
}
