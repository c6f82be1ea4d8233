/*
 * Forgetting.  A row that has been idle for too long is absent from that moment, for every call.
 * So when its memory is reclaimed changes no result, and each range can do that in its own step.
 */
#include "store/table/rows-private.h"

enum {
	RECLAIMS = 4 /* while a row grows too old */
};

/* The arrays have room for one more row than is stored.  A branch on whether a slot is in use
 * could not be predicted, so an empty one is copied too, and then overwritten. */
static size_t
list_live(const struct ps_rows *rows, uint64_t *positions, float *states)
{
	const struct ps_ordered_hash *s = &rows->slots;
	size_t count = 0;

	for (size_t slot = 0; slot < s->end; slot++) {
		const float *state = state_in(ps_ordered_slot(s, slot), rows->wide);

		if (!state)
			continue;
		positions[count] = ps_ordered_position(s, slot);
		copy_state(rows, states + count * rows->floats, state);
		count += (size_t)(*ps_ordered_slot(s, slot) != 0) &
		         !is_forgotten(rows, state, rows->now);
	}
	return count;
}

/* Building the table anew also lets it shrink, and leaves no holes among the wide states. */
static int
reclaim(struct ps_rows *rows)
{
	size_t capacity = rows->slots.count + 1, count;
	uint64_t *positions = malloc(capacity * (sizeof *positions + rows->floats * sizeof(float)));
	int status = 0;

	if (!positions)
		return -1;
	count = list_live(rows, positions, (float *)(positions + capacity));
	assert(count <= rows->slots.count);
	if (count < rows->slots.count) {
		ps_rows_drop_all(rows);
		status =
		    ps_rows_set(rows, positions, count, (float *)(positions + capacity), false);
	}
	free(positions);
	return status;
}

int
ps_rows_begin_step(struct ps_rows *rows, uint64_t input_rows)
{
	const struct ps_ordered_hash *s = &rows->slots;
	uint64_t period = rows->spec.bounds.forget / RECLAIMS + 1;
	uint64_t phase = (rows->now + (period * s->range >> s->range_bits)) % period;

	rows->next = rows->now + input_rows;
	return rows->spec.bounds.forget && input_rows >= period - phase ? reclaim(rows) : 0;
}

void
ps_rows_end_step(struct ps_rows *rows)
{
	rows->previous = rows->now;
	rows->now = rows->next;
}
