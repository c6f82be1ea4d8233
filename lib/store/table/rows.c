/* A narrow state is its slot's payload.  A wide one is in a slab, to which the payload points. */
#include "store/table/rows.h"

#include "store/table/rows-private.h"

enum {
	GROUP = 256 /* keys found before any of them is worked on */
};

struct ps_rows *
ps_rows_new(const struct ps_table_spec *spec, uint32_t range, unsigned range_bits,
            struct ps_arena *arena)
{
	struct ps_rows *rows = calloc(1, sizeof *rows);
	size_t size = ps_state_width(spec) * sizeof(float);

	if (!rows)
		return NULL;
	rows->spec = *spec;
	rows->floats = ps_state_width(spec);
	rows->wide = size > PS_ORDERED_MAX_PAYLOAD;
	ps_ordered_init(&rows->slots, rows->wide ? sizeof(float *) : size, range, range_bits,
	                arena);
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
	ps_ordered_init(s, (s->stride - 1) * sizeof *s->words, s->range, s->range_bits, s->arena);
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

/* Whether slots are pairs of words that hold their states, as they do for a linear model. */
static bool
has_pairs(const struct ps_rows *rows)
{
	return !rows->wide && rows->slots.stride == PS_ORDERED_PAIR;
}

/* A copy for a loop to keep in registers.  With `pairs` a constant, so is the stride. */
PS_ALWAYS_INLINE struct ps_ordered_hash
local_slots(const struct ps_rows *rows, bool pairs)
{
	struct ps_ordered_hash s = rows->slots;

	if (pairs)
		s.stride = PS_ORDERED_PAIR;
	return s;
}

/* Prefetch for key i, if there is one. */
PS_ALWAYS_INLINE void
prefetch(const struct ps_ordered_hash *s, const uint64_t *positions, const uint32_t *hints,
         size_t i, size_t count)
{
	if (i >= count)
		return;
	if (hints && s->stride != PS_ORDERED_PAIR) /* the slot may end in the next line */
		__builtin_prefetch(ps_ordered_slot(s, PS_MIN(hints[i], s->end) + 1) - 1);
	if (hints)
		__builtin_prefetch(ps_ordered_slot(s, PS_MIN(hints[i], s->end)));
	else
		ps_ordered_prefetch(s, ps_ordered_home(s, ps_ordered_tag(s, positions[i])));
}

PS_ALWAYS_INLINE void
prefetch_first(const struct ps_ordered_hash *s, const uint64_t *positions, const uint32_t *hints,
               size_t count)
{
	for (size_t i = 0; i < PS_MIN(count, AHEAD); i++)
		prefetch(s, positions, hints, i, count);
}

/* Find a group of keys, the first of `count`.  An absent key's state is ps_zero_state. */
PS_ALWAYS_INLINE void
find(const struct ps_rows *rows, bool pairs, const uint64_t *positions, size_t group, size_t count,
     const float **states, uint32_t *slots)
{
	const struct ps_ordered_hash s = local_slots(rows, pairs);

	for (size_t i = 0; i < group; i++) {
		uint64_t tag = ps_ordered_tag(&s, positions[i]);
		size_t slot = ps_ordered_seek(&s, tag);
		const float *either[] = { ps_zero_state, state_in(ps_ordered_slot(&s, slot),
			                                          !pairs && rows->wide) };

		prefetch(&s, positions, NULL, i + AHEAD, count);
		states[i] =
		    either[*ps_ordered_slot(&s, slot) == tag]; /* a branch would be mispredicted */
		slots[i] = (uint32_t)slot;
	}
}

/* Keys that wait for their initial rows, which are cheaper to draw together. */
struct pending {
	size_t count;
	uint64_t positions[GROUP];
	float *rows[GROUP];
};

static void
read_initial(const struct ps_table_spec *spec, const uint64_t *positions,
             const float *const *states, size_t group, float *weights)
{
	struct pending pending;

	pending.count = 0;
	for (size_t i = 0; i < group; i++) {
		pending.positions[pending.count] = positions[i];
		pending.rows[pending.count] = weights + i * spec->width;
		pending.count += states[i] == ps_zero_state;
	}
	ps_initial_rows(spec, pending.positions, pending.count, false, pending.rows);
}

/* Read rows as of this time.  With `initial`, an absent one gives its initial weights. */
static void
pull(const struct ps_rows *rows, uint64_t now, bool initial, const uint64_t *positions,
     size_t count, float *weights, uint32_t *hints)
{
	const struct ps_table_spec *spec = &rows->spec;
	const float *states[GROUP];
	uint32_t unused_hints[GROUP];

	prefetch_first(&rows->slots, positions, NULL, count);
	for (size_t at = 0, group; at < count; at += group) {
		uint32_t *slots = hints ? hints + at : unused_hints;

		group = PS_MIN(count - at, GROUP);
		if (has_pairs(rows))
			find(rows, true, positions + at, group, count - at, states, slots);
		else
			find(rows, false, positions + at, group, count - at, states, slots);
		for (size_t i = 0; spec->bounds.forget && i < group; i++)
			if (states[i] != ps_zero_state && is_forgotten(rows, states[i], now))
				states[i] = ps_zero_state;
		ps_rule_read(spec, states, group, weights + at * spec->width);
		if (initial)
			read_initial(spec, positions + at, states, group,
			             weights + at * spec->width);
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
	size_t listed = 0;

	prefetch_first(s, positions, NULL, count);
	for (size_t i = 0; i < count; i++) {
		uint64_t tag = ps_ordered_tag(s, positions[i]);

		prefetch(s, positions, NULL, i + AHEAD, count);
		if (absent)
			absent[listed] = positions[i];
		listed += *ps_ordered_slot(s, ps_ordered_seek(s, tag)) != tag;
	}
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
	slab->states = ps_arena_alloc(rows->slots.arena, slab->size);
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

static void
init_pending(const struct ps_rows *rows, struct pending *pending)
{
	if (pending->count)
		ps_initial_rows(&rows->spec, pending->positions, pending->count, true,
		                pending->rows);
	pending->count = 0;
}

/* The state is not whole until init_pending. */
static void
init_row(struct ps_rows *rows, uint64_t *slot, uint64_t position, struct pending *pending)
{
	if (rows->wide) {
		memcpy(slot + 1, &rows->spare, sizeof rows->spare);
		rows->spare += rows->floats;
		rows->spare_count--;
	}
	if (rows->spec.init == 0)
		return;
	if (pending->count == GROUP)
		init_pending(rows, pending);
	pending->positions[pending->count] = position;
	pending->rows[pending->count++] = state_in(slot, rows->wide);
}

/* Add all the absent keys in one pass over the table, growing it if need be. */
static int
merge_absent(struct ps_rows *rows, const uint64_t *positions, size_t count, struct pending *pending)
{
	struct ps_ordered_hash *s = &rows->slots;
	uint64_t *absent = calloc(count, sizeof *absent);
	int status;

	if (!absent)
		return -1;
	count = list_absent(s, positions, count, absent);
	assert(count > 0); /* or the caller would try the same key for ever */
	status = reserve_states(rows, count) < 0 ? -1 : ps_ordered_merge(s, absent, count);
	for (size_t i = 0; status == 0 && needs_init(rows) && i < count; i++)
		init_row(rows, ps_ordered_slot(s, ps_ordered_seek(s, ps_ordered_tag(s, absent[i]))),
		         absent[i], pending);
	init_pending(rows, pending);
	free(absent);
	return status;
}

/* A walk along a list of keys, a group at a time, that stores each key it meets. */
struct walk {
	const uint64_t *positions;
	const uint32_t *hints;
	size_t count, at, group;
	size_t budget; /* slots that insertions may move before one merge would be cheaper */
	float *states[GROUP];
	struct pending pending;
};

static void
start_walk(struct walk *w, const struct ps_rows *rows, const uint64_t *positions, size_t count,
           const uint32_t *hints)
{
	w->positions = positions;
	w->hints = hints;
	w->count = count;
	w->at = w->group = w->pending.count = 0;
	w->budget = 4 * rows->slots.end + 64 * count;
	prefetch_first(&rows->slots, positions, hints, count);
}

/* Find the group's keys, inserting absent ones.  That moves only later keys,
 * so the states already found stay put.  Return false at a key that does not go in cheaply. */
PS_ALWAYS_INLINE bool
find_or_insert(struct ps_rows *rows, bool pairs, struct walk *w)
{
	const uint64_t *positions = w->positions + w->at;
	const uint32_t *hints = w->hints ? w->hints + w->at : NULL;
	const size_t group = w->group, count = w->count - w->at;
	const struct ps_ordered_hash s =
	    local_slots(rows, pairs); /* an insertion changes only its count */

	for (size_t i = 0; i < group; i++) {
		uint64_t tag = ps_ordered_tag(&s, positions[i]);
		size_t slot = hints ? PS_MIN(hints[i], s.end) : 0;

		prefetch(&s, positions, hints, i + AHEAD, count);
		if (!hints || *ps_ordered_slot(&s, slot) != tag)
			slot = ps_ordered_seek(&s, tag);
		if (*ps_ordered_slot(&s, slot) != tag) {
			if (reserve_states(rows, 1) < 0 ||
			    !ps_ordered_insert(&rows->slots, slot, tag, &w->budget))
				return false;
			if (needs_init(rows))
				init_row(rows, ps_ordered_slot(&s, slot), positions[i],
				         &w->pending);
		}
		w->states[i] = state_in(ps_ordered_slot(&s, slot), !pairs && rows->wide);
	}
	return true;
}

/* Return 1 with the next group's states, or 0 at the end. */
static int
next_group(struct walk *w, struct ps_rows *rows)
{
	size_t at = w->at += w->group, left = w->count - at;

	if (left == 0) {
		ps_ordered_check(&rows->slots);
		assert(w->pending.count == 0);
		return 0;
	}
	w->group = PS_MIN(left, GROUP);
	while (
	    !(has_pairs(rows) ? find_or_insert(rows, true, w) : find_or_insert(rows, false, w))) {
		init_pending(rows, &w->pending); /* before their slots move */
		if (merge_absent(rows, w->positions + at, left, &w->pending) < 0)
			return -1;
		w->hints = NULL;
	}
	init_pending(rows, &w->pending);
	return 1;
}

int
ps_rows_push_all(struct ps_rows *rows, const struct push *push)
{
	struct walk w;
	int status;

	start_walk(&w, rows, push->positions, push->count, push->hints);
	while ((status = next_group(&w, rows)) > 0) {
		float *before = push->before;

		for (size_t i = 0; before && i < w.group; i++)
			copy_state(rows, before + (w.at + i) * rows->floats, w.states[i]);
		ps_rule_update(&rows->spec, w.states, w.group,
		               push->values + w.at * rows->spec.width);
		for (size_t i = 0; rows->spec.bounds.forget && i < w.group; i++)
			set_time(rows, w.states[i], rows->next);
	}
	return status;
}

int
ps_rows_set(struct ps_rows *rows, const uint64_t *positions, size_t count, const float *states,
            bool has_idle_times)
{
	struct walk w;
	int status;

	start_walk(&w, rows, positions, count, NULL);
	while ((status = next_group(&w, rows)) > 0) {
		for (size_t i = 0; i < w.group; i++)
			copy_state(rows, w.states[i], states + (w.at + i) * rows->floats);
		for (size_t i = 0; has_idle_times && i < w.group; i++)
			convert_time(rows, w.states[i]);
	}
	return status;
}

int
ps_rows_borrow(struct ps_rows *rows, const uint64_t *positions, size_t count, float **states)
{
	struct walk w;

	if (count > GROUP) /* a later group's keys could move an earlier one's */
		return -1;
	start_walk(&w, rows, positions, count, NULL);
	if (next_group(&w, rows) < 0)
		return -1;
	memcpy(states, w.states, count * sizeof *states);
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
