/*
 * Pushes, which may need admission, and forgetting.  A row that has been idle for too long is
 * absent from that moment, for every call.  So when its memory is reclaimed changes no result, and
 * each range can do that in a step of its own.
 */
#include "store/table/rows-private.h"

enum {
	RECLAIMS = 4 /* while a row grows too old */
};

/* A push less the keys that are not admitted yet. */
struct admitted {
	size_t count;
	uint64_t *positions, *absent;
	float *values;
	uint32_t *hints;
	bool *present, *passed;
};

/* The caller frees positions. */
static int
allocate_admitted(struct admitted *a, size_t count, size_t width)
{
	*a = (struct admitted){ 0 };
	a->positions = malloc((count + 1) * (2 * sizeof *a->positions + width * sizeof *a->values +
	                                     sizeof *a->hints + 2 * sizeof *a->present));
	if (!a->positions)
		return -1;
	a->absent = a->positions + count;
	a->values = (float *)(a->absent + count);
	a->hints = (uint32_t *)(a->values + count * width);
	a->present = (bool *)(a->hints + count);
	a->passed = a->present + count;
	return 0;
}

/* The state whose weights a pull gives for an absent key. */
static void
absent_state(const struct ps_rows *rows, uint64_t position, float *state)
{
	if (absent_reads_initial(rows))
		ps_initial_state(&rows->spec, position, state);
	else
		memset(state, 0, rows->floats * sizeof *state);
}

/* Find which keys have a live row, and list the others.  Return how many those are. */
static size_t
find_absent(const struct ps_rows *rows, const struct push *push, struct admitted *a)
{
	const struct ps_ordered_hash *s = &rows->slots;
	size_t absent = 0;

	for (size_t i = 0; i < push->count; i++) {
		uint64_t position = push->positions[i], tag = ps_ordered_tag(s, position);
		size_t slot = ps_ordered_seek(s, tag);
		const float *state = state_in(ps_ordered_slot(s, slot), rows->wide);

		if (i + AHEAD < push->count)
			ps_ordered_prefetch(
			    s, ps_ordered_home(s, ps_ordered_tag(s, push->positions[i + AHEAD])));
		a->hints[i] = (uint32_t)slot;
		a->present[i] =
		    *ps_ordered_slot(s, slot) == tag && !is_forgotten(rows, state, rows->now);
		a->absent[absent] = position;
		absent += !a->present[i];
		if (push->before && a->present[i])
			copy_state(rows, push->before + i * rows->floats, state);
		else if (push->before)
			absent_state(rows, position, push->before + i * rows->floats);
	}
	return absent;
}

/* A forgotten row that comes back starts afresh, as it would if it had been reclaimed. */
static void
reset_if_stored(struct ps_rows *rows, size_t slot, uint64_t position)
{
	const struct ps_ordered_hash *s = &rows->slots;

	if (*ps_ordered_slot(s, slot) == ps_ordered_tag(s, position))
		ps_initial_state(&rows->spec, position,
		                 state_in(ps_ordered_slot(s, slot), rows->wide));
}

static int
admit(struct ps_rows *rows, const struct push *push, struct admitted *a)
{
	size_t absent = find_absent(rows, push, a), width = rows->spec.width;
	uint32_t threshold = rows->spec.bounds.admit;

	if (threshold && absent > 0) {
		if (ps_admission_reserve(&rows->admission, rows->slots.arena) < 0)
			return -1;
		ps_admission_count(&rows->admission, a->absent, absent, threshold, a->passed);
	}
	for (size_t i = 0, next_absent = 0; i < push->count; i++) {
		if (!a->present[i] && threshold && !a->passed[next_absent++])
			continue;
		if (!a->present[i])
			reset_if_stored(rows, a->hints[i], push->positions[i]);
		memcpy(a->values + a->count * width, push->values + i * width,
		       width * sizeof *a->values);
		a->hints[a->count] = a->hints[i];
		a->positions[a->count++] = push->positions[i];
	}
	return 0;
}

int
ps_rows_push(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *values,
             const uint32_t *hints, float *before)
{
	const struct push push = { positions, count, values, hints, before };
	struct admitted a;
	int status;

	if (!ps_rule_runs_here(rows->spec.rule))
		return -1; /* the manager lets no shard hold such a table */
	if (!ps_is_bounded(rows->spec.bounds))
		return ps_rows_push_all(rows, &push);
	status = allocate_admitted(&a, count, rows->spec.width) < 0 ? -1 : admit(rows, &push, &a);
	if (status == 0)
		status = ps_rows_push_all(
		    rows, &(struct push){ a.positions, a.count, a.values, a.hints, NULL });
	free(a.positions);
	return status;
}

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
