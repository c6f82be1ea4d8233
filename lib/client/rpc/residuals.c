#include "client/rpc/residuals.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/sort.h"
#include "base/util.h"

enum {

	PREFETCH_AHEAD = 8
};

int
ps_residuals_add(struct ps_residuals *r, const struct ps_operand *push)
{
	size_t max_rows = r->map.count + push->count;

	if (max_rows >= UINT32_MAX || ps_map_reserve(&r->map, push->count) < 0 ||
	    PS_RESERVE(r->rows, r->row_capacity, max_rows * r->width) < 0 ||
	    PS_RESERVE(r->indices, r->index_capacity, push->count) < 0)
		return -1;
	for (size_t i = 0; i < push->count; i++) {
		uint64_t later = push->positions[PS_MIN(i + PREFETCH_AHEAD, push->count - 1)];
		struct ps_map_slot *slot = ps_map_slot(&r->map, push->positions[i]);
		bool is_new = !slot->value;
		float *row;

		__builtin_prefetch(ps_map_home(&r->map, later));
		if (is_new)
			ps_map_store(&r->map, slot, push->positions[i], r->map.count + 1);
		r->indices[i] = (uint32_t)slot->value - 1;
		row = r->rows + (size_t)r->indices[i] * r->width;
		for (size_t k = 0; k < r->width; k++)
			row[k] = (is_new ? 0 : row[k]) + push->values[i * r->width + k];
	}
	return 0;
}

static size_t
list_nonzero(const struct ps_residuals *r, struct ps_sort_item *items)
{
	size_t count = 0;

	for (const struct ps_map_slot *s = r->map.slots; s < r->map.slots + r->map.capacity; s++) {
		bool is_nonzero = false;

		for (size_t k = 0; s->value && k < r->width; k++)
			is_nonzero |= r->rows[(s->value - 1) * r->width + k] != 0;
		items[count] = (struct ps_sort_item){ s->key, (uint32_t)s->value - 1 };
		count += is_nonzero;
	}
	return count;
}

int
ps_residuals_flush(struct ps_residuals *r, struct ps_operand *push)
{
	struct ps_sort_item *items = calloc(2 * r->map.count + 1, sizeof *items);
	size_t count = items ? list_nonzero(r, items) : 0;

	if (!items || PS_RESERVE(r->sent_positions, r->position_capacity, count) < 0 ||
	    PS_RESERVE(r->sent, r->sent_capacity, count * r->width) < 0) {
		free(items);
		return -1;
	}
	ps_sort(items, items + count, count);
	ps_sum_sorted(items, count, r->rows, r->width, r->sent_positions, r->sent);
	free(items);
	*push = (struct ps_operand){ r->table, r->width, r->sent_positions, count, r->sent, false };
	ps_map_clear(&r->map);
	return 0;
}

void
ps_residuals_free(struct ps_residuals *r)
{
	ps_map_free(&r->map);
	free(r->rows);
	free(r->indices);
	free(r->sent_positions);
	free(r->sent);
}
