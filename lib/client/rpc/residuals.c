#include "client/rpc/residuals.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/sort.h"
#include "base/util.h"

enum {
	FEWEST_SLOTS = 64,
	PREFETCH_AHEAD = 8
};

/* By the low bits: keys come in the order of the high ones, which would cluster. */
static uint32_t *
find_slot(const struct ps_residuals *a, uint64_t position)
{
	size_t at = position & (a->slot_count - 1);

	while (a->slots[at] && a->positions[a->slots[at] - 1] != position)
		at = (at + 1) & (a->slot_count - 1);
	return &a->slots[at];
}

/* At most half of the slots are used. */
static int
make_room(struct ps_residuals *a, size_t count)
{
	size_t slot_count = PS_MAX(a->slot_count, FEWEST_SLOTS);
	void *grown;

	while (slot_count < 2 * count)
		slot_count *= 2;
	if (slot_count == a->slot_count)
		return 0;
	if (count >= UINT32_MAX ||
	    !(grown = reallocarray(a->positions, slot_count / 2, sizeof *a->positions)))
		return -1;
	a->positions = grown;
	if (!(grown = reallocarray(a->rows, slot_count / 2, a->width * sizeof *a->rows)))
		return -1;
	a->rows = grown;
	if (!(grown = calloc(slot_count, sizeof *a->slots)))
		return -1;
	free(a->slots);
	a->slots = grown;
	a->slot_count = slot_count;
	for (size_t i = 0; i < a->count; i++)
		*find_slot(a, a->positions[i]) = (uint32_t)i + 1;
	return 0;
}

int
ps_residuals_add(struct ps_residuals *a, const struct ps_operand *push)
{
	if (make_room(a, a->count + push->count) < 0 ||
	    PS_RESERVE(a->indices, a->index_capacity, push->count) < 0)
		return -1;
	for (size_t i = 0; i < push->count; i++) {
		uint64_t later = push->positions[PS_MIN(i + PREFETCH_AHEAD, push->count - 1)];
		uint32_t *slot = find_slot(a, push->positions[i]);
		bool is_new = !*slot;
		float *row;

		__builtin_prefetch(&a->slots[later & (a->slot_count - 1)]);
		if (is_new) {
			a->positions[a->count++] = push->positions[i];
			*slot = (uint32_t)a->count;
		}
		a->indices[i] = *slot - 1;
		row = a->rows + (size_t)a->indices[i] * a->width;
		for (size_t k = 0; k < a->width; k++)
			row[k] = (is_new ? 0 : row[k]) + push->values[i * a->width + k];
	}
	return 0;
}

static size_t
list_owed(const struct ps_residuals *a, struct ps_sort_item *items)
{
	size_t count = 0;

	for (size_t i = 0; i < a->count; i++) {
		bool owed = false;

		for (size_t k = 0; k < a->width; k++)
			owed |= a->rows[i * a->width + k] != 0;
		items[count] = (struct ps_sort_item){ a->positions[i], (uint32_t)i };
		count += owed;
	}
	return count;
}

int
ps_residuals_flush(struct ps_residuals *a, struct ps_operand *push)
{
	struct ps_sort_item *items = calloc(2 * a->count + 1, sizeof *items);
	size_t count = items ? list_owed(a, items) : 0;

	if (!items || PS_RESERVE(a->sent_positions, a->position_capacity, count) < 0 ||
	    PS_RESERVE(a->sent, a->sent_capacity, count * a->width) < 0) {
		free(items);
		return -1;
	}
	ps_sort(items, items + count, count);
	ps_sum_sorted(items, count, a->rows, a->width, a->sent_positions, a->sent);
	free(items);
	*push = (struct ps_operand){ a->table, a->width, a->sent_positions, count, a->sent, false };
	if (a->count > 0)
		memset(a->slots, 0, a->slot_count * sizeof *a->slots);
	a->count = 0;
	return 0;
}

void
ps_residuals_free(struct ps_residuals *a)
{
	free(a->positions);
	free(a->rows);
	free(a->slots);
	free(a->indices);
	free(a->sent_positions);
	free(a->sent);
}
