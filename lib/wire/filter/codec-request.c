/* A filtered request: its key lists, flags, arguments, parts, tables, and then its values. */
#include <math.h>

#include "wire/filter/private.h"
#include "wire/proto/view.h"

/* Those that the shard must know of. */
#define SENT_FLAGS                                                                                 \
	(PS_FILTER_ZEROS | PS_FILTER_CHANGES | PS_FILTER_LZ4 | PS_FILTERS_QUANTISING |             \
	 PS_FILTER_GRAIN)

enum {
	MAX_ARGS_SIZE = 256
};

static void
put_flags(struct ps_buffer *out, const struct ps_filter_context *context,
          struct ps_savings *savings)
{
	size_t start;

	ps_put_varint(out, context->filters & SENT_FLAGS);
	start = out->size;
	if (context->filters & PS_FILTER_GRAIN)
		ps_put_f32(out, context->grain);
	if (context->filters & PS_FILTER_CHANGES)
		ps_put_u64(out, context->stamp);
	ps_saved(savings, PS_FIGURE_SAVED_BY_CHANGES, start, out->size);
}

static void
get_flags(struct ps_bytes *in, struct ps_filter_context *context)
{
	uint32_t filters = (uint32_t)ps_get_varint(in, SENT_FLAGS);

	context->filters = filters;
	context->grain = filters & PS_FILTER_GRAIN ? ps_get_f32(in) : 1;
	context->stamp = filters & PS_FILTER_CHANGES ? ps_get_u64(in) : 0;
	in->failed |=
	    filters & ~(uint32_t)SENT_FLAGS || !isfinite(context->grain) || context->grain <= 0;
}

static void
put_args(struct ps_buffer *out, const struct ps_request_args *args)
{
	struct ps_buffer fields = { 0 };

	ps_request_args_put(&fields, args);
	out->failed |= fields.failed;
	ps_put_u8(out, args->type);
	ps_put_varint(out, fields.size);
	ps_items_put(out, fields.data, fields.size, 1, PS_FILTER_ZEROS);
	ps_buffer_free(&fields);
}

static void
get_args(struct ps_bytes *in, struct ps_request_args *args)
{
	uint8_t type = ps_get_u8(in);
	struct ps_buffer room = { 0 };
	struct ps_bytes fields;

	in->failed |= !ps_grid_holds(type);
	ps_items_get(in, &room, ps_get_varint(in, MAX_ARGS_SIZE), 1, PS_FILTER_ZEROS);
	fields = ps_buffer_bytes(&room);
	if (!in->failed)
		ps_request_args_get(&fields, type, args);
	in->failed |= !ps_bytes_done(&fields);
	ps_buffer_free(&room);
}

/* indices has room for a number for each part. */
static void
put_parts(struct ps_buffer *out, const struct ps_grid *grid, uint32_t *indices)
{
	size_t omitted = 0;

	for (size_t i = 0; i < grid->part_count; i++)
		indices[i] = grid->parts[i].range;
	ps_put_u8(out, (uint8_t)grid->range_bits);
	ps_indices_put(out, indices, grid->part_count, (size_t)1 << grid->range_bits);
	for (size_t i = 0; i < grid->part_count; i++)
		if (grid->parts[i].omits_push)
			indices[omitted++] = (uint32_t)i;
	ps_indices_put(out, indices, omitted, grid->part_count);
	ps_put_varint(out, grid->pushes);
}

static void
get_parts(struct ps_bytes *in, struct ps_grid *grid)
{
	struct ps_buffer room = { 0 };
	const uint32_t *indices;
	size_t omitted;

	grid->range_bits = (unsigned)ps_get_varint(in, PS_MAX_RANGE_BITS);
	grid->part_count = ps_indices_get(in, &room, (size_t)1 << grid->range_bits);
	omitted = ps_indices_get(in, &room, grid->part_count);
	grid->pushes = ps_get_varint(in, PS_MAX_SLICES);
	in->failed = in->failed || grid->range_bits == 0 || grid->part_count == 0 ||
	             (grid->pushes + grid->pulls) * grid->part_count >
	                 PS_MAX_MESSAGE / sizeof *grid->slices ||
	             ps_grid_reserve(grid) < 0;
	indices = (const void *)room.data;
	for (size_t i = 0; !in->failed && i < grid->part_count; i++)
		grid->parts[i] = (struct ps_part_head){ .range = indices[i] };
	for (size_t i = 0; !in->failed && i < omitted; i++)
		grid->parts[indices[grid->part_count + i]].omits_push = true;
	ps_buffer_free(&room);
}

/* The list tells how many rows each slice has, unless its keys are those of the lane's pull. */
static void
put_pushed_table(struct ps_buffer *out, const struct ps_slice *row, size_t parts, uint32_t *indices)
{
	size_t keyless = 0;

	ps_put_varint(out, row->table);
	ps_put_varint(out, row->width);
	for (size_t i = 0; i < parts; i++)
		if (row[i].count > 0 && !row[i].positions)
			indices[keyless++] = (uint32_t)i;
	ps_indices_put(out, indices, keyless, parts);
	for (size_t i = 0; i < keyless; i++)
		ps_put_varint(out, row[indices[i]].count);
}

/* Split a table's keys among the parts; return whether each key has a part. */
static bool
fill_row(const struct ps_grid *grid, struct ps_slice *row, struct ps_slice keys)
{
	size_t at = 0;

	for (size_t i = 0; i < grid->part_count; i++) {
		size_t first = at;

		while (at < keys.count &&
		       ps_range_of(keys.positions[at], grid->range_bits) == grid->parts[i].range)
			at++;
		row[i] =
		    (struct ps_slice){ .table = keys.table,
			               .count = (uint32_t)(at - first),
			               .width = keys.width,
			               .positions = at > first ? keys.positions + first : NULL };
	}
	return at == keys.count;
}

/* Return whether the table is in the list. */
static bool
get_pushed_table(struct ps_bytes *in, const struct ps_grid *grid, struct ps_slice *row,
                 const struct ps_slices *list)
{
	struct ps_slice keys = { .table = (uint32_t)ps_get_varint(in, UINT32_MAX) };
	const struct ps_slice *listed = ps_slices_find(list, keys.table);
	struct ps_buffer room = { 0 };
	size_t keyless;

	keys = listed ? *listed : keys;
	keys.width = (uint32_t)ps_get_varint(in, PS_MAX_MESSAGE_VALUES);
	in->failed |= !fill_row(grid, row, keys) || keys.width == 0 ||
	              (row > grid->slices && row[-1].table >= keys.table);
	keyless = ps_indices_get(in, &room, grid->part_count);
	for (const uint32_t *index = (const void *)room.data; keyless-- > 0; index++) {
		in->failed |= row[*index].count > 0;
		row[*index].count = (uint32_t)ps_get_varint(in, PS_MAX_MESSAGE_VALUES);
	}
	ps_buffer_free(&room);
	return listed != NULL;
}

static void
get_tables(struct ps_bytes *in, struct ps_grid *grid, const struct ps_key_list lists[2])
{
	size_t listed = 0, values = 0;

	for (size_t t = 0; t < grid->pushes && !in->failed; t++)
		listed += get_pushed_table(in, grid, ps_grid_row(grid, t), &lists[0].tables);
	for (size_t t = 0; t < grid->pulls && !in->failed; t++)
		in->failed =
		    !fill_row(grid, ps_grid_row(grid, grid->pushes + t), lists[1].tables.items[t]);
	for (size_t i = 0; i < grid->pushes * grid->part_count && !in->failed; i++)
		in->failed = (values += ps_slice_values(&grid->slices[i])) > PS_MAX_MESSAGE_VALUES;
	in->failed =
	    in->failed || listed != lists[0].tables.count || ps_grid_size(grid) > PS_MAX_MESSAGE;
}

static void
put_shape(struct ps_buffer *out, const struct ps_grid *grid)
{
	struct ps_buffer room = { 0 };
	uint32_t *indices = ps_put_space(&room, grid->part_count * sizeof *indices);

	out->failed |= !indices;
	if (indices)
		put_parts(out, grid, indices);
	for (size_t t = 0; indices && t < grid->pushes; t++)
		put_pushed_table(out, ps_grid_row(grid, t), grid->part_count, indices);
	ps_buffer_free(&room);
}

static void
put_values(struct ps_buffer *out, const struct ps_grid *grid, uint32_t filters,
           struct ps_savings *savings)
{
	struct ps_buffer values = { 0 };
	size_t start = out->size;

	if (ps_put_space(&values, ps_grid_pushed_values(grid) * sizeof(float)))
		values.size = 0; /* room for all of them at once */
	for (const struct ps_slice *s = grid->slices; s < ps_grid_row(grid, grid->pushes); s++)
		ps_put(&values, s->values, ps_slice_values(s) * sizeof(float));
	out->failed |= values.failed;
	ps_items_put(out, values.data, values.size / sizeof(float), sizeof(float), filters);
	ps_saved(savings, ps_figure_of_pushed_zeros(filters), values.size, out->size - start);
	ps_buffer_free(&values);
}

void
ps_filtered_request_put(struct ps_buffer *out, const struct ps_grid *grid,
                        struct ps_filter_context *context, struct ps_cache *cache,
                        double figures[PS_FIGURES])
{
	struct ps_savings savings = { figures, 0 };
	size_t header = out->size, start = ps_compressed_begin(out);

	ps_buffer_free(&context->base);
	context->stamp = 0;
	if (!ps_key_lists_put(out, grid, context, cache, &savings))
		context->filters &= ~(uint32_t)PS_FILTER_CHANGES;
	if (context->filters & PS_FILTER_CHANGES)
		ps_changes_take_base(context, cache);
	put_flags(out, context, &savings);
	put_args(out, &grid->args);
	put_shape(out, grid);
	if (context->filters & PS_FILTERS_QUANTISING)
		ps_quantised_put(out, grid, context->filters, &savings);
	else
		put_values(out, grid, context->filters, &savings);
	ps_saved(&savings, PS_FIGURE_SAVED_BY_LZ4, ps_compressed_end(out, start, context->filters),
	         0);
	ps_savings_close(&savings, ps_grid_size(grid), out->size - header);
}

static void
get_values(struct ps_bytes *in, struct ps_grid *grid, uint32_t filters, struct ps_buffer *values)
{
	if (filters & PS_FILTERS_QUANTISING)
		ps_quantised_get(in, grid, filters, values);
	else
		ps_items_get(in, values, ps_grid_pushed_values(grid), sizeof(float), filters);
	if (!in->failed)
		ps_grid_lend_values(grid, (const void *)values->data);
}

/* Read what follows the lists; return the request's type, or -1. */
static int
restore(struct ps_bytes *in, const struct ps_key_list lists[2], struct ps_filter_context *context,
        struct ps_buffer *plain)
{
	struct ps_grid grid = { .pulls = lists[1].tables.count };
	struct ps_buffer values = { 0 };
	size_t header = plain->size;

	get_flags(in, context);
	get_args(in, &grid.args);
	get_parts(in, &grid);
	get_tables(in, &grid, lists);
	if (!in->failed)
		get_values(in, &grid, context->filters, &values);
	if (ps_bytes_done(in) && ps_put_space(plain, ps_grid_size(&grid))) {
		plain->size = header;
		ps_grid_put(plain, &grid);
	}
	ps_buffer_free(&values);
	ps_grid_free(&grid);
	return ps_bytes_done(in) && !plain->failed ? grid.args.type : -1;
}

int
ps_filtered_request_get(struct ps_bytes in, struct ps_filter_context *context,
                        struct ps_cache *cache, struct ps_buffer *plain, struct ps_error *err)
{
	struct ps_buffer room = { 0 };
	struct ps_bytes body = ps_compressed_get(in, &room);
	struct ps_key_list lists[2];
	int type = 0;

	ps_key_lists_get(&body, cache, lists);
	if (body.failed || !(lists[0].missing || lists[1].missing))
		type = restore(&body, lists, context, plain);
	ps_key_lists_close(lists, cache, type >= 0);
	ps_buffer_free(&room);
	if (type >= 0)
		return type;
	return plain->failed ? ps_fail_memory(err) : ps_fail(err, "malformed filtered request");
}
