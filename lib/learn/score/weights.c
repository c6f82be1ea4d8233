#include "learn/score/weights.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/sort.h"

bool
ps_row_is_zero(const float *row, size_t width)
{
	for (size_t k = 0; k < width; k++)
		if (row[k] != 0)
			return false;
	return true;
}

static int
add_rows(struct ps_weights *w, const struct ps_table_spec *spec, const uint64_t *keys, size_t count,
         const float *states, struct ps_error *err)
{
	size_t first = w->count, width = w->width;

	if (first + count >= UINT32_MAX)
		return ps_fail(err, "table %s has too many rows to hold; use --live", spec->name);
	if (PS_RESERVE(w->positions, w->position_capacity, first + count) < 0 ||
	    PS_RESERVE(w->values, w->value_capacity, (first + count) * width) < 0)
		return ps_fail_memory(err);
	ps_state_weights(spec, states, count, w->values + first * width);
	for (size_t i = 0; i < count; i++) {
		const float *row = w->values + (first + i) * width;

		if (ps_row_is_zero(row, width)) {
			if (w->lists_zeros &&
			    PS_RESERVE(w->zeros, w->zero_capacity, w->zero_count + 1) < 0)
				return ps_fail_memory(err);
			if (w->lists_zeros)
				w->zeros[w->zero_count++] = keys[i];
			continue;
		}
		memmove(w->values + w->count * width, row, width * sizeof *row);
		w->positions[w->count++] = ps_position(keys[i]);
	}
	return 0;
}

/* The place that holds this position, or the empty one where it would go. */
static uint32_t *
probe(const struct ps_weights *w, uint64_t position)
{
	size_t at = ps_scale(position, w->index_size);

	while (w->index[at] && w->positions[w->index[at] - 1] != position)
		at = at + 1 == w->index_size ? 0 : at + 1;
	return &w->index[at];
}

int
ps_weights_load(struct ps_weights *w, struct ps_model_reader *model,
                const struct ps_table_spec *spec, struct ps_error *err)
{
	const uint64_t *keys;
	const float *states;
	int64_t count;

	w->width = spec->width;
	while ((count = ps_model_next_rows(model, &keys, &states, err)) != 0)
		if (count < 0 || add_rows(w, spec, keys, (size_t)count, states, err) < 0)
			return -1;
	w->index_size = 2 * w->count + 1;
	w->index = calloc(w->index_size, sizeof *w->index);
	if (!w->index)
		return ps_fail_memory(err);
	for (size_t i = 0; i < w->count; i++)
		*probe(w, w->positions[i]) = (uint32_t)i + 1;
	return 0;
}

void
ps_weights_free(struct ps_weights *w)
{
	free(w->positions);
	free(w->values);
	free(w->index);
	free(w->zeros);
	*w = (struct ps_weights){ 0 };
}

bool
ps_weights_list_as_zero(const struct ps_weights *w, uint64_t position)
{
	return ps_find_u64(w->zeros, w->zero_count, ps_key(position)) != NULL;
}

void
ps_weights_get(const struct ps_weights *w, const uint64_t *positions, size_t count, float *values)
{
	size_t width = w->width;

	for (size_t i = 0; i < count; i++) {
		size_t number = *probe(w, positions[i]);

		for (size_t k = 0; k < width; k++)
			values[i * width + k] = number ? w->values[(number - 1) * width + k] : 0;
	}
}
