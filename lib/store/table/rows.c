/* A narrow state is its slot's payload.  A wide one is in a slab, to which the payload points. */
#include "store/table/rows.h"

#include "store/table/rows-private.h"

enum {
	GROUP = PS_ORDERED_GROUP
};

struct ps_rows *
ps_rows_new(const struct ps_table_spec *spec, uint32_t range, unsigned range_bits,
            struct ps_arena *arena)
{
	struct ps_rows *rows = calloc(1, sizeof *rows);

	if (!rows)
		return NULL;
	rows->spec = *spec;
	rows->floats = ps_state_width(spec);
	rows->wide = rows->floats > PS_NARROW_FLOATS;
	ps_ordered_init(&rows->slots, range, range_bits, arena);
	rows->counter_count = (size_t)spec->bounds.mib << 20 >> range_bits;
	return rows;
}

void
ps_rows_drop_all(struct ps_rows *rows)
{
	struct ps_ordered_hash *s = &rows->slots;

	for (struct slab *slab = rows->slabs, *next; slab; slab = next) {
		next = slab->next;
		ps_arena_release(rows->slots.arena, slab->states, slab->size);
		free(slab);
	}
	rows->order.rows = SIZE_MAX;
	ps_ordered_free(s);
	ps_ordered_init(s, s->range, s->range_bits, s->arena);
	rows->slabs = NULL;
	rows->spare_count = 0;
}

void
ps_rows_clear(struct ps_rows *rows)
{
	ps_rows_drop_all(rows);
	drop_order(rows);
	ps_arena_release(rows->slots.arena, rows->counters, rows->counter_count);
	rows->counters = NULL;
}

void
ps_rows_free(struct ps_rows *rows)
{
	if (rows)
		ps_rows_clear(rows);
	free(rows);
}

size_t
ps_rows_count(const struct ps_rows *rows)
{
	return rows->slots.count;
}

size_t
ps_rows_prefetch(const struct ps_rows *rows, const uint64_t *positions, size_t count)
{
	return ps_ordered_prefetch_first(&rows->slots, positions, count);
}

uint32_t
ps_rows_undo_width(const struct ps_rows *rows)
{
	bool needs_all = rows->spec.rule->derive || ps_is_bounded(rows->spec.bounds);

	return needs_all ? (uint32_t)rows->floats : rows->spec.width;
}

/* Point to the group's wide states, with NULL for an absent one, and start to load them. */
static void
locate_wide(const struct ps_rows *rows, const struct ps_ordered_lookup *l, float **states)
{
	size_t second_line = PS_MIN(rows->floats * sizeof(float) - 1, PS_CACHE_LINE);

	for (size_t i = 0, count = l->count; i < count; i++) {
		memcpy(&states[i], &l->payloads[i], sizeof states[i]);
		__builtin_prefetch(states[i]);
		/* NOLINTNEXTLINE(performance-no-int-to-ptr): the pointer may be NULL */
		__builtin_prefetch((void *)((uintptr_t)states[i] + second_line));
	}
}

/* Give absent keys their initial weights, which are cheaper to draw together. */
static void
read_initial(const struct ps_table_spec *spec, const struct ps_ordered_lookup *l, float *weights)
{
	uint64_t positions[GROUP];
	float *rows[GROUP];

	for (size_t k = 0; k < l->absent_count; k++) {
		positions[k] = l->positions[l->absent[k]];
		rows[k] = weights + (size_t)l->absent[k] * spec->width;
	}
	ps_initial_rows(spec, positions, l->absent_count, false, rows);
}

/* Forgotten keys join the absent. */
static void
read_wide(const struct ps_rows *rows, uint64_t now, struct ps_ordered_lookup *l, float *weights)
{
	const float *states[GROUP];

	locate_wide(rows, l, (float **)states);
	for (size_t i = 0; rows->spec.bounds.forget && i < l->count; i++)
		if (states[i] && is_forgotten(rows, states[i], now))
			l->absent[l->absent_count++] = (uint16_t)i;
	for (size_t k = 0; k < l->absent_count; k++)
		states[l->absent[k]] = ps_zero_state;
	ps_rule_read(&rows->spec, states, l->count, weights);
}

/* Read rows as of this time.  With `initial`, an absent one gives its initial weights. */
static void
pull(const struct ps_rows *rows, uint64_t now, bool initial, const uint64_t *positions,
     size_t count, float *weights, uint32_t *hints)
{
	const struct ps_table_spec *spec = &rows->spec;
	struct ps_ordered_lookup l;

	ps_ordered_lookup_start(&rows->slots, &l, positions, count, NULL);
	for (size_t at = 0; ps_ordered_lookup_next(&rows->slots, &l); at += l.count) {
		if (rows->wide)
			read_wide(rows, now, &l, weights + at * spec->width);
		else
			ps_rule_read_narrow(spec, l.payloads, l.count, weights + at * spec->width);
		if (initial && l.absent_count > 0)
			read_initial(spec, &l, weights + at * spec->width);
		if (hints)
			memcpy(hints + at, l.slots, l.count * sizeof *hints);
	}
}

void
ps_rows_pull(const struct ps_rows *rows, const uint64_t *positions, size_t count, float *weights,
             uint32_t *hints)
{
	pull(rows, rows->now, absent_reads_initial(rows), positions, count, weights, hints);
}

void
ps_rows_pull_previous(const struct ps_rows *rows, const uint64_t *positions, size_t count,
                      float *weights, uint32_t *hints)
{
	pull(rows, rows->previous, absent_reads_initial(rows), positions, count, weights, hints);
}

void
ps_rows_read(const struct ps_rows *rows, const uint64_t *positions, size_t count, float *weights)
{
	pull(rows, rows->now, false, positions, count, weights, NULL);
}

/* Count the absent keys, and list them unless `absent` is NULL. */
static size_t
list_absent(const struct ps_ordered_hash *s, const uint64_t *positions, size_t count,
            uint64_t *absent)
{
	struct ps_ordered_lookup l;
	size_t listed = 0;

	ps_ordered_lookup_start(s, &l, positions, count, NULL);
	for (; ps_ordered_lookup_next(s, &l); listed += l.absent_count)
		for (size_t k = 0; absent && k < l.absent_count; k++)
			absent[listed + k] = l.positions[l.absent[k]];
	return listed;
}

bool
ps_rows_contain(const struct ps_rows *rows, const uint64_t *positions, size_t count)
{
	return list_absent(&rows->slots, positions, count, NULL) == 0;
}

/* Make sure of states for so many new rows. */
static int
reserve_states(struct ps_rows *rows, size_t count)
{
	struct slab *slab;

	if (!rows->wide || count <= rows->spare_count)
		return 0;
	count = PS_MAX(count, rows->slots.count / 8);
	slab = malloc(sizeof *slab);
	if (!slab)
		return -1;
	slab->size = count * rows->floats * sizeof(float);
	slab->states = ps_arena_alloc_lasting(rows->slots.arena, slab->size);
	if (!slab->states) {
		free(slab);
		return -1;
	}
	slab->next = rows->slabs;
	rows->slabs = slab;
	rows->spare = slab->states;
	rows->spare_count = count;
	return 0;
}

/* Whether a new slot's payload of zeros is not yet its initial state. */
static bool
needs_init(const struct ps_rows *rows)
{
	return rows->wide || rows->spec.init != 0;
}

/* Give their initial states to so many of a group's keys, which are new. */
static void
init_rows(struct ps_rows *rows, struct ps_ordered_lookup *l, size_t count)
{
	uint64_t positions[GROUP];
	float *states[GROUP];

	for (size_t k = 0; k < count; k++) {
		uint64_t *slot = ps_ordered_slot(&rows->slots, l->slots[l->absent[k]]);

		if (rows->wide) {
			memcpy(slot + 1, &rows->spare, sizeof rows->spare);
			rows->spare += rows->floats;
			rows->spare_count--;
		}
		positions[k] = l->positions[l->absent[k]];
		states[k] = state_in(slot, rows->wide);
	}
	if (rows->spec.init != 0 && count > 0)
		ps_initial_rows(&rows->spec, positions, count, true, states);
	for (size_t k = 0; k < count; k++)
		l->payloads[l->absent[k]] =
		    ps_ordered_slot(&rows->slots, l->slots[l->absent[k]])[1];
}

/* Add all the absent keys in one pass over the table, growing it if need be. */
static int
merge_absent(struct ps_rows *rows, const uint64_t *positions, size_t count)
{
	struct ps_ordered_hash *s = &rows->slots;
	uint64_t *absent = malloc(count * sizeof *absent);
	struct ps_ordered_lookup l;
	int status;

	if (!absent)
		return -1;
	count = list_absent(s, positions, count, absent);
	assert(count > 0); /* or the caller would try the same key for ever */
	status = reserve_states(rows, count) < 0 ? -1 : ps_ordered_merge(s, absent, count);
	ps_ordered_lookup_start(s, &l, absent, status == 0 && needs_init(rows) ? count : 0, NULL);
	while (ps_ordered_lookup_next(s, &l)) {
		for (size_t i = 0; i < l.count; i++)
			l.absent[i] = (uint16_t)i;
		init_rows(rows, &l, l.count);
	}
	free(absent);
	return status;
}

/* Find the next group and insert its absent keys.  Return 1, or 0 at the end. */
static int
next_stored(struct ps_rows *rows, struct ps_ordered_lookup *l)
{
	while (ps_ordered_lookup_next(&rows->slots, l)) {
		size_t inserted;

		if (reserve_states(rows, l->absent_count) < 0)
			return -1;
		inserted = ps_ordered_insert(&rows->slots, l);
		if (needs_init(rows))
			init_rows(rows, l, inserted);
		if (inserted == l->absent_count)
			return 1;
		if (merge_absent(rows, l->positions, l->left) < 0)
			return -1;
		ps_ordered_lookup_start(&rows->slots, l, l->positions, l->left, NULL);
	}
	return 0;
}

static void
update_narrow(struct ps_rows *rows, struct ps_ordered_lookup *l, const float *values, float *before)
{
	size_t undo_width = ps_rows_undo_width(rows);

	if (before && undo_width == 2)
		memcpy(before, l->payloads, l->count * sizeof *l->payloads);
	for (size_t i = 0; before && undo_width == 1 && i < l->count; i++)
		memcpy(before + i, &l->payloads[i], sizeof *before);
	ps_rule_update_narrow(&rows->spec, l->payloads, l->count, values);
	ps_ordered_store(&rows->slots, l);
}

static void
update_wide(struct ps_rows *rows, struct ps_ordered_lookup *l, const float *values, float *before)
{
	size_t undo_width = ps_rows_undo_width(rows);
	float *states[GROUP];

	locate_wide(rows, l, states);
	for (size_t i = 0; before && i < l->count; i++)
		copy_floats(before + i * undo_width, states[i], undo_width);
	ps_rule_update(&rows->spec, states, l->count, values);
	for (size_t i = 0; rows->spec.bounds.forget && i < l->count; i++)
		set_time(rows, states[i], rows->next);
}

int
ps_rows_push_all(struct ps_rows *rows, const struct push *push)
{
	struct ps_ordered_lookup l;
	int status;

	ps_ordered_lookup_start(&rows->slots, &l, push->positions, push->count, push->hints);
	for (size_t at = 0; (status = next_stored(rows, &l)) > 0; at += l.count)
		(rows->wide ? update_wide : update_narrow)(
		    rows, &l, push->values + at * rows->spec.width,
		    push->before ? push->before + at * ps_rows_undo_width(rows) : NULL);
	return status;
}

/* Point to the group's states where they are stored. */
static void
locate_stored(const struct ps_rows *rows, const struct ps_ordered_lookup *l, float **states)
{
	for (size_t i = 0; i < l->count; i++)
		states[i] = state_in(ps_ordered_slot(&rows->slots, l->slots[i]), rows->wide);
}

int
ps_rows_set(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *given,
            bool has_idle_times)
{
	struct ps_ordered_lookup l;
	float *states[GROUP];
	int status;

	ps_ordered_lookup_start(&rows->slots, &l, positions, count, NULL);
	for (size_t at = 0; (status = next_stored(rows, &l)) > 0; at += l.count) {
		locate_stored(rows, &l, states);
		for (size_t i = 0; i < l.count; i++)
			copy_state(rows, states[i], given + (at + i) * rows->floats);
		for (size_t i = 0; has_idle_times && i < l.count; i++)
			convert_time(rows, states[i]);
	}
	return status;
}

int
ps_rows_borrow(struct ps_rows *rows, const uint64_t *positions, size_t count, float **states)
{
	struct ps_ordered_lookup l;

	if (count > GROUP) /* a later group's keys could move an earlier one's */
		return -1;
	ps_ordered_lookup_start(&rows->slots, &l, positions, count, NULL);
	if (next_stored(rows, &l) < 0)
		return -1;
	locate_stored(rows, &l, states);
	return 0;
}

int
ps_rows_put(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *states)
{
	return ps_rows_set(rows, positions, count, states, rows->spec.bounds.forget != 0);
}

const float *
ps_rows_peek(const struct ps_rows *rows, uint64_t position)
{
	return stored_state(rows, position);
}
