/* A table's weights, held for reading. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "learn/score/scorer.h"

enum {
	GROUP = 64
};

bool
ps_row_is_zero(const float *row, size_t width)
{
	for (size_t k = 0; k < width; k++)
		if (row[k] != 0)
			return false;
	return true;
}

static int
add_rows(struct ps_weights *w, struct ps_buffer *positions, const struct ps_table_spec *spec,
         const uint64_t *keys, size_t count, const float *states, struct ps_error *err)
{
	size_t first = w->count, width = w->width;

	if (first + count >= UINT32_MAX)
		return ps_fail(err, "table %s has too many rows to hold; use --live", spec->name);
	if (PS_RESERVE(w->values, w->value_capacity, (first + count) * width) < 0)
		return ps_fail_memory(err);
	ps_state_weights(spec, states, count, w->values + first * width);
	for (size_t i = 0; i < count; i++) {
		const float *row = w->values + (first + i) * width;

		if (ps_row_is_zero(row, width)) {
			if (w->lists_zeros)
				ps_put_u64(&w->zeros, keys[i]);
			continue;
		}
		memmove(w->values + w->count * width, row, width * sizeof *row);
		ps_put_u64(positions, ps_position(keys[i]));
		w->count++;
	}
	return 0;
}

/* The index is made last, so that it is no larger than it need be. */
int
ps_weights_load(struct ps_weights *w, struct ps_model_reader *reader,
                const struct ps_table_spec *spec, struct ps_error *err)
{
	struct ps_buffer positions = { 0 };
	const uint64_t *keys;
	const float *states;
	int64_t count;
	int status = 0;

	w->width = spec->width;
	while (status == 0 && (count = ps_model_next_rows(reader, &keys, &states, err)) != 0)
		if (count < 0 ||
		    add_rows(w, &positions, spec, keys, (size_t)count, states, err) < 0)
			status = -1;
	if (status == 0 &&
	    (positions.failed || w->zeros.failed || ps_map_reserve(&w->index, w->count) < 0))
		status = ps_fail_memory(err);
	keys = (const void *)positions.data;
	for (size_t i = 0; status == 0 && i < positions.size / sizeof *keys; i++)
		ps_map_store(&w->index, ps_map_slot(&w->index, keys[i]), keys[i], i + 1);
	ps_buffer_free(&positions);
	return status;
}

void
ps_weights_free(struct ps_weights *w)
{
	free(w->values);
	ps_map_free(&w->index);
	ps_buffer_free(&w->zeros);
	*w = (struct ps_weights){ 0 };
}

bool
ps_weights_has_zero_row(const struct ps_weights *w, uint64_t position)
{
	return ps_find_u64((void *)w->zeros.data, w->zeros.size / sizeof position,
	                   ps_key(position));
}

/* In three sweeps of a group, so that each one's misses of the cache overlap. */
void
ps_weights_get(const struct ps_weights *w, const uint64_t *positions, size_t count, float *values)
{
	size_t width = w->width, numbers[GROUP];

	for (size_t first = 0; first < count; first += GROUP) {
		size_t size = PS_MIN(count - first, GROUP);

		for (size_t i = 0; w->count && i < size; i++)
			__builtin_prefetch(ps_map_home(&w->index, positions[first + i]));
		for (size_t i = 0; i < size; i++)
			if ((numbers[i] = ps_map_get(&w->index, positions[first + i])))
				__builtin_prefetch(w->values + (numbers[i] - 1) * width);
		for (size_t i = 0; i < size; i++, values += width)
			for (size_t k = 0; k < width; k++)
				values[k] =
				    numbers[i] ? w->values[(numbers[i] - 1) * width + k] : 0;
	}
}
