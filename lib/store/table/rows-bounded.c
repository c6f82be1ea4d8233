/*
 * Rows that must be admitted, and that are forgotten.  A row that has been idle for too long is
 * absent from that moment, for every call.  So when its memory is reclaimed changes no result, and
 * each range can do that in a step of its own.
 */
#include "base/util.h"
#include "store/rule/rule.h"
#include "store/table/rows-private.h"

enum {
	RECLAIMS = 4 /* while a row grows too old */
};

/* A push with the keys left out that are not yet to have a row. */
struct admitted {
	size_t count;
	uint64_t *positions, *strangers;
	float *values;
	uint32_t *hints;
	bool *known, *enough;
};

/* The caller frees positions. */
static int
make_room(struct admitted *a, size_t count, size_t width)
{
	*a = (struct admitted){ 0 };
	a->positions = malloc((count + 1) * (2 * sizeof *a->positions + width * sizeof *a->values +
	                                     sizeof *a->hints + 2 * sizeof *a->known));
	if (!a->positions)
		return -1;
	a->strangers = a->positions + count;
	a->values = (float *)(a->strangers + count);
	a->hints = (uint32_t *)(a->values + count * width);
	a->known = (bool *)(a->hints + count);
	a->enough = a->known + count;
	return 0;
}

/* The state whose weights a pull gives for an absent key. */
static void
absent_state(const struct ps_rows *rows, uint64_t position, float *state)
{
	if (ps_rows_give_initial(rows))
		ps_initial_state(&rows->spec, position, state);
	else
		memset(state, 0, rows->floats * sizeof *state);
}

/* Find which keys have a live row, and list the others.  Return how many those are. */
static size_t
find_strangers(const struct ps_rows *rows, const struct push *push, struct admitted *a)
{
	const struct ps_ordered_hash *s = &rows->slots;
	size_t strangers = 0;

	for (size_t i = 0; i < push->count; i++) {
		uint64_t position = push->positions[i], tag = ps_ordered_tag(s, position);
		size_t slot = ps_ordered_seek(s, tag);
		const float *state = state_in(ps_ordered_slot(s, slot), rows->wide);

		if (i + AHEAD < push->count)
			ps_ordered_prefetch(
			    s, ps_ordered_home(s, ps_ordered_tag(s, push->positions[i + AHEAD])));
		a->hints[i] = (uint32_t)slot;
		a->known[i] =
		    *ps_ordered_slot(s, slot) == tag && !is_forgotten(rows, state, rows->now);
		a->strangers[strangers] = position;
		strangers += !a->known[i];
		if (push->before && a->known[i])
			copy_state(rows, push->before + i * rows->floats, state);
		else if (push->before)
			absent_state(rows, position, push->before + i * rows->floats);
	}
	return strangers;
}

/* A forgotten row that comes back starts afresh, as it would if it had been reclaimed. */
static void
restart_if_there(struct ps_rows *rows, size_t slot, uint64_t position)
{
	const struct ps_ordered_hash *s = &rows->slots;

	if (*ps_ordered_slot(s, slot) == ps_ordered_tag(s, position))
		ps_initial_state(&rows->spec, position,
		                 state_in(ps_ordered_slot(s, slot), rows->wide));
}

static int
admit(struct ps_rows *rows, const struct push *push, struct admitted *a)
{
	size_t strangers = find_strangers(rows, push, a), width = rows->spec.width;
	uint32_t wanted = rows->spec.bounds.admit;

	if (wanted && strangers > 0) {
		if (ps_admission_reserve(&rows->sightings, rows->slots.pool) < 0)
			return -1;
		ps_admission_count(&rows->sightings, a->strangers, strangers, wanted, a->enough);
	}
	for (size_t i = 0, stranger = 0; i < push->count; i++) {
		if (!a->known[i] && wanted && !a->enough[stranger++])
			continue;
		if (!a->known[i])
			restart_if_there(rows, a->hints[i], push->positions[i]);
		memcpy(a->values + a->count * width, push->values + i * width,
		       width * sizeof *a->values);
		a->hints[a->count] = a->hints[i];
		a->positions[a->count++] = push->positions[i];
	}
	return 0;
}

int
ps_rows_push_bounded(struct ps_rows *rows, const struct push *push)
{
	struct admitted a;
	int status = make_room(&a, push->count, rows->spec.width) < 0 ? -1 : admit(rows, push, &a);

	if (status == 0)
		status = ps_rows_push_all(
		    rows, &(struct push){ a.positions, a.count, a.values, a.hints, NULL });
	free(a.positions);
	return status;
}

/* The arrays have room for one more row than is stored.  Whether a slot is in use is too even a
 * chance for a branch, so an empty one is copied too, and then overwritten. */
static size_t
list_survivors(const struct ps_rows *rows, uint64_t *positions, float *states)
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
	size_t room = rows->slots.count + 1, count;
	uint64_t *positions = malloc(room * (sizeof *positions + rows->floats * sizeof(float)));
	int status = 0;

	if (!positions)
		return -1;
	count = list_survivors(rows, positions, (float *)(positions + room));
	if (count < rows->slots.count) {
		ps_rows_drop_all(rows);
		status = ps_rows_set(rows, positions, count, (float *)(positions + room), false);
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

void
ps_rows_encode_bounds(const struct ps_rows *rows, struct ps_buffer *out)
{
	size_t size = rows->sightings.counters ? rows->sightings.size : 0;

	ps_put_u64(out, rows->previous);
	ps_put_u64(out, rows->now);
	ps_put_u64(out, size);
	ps_put(out, rows->sightings.counters, size);
}

int
ps_rows_decode_bounds(struct ps_rows *rows, struct ps_bytes *in)
{
	const void *counters;
	uint64_t size;

	rows->previous = ps_get_u64(in);
	rows->next = rows->now = ps_get_u64(in);
	size = ps_get_u64(in);
	counters = ps_get_array(in, size, 1);
	in->failed |= size != 0 && size != rows->sightings.size;
	if (in->failed || size == 0)
		return in->failed ? -1 : 0;
	if (ps_admission_reserve(&rows->sightings, rows->slots.pool) < 0)
		return -1;
	memcpy(rows->sightings.counters, counters, size);
	return 0;
}
