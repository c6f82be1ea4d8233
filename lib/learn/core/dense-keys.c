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
ps_dense_keys_set(struct ps_span *span, uint64_t first_key, uint32_t count)
{
	if (span->count == count)
		return 0;
	ps_span_free(span);
	span->positions = calloc(count, sizeof *span->positions);
	span->order = calloc(count, sizeof *span->order);
	if (!span->positions || !span->order)
		return -1;
	for (uint32_t i = 0; i < count; i++)
		span->positions[i] = ps_position(first_key + i);
	qsort(span->positions, count, sizeof *span->positions, compare);
	for (uint32_t i = 0; i < count; i++)
		span->order[i] = (uint32_t)(ps_key(span->positions[i]) - first_key);
	span->count = count;
	return 0;
}

void
ps_span_free(struct ps_span *span)
{
	free(span->positions);
	free(span->order);
	*span = (struct ps_span){ 0 };
}

void
ps_dense_keys_to_keys(const struct ps_span *span, size_t width, const float *from, float *to)
{
	for (size_t i = 0; i < span->count; i++)
		memcpy(to + span->order[i] * width, from + i * width, width * sizeof *to);
}

void
ps_dense_keys_to_positions(const struct ps_span *span, size_t width, const float *from, float *to)
{
	for (size_t i = 0; i < span->count; i++)
		memcpy(to + i * width, from + span->order[i] * width, width * sizeof *to);
}
