/*
 * q16, q8: a value becomes one of the levels up to its slice's largest.  Rounding is stochastic,
 * so that it is unbiased.  The seed depends only on the lane, the clock, the table and the range,
 * so a resend to any shard rounds alike.
 */
#include <math.h>

#include "base/hash.h"
#include "base/util.h"
#include "wire/filter/private.h"

static size_t
code_size(uint32_t filters)
{
	return filters & PS_FILTER_Q8 ? sizeof(int8_t) : sizeof(int16_t);
}

static int
top_level(size_t size)
{
	return size == sizeof(int8_t) ? INT8_MAX : INT16_MAX;
}

/* As bits, magnitudes keep their order, and those that are not finite come last. */
static float
largest(const float *values, size_t count)
{
	uint32_t max = 0, bits;
	float value;

	for (size_t i = 0; i < count; i++) {
		memcpy(&bits, &values[i], sizeof bits);
		max = PS_MAX(max, bits & INT32_MAX);
	}
	memcpy(&value, &max, sizeof value);
	return value;
}

static void
put_codes(struct ps_buffer *codes, const struct ps_slice *slice, float scale, size_t size,
          uint64_t random)
{
	size_t count = ps_slice_values(slice);
	int top = top_level(size);
	double levels_per_unit = scale > 0 ? top / (double)scale : 0;
	void *to = ps_put_space(codes, count * size);

	for (size_t i = 0; to && i < count; i++) {
		double noise = (double)(uint32_t)(ps_random(&random) >> 32) * 0x1p-32;
		/* Lifted above 0, where conversion rounds down. */
		int code = (int)(slice->values[i] * levels_per_unit + top + noise) - top;

		code = PS_MIN(code, top);
		if (size == sizeof(int8_t))
			((int8_t *)to)[i] = (int8_t)code;
		else
			((int16_t *)to)[i] = (int16_t)code;
	}
}

/* By a table's place in the push: its id depends on what jobs the cluster ran before. */
static uint64_t
seed_of(const struct ps_grid *grid, size_t slice)
{
	uint64_t table = slice / grid->part_count,
	         range = grid->parts[slice % grid->part_count].range;

	return ps_position(ps_position(ps_position(grid->args.push_clock) + grid->args.lane) +
	                   (table << 32 | range));
}

void
ps_quantised_put(struct ps_buffer *out, const struct ps_grid *grid, uint32_t filters,
                 struct ps_savings *savings)
{
	size_t size = code_size(filters), start = out->size;
	struct ps_buffer codes = { 0 };

	for (size_t i = 0; i < grid->pushes * grid->part_count; i++) {
		const struct ps_slice *s = &grid->slices[i];
		float scale = largest(s->values, ps_slice_values(s));

		if (s->count == 0)
			continue;
		ps_put_f32(out, scale);
		if (isfinite(scale))
			put_codes(&codes, s, scale, size, seed_of(grid, i));
		else
			ps_put(out, s->values, ps_slice_values(s) * sizeof *s->values);
	}
	ps_saved(savings, size == 1 ? PS_FIGURE_SAVED_BY_Q8 : PS_FIGURE_SAVED_BY_Q16,
	         ps_grid_pushed_values(grid) * sizeof(float), out->size - start + codes.size);
	start = out->size;
	out->failed |= codes.failed;
	ps_items_put(out, codes.data, codes.size / size, size, filters);
	ps_saved(savings, ps_figure_of_pushed_zeros(filters), codes.size, out->size - start);
	ps_buffer_free(&codes);
}

/* Read past the scales, and return how many codes follow them. */
static size_t
count_codes(struct ps_bytes *in, const struct ps_grid *grid)
{
	size_t count = 0;

	for (const struct ps_slice *s = grid->slices; s < ps_grid_row(grid, grid->pushes); s++) {
		if (s->count == 0 || isfinite(ps_get_f32(in)))
			count += ps_slice_values(s);
		else
			ps_get_array(in, ps_slice_values(s), sizeof(float));
	}
	return count;
}

static void
restore(float *values, size_t count, struct ps_bytes *scales, struct ps_bytes *codes, size_t size)
{
	float scale = ps_get_f32(scales);
	double unit = (double)scale / top_level(size);
	const void *from = isfinite(scale) ? ps_get_array(codes, count, size)
	                                   : ps_get_array(scales, count, sizeof *values);

	if (from && !isfinite(scale))
		memcpy(values, from, count * sizeof *values);
	for (size_t i = 0; from && isfinite(scale) && i < count; i++)
		values[i] = (float)(unit * (size == sizeof(int8_t) ? ((const int8_t *)from)[i]
		                                                   : ((const int16_t *)from)[i]));
}

void
ps_quantised_get(struct ps_bytes *in, const struct ps_grid *grid, uint32_t filters,
                 struct ps_buffer *values)
{
	struct ps_bytes scales = *in, codes;
	struct ps_buffer room = { 0 };
	float *to;

	ps_items_get(in, &room, count_codes(in, grid), code_size(filters), filters);
	codes = ps_buffer_bytes(&room);
	to = ps_decode_space(in, values, ps_grid_pushed_values(grid) * sizeof *to);
	for (const struct ps_slice *s = grid->slices; to && s < ps_grid_row(grid, grid->pushes);
	     s++) {
		if (s->count > 0)
			restore(to, ps_slice_values(s), &scales, &codes, code_size(filters));
		to += ps_slice_values(s);
	}
	ps_buffer_free(&room);
}
