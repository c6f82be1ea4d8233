#include <stdlib.h>

#include "base/array.h"
#include "wire/filter/codec.h"

enum {
	PART_HEADS = 24, /* the part's, and the counts of its pushed and pulled slices */
	SLICE_HEAD = 16
};

int
ps_grid_reserve(struct ps_grid *grid)
{
	if (PS_RESERVE(grid->parts, grid->part_capacity, grid->part_count) < 0)
		return -1;
	return PS_RESERVE(grid->slices, grid->slice_capacity,
	                  (grid->pushes + grid->pulls) * grid->part_count + 1);
}

void
ps_grid_free(struct ps_grid *grid)
{
	free(grid->parts);
	free(grid->slices);
}

static void
put_slices(struct ps_buffer *out, const struct ps_grid *grid, size_t part, size_t first, size_t end)
{
	struct ps_slices slices;

	slices.count = 0;
	for (size_t table = first; table < end; table++)
		if (ps_grid_row(grid, table)[part].count > 0)
			slices.items[slices.count++] = ps_grid_row(grid, table)[part];
	ps_slices_put(out, &slices);
}

void
ps_grid_put(struct ps_buffer *out, const struct ps_grid *grid)
{
	ps_request_args_put(out, &grid->args);
	for (size_t part = 0; part < grid->part_count; part++) {
		ps_part_head_put(out, grid->args.type, &grid->parts[part]);
		put_slices(out, grid, part, 0, grid->pushes);
		put_slices(out, grid, part, grid->pushes, grid->pushes + grid->pulls);
	}
}

size_t
ps_grid_size(const struct ps_grid *grid)
{
	const struct ps_slice *end = ps_grid_row(grid, grid->pushes + grid->pulls);
	struct ps_buffer fields = { 0 };
	size_t size;

	ps_request_args_put(&fields, &grid->args);
	size = fields.size + grid->part_count * PART_HEADS;
	ps_buffer_free(&fields);
	for (const struct ps_slice *s = grid->slices; s < end; s++)
		if (s->count > 0)
			size += SLICE_HEAD + (s->positions ? s->count * sizeof *s->positions : 0) +
			        (ps_slice_values(s) + 1) / 2 * 2 * sizeof *s->values;
	return size;
}

size_t
ps_grid_pushed_values(const struct ps_grid *grid)
{
	size_t count = 0;

	for (const struct ps_slice *s = grid->slices; s < ps_grid_row(grid, grid->pushes); s++)
		count += ps_slice_values(s);
	return count;
}

void
ps_grid_lend_values(struct ps_grid *grid, const float *values)
{
	for (struct ps_slice *s = grid->slices; s < ps_grid_row(grid, grid->pushes); s++) {
		s->values = values;
		values += ps_slice_values(s);
	}
}
