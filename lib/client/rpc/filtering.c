/* The client's end of the filters: which ones a request gets, and its way out and back. */
#include <math.h>
#include <stdlib.h>

#include "client/rpc/router.h"

/* Those that take less time than the bytes that they save would on a gigabit link. */
#define REMOTE_DEFAULTS (PS_FILTER_KEYS | PS_FILTER_COMPACT | PS_FILTER_ZEROS)

bool
ps_filtering_choose(const struct ps_filtering *f, const struct ps_op *op, bool is_remote,
                    struct ps_filter_context *filter)
{
	uint32_t wanted =
	    f->filters | (is_remote && f->filters & PS_FILTER_DEFAULT ? REMOTE_DEFAULTS : 0);
	uint32_t apply = PS_FILTERS_LOSSLESS;

	if (op->lossy_push && op->pushes > 0)
		apply |= PS_FILTERS_QUANTISING | PS_FILTERS_SPARSIFYING;
	if (op->pull_grain > 0 && isfinite(op->pull_grain) && op->pulls > 0)
		apply |= PS_FILTER_GRAIN;
	filter->filters = ps_grid_holds(op->args.type) && !op->sparse ? wanted & apply : 0;
	/* What a sparsifier holds back, it leaves as zeros. */
	if (filter->filters & PS_FILTERS_SPARSIFYING)
		filter->filters |= PS_FILTER_ZEROS;
	filter->grain = op->pull_grain;
	filter->repeats = op->repeats;
	return filter->filters != 0;
}

/* By insertion, since only a resend leaves them out of order.  Return how many there are. */
static size_t
sort_parts(struct ps_op_part **parts)
{
	size_t count = 1;

	for (struct ps_op_part *last = *parts, *part; (part = last->next); count++) {
		struct ps_op_part **link = parts;

		if (part->head.range > last->head.range) {
			last = part;
			continue;
		}
		while ((*link)->head.range < part->head.range)
			link = &(*link)->next;
		last->next = part->next;
		part->next = *link;
		*link = part;
	}
	return count;
}

void
ps_filtering_put(struct ps_filtering *f, unsigned range_bits, const struct ps_request_args *args,
                 struct ps_op_part **parts, struct ps_filter_context *filter, struct ps_buffer *out)
{
	struct ps_grid *grid = &f->grid;
	size_t column = 0;

	grid->args = *args;
	grid->range_bits = range_bits;
	grid->part_count = sort_parts(parts);
	grid->pushes = (*parts)->op->pushes;
	grid->pulls = (*parts)->op->pulls;
	if (ps_grid_reserve(grid) < 0) {
		out->failed = true;
		return;
	}
	filter->resend_keys = false;
	for (const struct ps_op_part *part = *parts; part; part = part->next, column++) {
		grid->parts[column] = part->head;
		for (size_t table = 0; table < grid->pushes + grid->pulls; table++)
			ps_grid_row(grid, table)[column] = ps_op_part_slice(part, table);
		filter->resend_keys |= part->with_keys;
	}
	ps_filtered_request_put(out, grid, filter, &f->cache, f->figures);
}

int
ps_filtering_get(struct ps_filtering *f, struct ps_bytes in, const struct ps_op_part *parts,
                 struct ps_filter_context *filter, struct ps_buffer *plain, struct ps_error *err)
{
	struct ps_part_replies replies = { .items = calloc(parts->op->part_count,
		                                           sizeof *replies.items) };
	int result;

	if (!replies.items)
		return ps_fail_memory(err);
	for (const struct ps_op_part *part = parts; part; part = part->next)
		replies.items[replies.count++] =
		    (struct ps_part_reply){ .range = part->head.range,
			                    .payload.size = ps_op_part_pulled_size(part) };
	result = ps_filtered_reply_get(in, &replies, filter, &f->cache, plain, f->figures, err);
	free(replies.items);
	return result;
}
