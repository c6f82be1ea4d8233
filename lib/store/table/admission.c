/*
 * Pushes, and their admission filter: a count-min sketch of the pushes to keys that have no row.
 *
 * A key's counters all lie in one block, a cache line, which the top bits of its position name.  So
 * a block belongs to one range however many there are, and a sorted list walks the blocks in order.
 */
#include "store/table/rows-private.h"

enum {
	HASHES = 4,
	HASH_BITS = 4,
	HASH_WIDTH = 1 << HASH_BITS,
	BLOCK = HASHES * HASH_WIDTH,
	MAX_IN_USE = 20, /* with one more key's, 3/8 of a block: and (3/8)^4 is 1 in 50 */
	BLOCKS_AHEAD = 16,
	ROWS_AHEAD = 8,
	WIDE_ROW = 32 /* floats; the CPU does not fetch ahead where it skips rows of so many */
};

static unsigned char *
block_of(const struct ps_rows *rows, uint64_t position)
{
	return rows->counters +
	       ps_scale(position << rows->slots.range_bits, rows->counter_count / BLOCK) * BLOCK;
}

/* Without this an endless stream would fill the block, and then every key would be let in. */
static void
decay_if_crowded(unsigned char *block)
{
	unsigned char in_use = 0;

	for (size_t i = 0; i < BLOCK; i++)
		in_use += block[i] != 0;
	for (size_t i = 0; in_use > MAX_IN_USE && i < BLOCK; i++)
		block[i] /= 2;
}

/* Only the lowest counters rise, which keeps what keys add to each other's counts small. */
static bool
count_one(unsigned char *block, uint64_t position, uint32_t threshold)
{
	unsigned char *counters[HASHES], least = UINT8_MAX;

	for (size_t i = 0; i < HASHES; i++, position >>= HASH_BITS) {
		counters[i] = block + i * HASH_WIDTH + position % HASH_WIDTH;
		least = PS_MIN(least, *counters[i]);
	}
	if (least + 1U >= threshold)
		return true;
	if (least == 0)
		decay_if_crowded(block);
	for (size_t i = 0; i < HASHES; i++)
		*counters[i] += *counters[i] == least;
	return false;
}

/* Count a push to each key.  Set admitted[i] to whether it has reached the threshold. */
static void
count_pushes(const struct ps_rows *rows, const uint64_t *positions, size_t count,
             uint32_t threshold, bool *admitted)
{
	for (size_t i = 0; i < PS_MIN(count, BLOCKS_AHEAD); i++)
		__builtin_prefetch(block_of(rows, positions[i]));
	for (size_t i = 0; i < count; i++) {
		if (i + BLOCKS_AHEAD < count)
			__builtin_prefetch(block_of(rows, positions[i + BLOCKS_AHEAD]));
		admitted[i] = count_one(block_of(rows, positions[i]), positions[i], threshold);
	}
}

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
	struct ps_ordered_lookup l;
	size_t absent = 0;

	ps_ordered_lookup_start(s, &l, push->positions, push->count, push->hints);
	for (size_t at = 0; ps_ordered_lookup_next(s, &l); at += l.count) {
		memcpy(a->hints + at, l.slots, l.count * sizeof *a->hints);
		for (size_t i = 0; rows->wide && i < l.count; i++)
			state_in(ps_ordered_slot(s, l.slots[i]), true); /* which prefetches it */
	}
	for (size_t i = 0; i < push->count; i++) {
		uint64_t position = push->positions[i], *slot = ps_ordered_slot(s, a->hints[i]);
		const float *state = state_in(slot, rows->wide);

		a->present[i] =
		    *slot == ps_ordered_tag(s, position) && !is_forgotten(rows, state, rows->now);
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
		if (reserve_counters(rows) < 0)
			return -1;
		count_pushes(rows, a->absent, absent, threshold, a->passed);
	}
	for (size_t i = 0, next_absent = 0; i < push->count; i++) {
		if (!a->present[i] && threshold && !a->passed[next_absent++])
			continue;
		if (!a->present[i])
			reset_if_stored(rows, a->hints[i], push->positions[i]);
		if (width >= WIDE_ROW && i + ROWS_AHEAD < push->count && a->present[i + ROWS_AHEAD])
			ps_prefetch_floats(push->values + (i + ROWS_AHEAD) * width, width);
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
