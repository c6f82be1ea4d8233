/* Tables as vectors, within one range. */
#include "shard/range/range.h"
#include "store/rule/rule.h"

enum {
	LARGEST_UPDATE = PS_MAX_MESSAGE - 2 * PS_FULL_MESSAGE /* that a replica can be sent */
};

static struct ps_selection
select_rows(const struct ps_range *range, const struct ps_vector_args *args)
{
	uint64_t start = (uint64_t)range->number << (64 - range->bits);
	unsigned __int128 size = UINT64_C(1) << (64 - range->bits);

	return (struct ps_selection){
		.first_key = args->first_key,
		.last_key = args->last_key,
		.first_position = start + (uint64_t)(size * args->segment / args->segments),
		.last_position =
		    start + (uint64_t)(size * (args->segment + 1) / args->segments) - 1,
	};
}

static bool
are_alike(const struct ps_range_table *x, const struct ps_range_table *y)
{
	return x && y &&
	       ps_spec_values(ps_rows_spec(x->rows)) == ps_spec_values(ps_rows_spec(y->rows));
}

enum ps_outcome
ps_range_combine(const struct ps_range *range, const struct ps_vector_args *args,
                 struct ps_new_rows *rows, struct ps_slices *slices)
{
	const struct ps_range_table *x = ps_range_table(range, args->x);
	const struct ps_range_table *y = ps_range_table(range, args->y);
	struct ps_selection selection = select_rows(range, args);

	if (!are_alike(x, y) || ps_rows_spec(y->rows)->rule->internal)
		return PS_PART_NO_TABLE;
	if (ps_vector_combine(args->op == PS_VECTOR_AXPY ? x->rows : NULL, y->rows, args->factor,
	                      &selection, rows) < 0 ||
	    rows->positions.size + rows->states.size > LARGEST_UPDATE)
		return PS_PART_FULL;
	slices->count = rows->positions.size > 0;
	slices->items[0] = (struct ps_slice){
		.table = y->id,
		.count = (uint32_t)(rows->positions.size / sizeof(uint64_t)),
		.width = y->state_width,
		.positions = (const void *)rows->positions.data,
		.values = (const void *)rows->states.data,
	};
	return PS_PART_DONE;
}

enum ps_outcome
ps_range_measure(const struct ps_range *range, const struct ps_vector_args *args,
                 struct ps_buffer *reply)
{
	const struct ps_range_table *x = ps_range_table(range, args->x);
	const struct ps_range_table *y = ps_range_table(range, args->y);
	struct ps_selection selection = select_rows(range, args);
	struct ps_vector_sums sums;

	if (!are_alike(x, y))
		return PS_PART_NO_TABLE;
	if (ps_vector_measure(x->rows, y->rows, &selection, &sums) < 0)
		return PS_PART_FULL;
	ps_put(reply, &sums, sizeof sums);
	return PS_PART_DONE;
}
