/*
 * An ordered hash table (Amble and Knuth, 1974): linear probing with slots in position order.
 * Unlike base/map.h it holds the rows themselves, and is read and grown in that order.
 *
 * A slot is a tag, then a payload.  The tag is the position less its range bits, shifted up and
 * made odd, so 0 means empty.  A tag's home is its fraction of the capacity, and it lies there or
 * after, with no gap between.  Nothing wraps: what overflows the last home lies in a tail.  So a
 * sorted list of positions walks memory in one direction, and growing is one sequential merge.
 */
#ifndef PS_STORE_TABLE_ORDERED_HASH_H
#define PS_STORE_TABLE_ORDERED_HASH_H

#include <stdbool.h>

#include "base/hash.h"
#include "store/table/arena.h"

/* GCC takes a function that only prefetches to have no effect, and drops calls that it has not
 * inlined early. */
#define PS_ALWAYS_INLINE static inline __attribute__((always_inline))

enum {
	PS_ORDERED_PAIR = 2, /* the commonest stride, which gets loops of its own */
	PS_ORDERED_MAX_PAYLOAD = 56,
	PS_ORDERED_NEAR = 32, /* slots searched in turn, before bisecting */
	PS_ORDERED_WINDOW = 4 /* tags compared at once; so many empty slots follow the tail */
};

struct ps_ordered_hash {
	uint64_t *words;
	size_t stride;   /* words in a slot */
	size_t capacity; /* homes */
	size_t end;      /* homes and tail; below 2^32 */
	size_t count, max_count;
	uint32_t range;
	unsigned range_bits;
	struct ps_arena *arena;
};

void ps_ordered_init(struct ps_ordered_hash *s, size_t payload_size, uint32_t range,
                     unsigned range_bits, struct ps_arena *arena);
void ps_ordered_free(struct ps_ordered_hash *s);

/* Assert the invariants that take no walk of the table. */
void ps_ordered_check(const struct ps_ordered_hash *s);

/* Open a slot with a zero payload where ps_ordered_seek stopped; only later slots move.  Return
 * false if the table is full, or if more than *budget slots would move; else charge them to
 * *budget. */
bool ps_ordered_insert(struct ps_ordered_hash *s, size_t slot, uint64_t tag, size_t *budget);

/* Rebuild the table with these ascending positions, which it lacks, added with zero payloads.
 * Return -1, and change nothing, if memory runs out. */
int ps_ordered_merge(struct ps_ordered_hash *s, const uint64_t *positions, size_t count);

/* ps_ordered_seek, from a slot that is not past the answer.  Positions that arrive in order, or
 * were chosen to collide, make clusters too long to walk. */
__attribute__((pure)) size_t ps_ordered_bisect(const struct ps_ordered_hash *s, size_t slot,
                                               uint64_t tag);

static inline uint64_t *
ps_ordered_slot(const struct ps_ordered_hash *s, size_t slot)
{
	return s->words + slot * s->stride;
}

static inline uint64_t
ps_ordered_tag(const struct ps_ordered_hash *s, uint64_t position)
{
	return position << s->range_bits | 1;
}

static inline uint64_t
ps_ordered_position(const struct ps_ordered_hash *s, size_t slot)
{
	return (uint64_t)s->range << (64 - s->range_bits) |
	       (*ps_ordered_slot(s, slot) - 1) >> s->range_bits;
}

/* Pairs share homes by the cache line, so that most lookups touch only one. */
static inline size_t
ps_ordered_home(const struct ps_ordered_hash *s, uint64_t tag)
{
	size_t home = ps_scale(tag, s->capacity);

	return s->stride == PS_ORDERED_PAIR ? home / PS_ORDERED_WINDOW * PS_ORDERED_WINDOW : home;
}

/* Whether the slot is in use, by a smaller tag.  From a tag's home on, these slots come first. */
static inline bool
ps_ordered_precedes(const struct ps_ordered_hash *s, size_t slot, uint64_t tag)
{
	return *ps_ordered_slot(s, slot) - 1 < tag - 1;
}

/* How many slots of a window precede.  Counting has no branch to mispredict, as a search would. */
PS_ALWAYS_INLINE size_t
ps_ordered_preceding(const struct ps_ordered_hash *s, size_t slot, uint64_t tag)
{
	return (size_t)ps_ordered_precedes(s, slot, tag) + ps_ordered_precedes(s, slot + 1, tag) +
	       ps_ordered_precedes(s, slot + 2, tag) + ps_ordered_precedes(s, slot + 3, tag);
}

/* The slot that has the tag, or else where it belongs. */
PS_ALWAYS_INLINE size_t
ps_ordered_seek(const struct ps_ordered_hash *s, uint64_t tag)
{
	size_t slot = ps_ordered_home(s, tag);

	if (s->stride == PS_ORDERED_PAIR) {
		for (int i = 0; i < PS_ORDERED_NEAR / PS_ORDERED_WINDOW; i++) {
			size_t passed = ps_ordered_preceding(s, slot, tag);

			if (passed < PS_ORDERED_WINDOW)
				return slot + passed;
			slot += PS_ORDERED_WINDOW;
		}
	} else {
		for (int i = 0; i < PS_ORDERED_NEAR; i++, slot++)
			if (!ps_ordered_precedes(s, slot, tag))
				return slot;
	}
	return ps_ordered_bisect(s, slot, tag);
}

/* Start to load a slot.  Lines in flight are what limits lookups, so ask for the next line only
 * where it is likely to be needed. */
PS_ALWAYS_INLINE void
ps_ordered_prefetch(const struct ps_ordered_hash *s, size_t slot)
{
	__builtin_prefetch(ps_ordered_slot(s, slot));
	if (s->stride != PS_ORDERED_PAIR || s->count > s->capacity / 3 * 2)
		__builtin_prefetch((const char *)ps_ordered_slot(s, slot) + PS_CACHE_LINE);
}

#endif
