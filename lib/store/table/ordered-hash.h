/*
 * An ordered hash table (Amble and Knuth, 1974): linear probing with slots in position order.
 * Unlike base/map.h it holds the rows themselves, and is read and grown in that order.
 *
 * A slot is a tag, then a payload of 8 bytes.  The tag is the position less its range bits, shifted
 * up, made odd and negated.  So tags descend along a cluster to the 0 of an empty slot, and one
 * comparison tells whether to search on.  A key's home is its fraction of the capacity, and it lies
 * there or after, with no gap between.  Nothing wraps: what overflows the last home lies in a tail.
 * So a sorted list of positions walks memory in one direction, and growing is one sequential merge.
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
	PS_ORDERED_WORDS = 2,  /* in a slot */
	PS_ORDERED_BUCKET = 4, /* slots in a cache line; so many empty ones follow the tail */
	PS_ORDERED_GROUP = 256 /* keys in a lookup */
};

struct ps_ordered_hash {
	uint64_t *words;
	size_t capacity; /* homes */
	size_t end;      /* homes and tail; below 2^32 */
	size_t count, max_count;
	uint32_t range;
	unsigned range_bits;
	struct ps_arena *arena;
};

void ps_ordered_init(struct ps_ordered_hash *s, uint32_t range, unsigned range_bits,
                     struct ps_arena *arena);
void ps_ordered_free(struct ps_ordered_hash *s);

/* A walk along positions, a group at a time, so that their cache misses overlap.  For insertions
 * they must ascend. */
struct ps_ordered_lookup {
	const uint64_t *positions; /* the group's, and then the rest */
	const uint32_t *hints;     /* NULL, or their slots at any earlier time */
	size_t count, left;        /* keys in the group; and with the rest */
	int64_t budget; /* slots that insertions may move before one merge would be cheaper */

	uint32_t slots[PS_ORDERED_GROUP];    /* where each key is, or belongs */
	uint64_t payloads[PS_ORDERED_GROUP]; /* copies; 0 for an absent key */
	uint16_t absent[PS_ORDERED_GROUP];
	size_t absent_count;
};

void ps_ordered_lookup_start(const struct ps_ordered_hash *s, struct ps_ordered_lookup *l,
                             const uint64_t *positions, size_t count, const uint32_t *hints);

/* Find the next group's keys, or return false at the end. */
bool ps_ordered_lookup_next(const struct ps_ordered_hash *s, struct ps_ordered_lookup *l);

/* Insert the group's absent keys with zero payloads, and keep its slots right.  Return how many
 * went in: the first ones, until the table is full or the budget is spent. */
size_t ps_ordered_insert(struct ps_ordered_hash *s, struct ps_ordered_lookup *l);

/* Write the group's payloads back, once none of its keys is absent. */
void ps_ordered_store(const struct ps_ordered_hash *s, const struct ps_ordered_lookup *l);

/* Rebuild the table with these ascending positions, which it lacks, added with zero payloads.
 * Return -1, and change nothing, if memory runs out. */
int ps_ordered_merge(struct ps_ordered_hash *s, const uint64_t *positions, size_t count);

/* Start to load the slots of a list's first keys, and return how many those are. */
size_t ps_ordered_prefetch_first(const struct ps_ordered_hash *s, const uint64_t *positions,
                                 size_t count);

/* The slot that has the tag, or else where it belongs. */
__attribute__((pure)) size_t ps_ordered_seek(const struct ps_ordered_hash *s, uint64_t tag);

static inline uint64_t *
ps_ordered_slot(const struct ps_ordered_hash *s, size_t slot)
{
	return s->words + slot * PS_ORDERED_WORDS;
}

static inline uint64_t
ps_ordered_tag(const struct ps_ordered_hash *s, uint64_t position)
{
	return -(position << s->range_bits | 1);
}

static inline uint64_t
ps_ordered_position(const struct ps_ordered_hash *s, size_t slot)
{
	return (uint64_t)s->range << (64 - s->range_bits) |
	       ~*ps_ordered_slot(s, slot) >> s->range_bits;
}

/* Keys share homes by the cache line, so that most lookups touch only one. */
static inline size_t
ps_ordered_home(const struct ps_ordered_hash *s, uint64_t tag)
{
	return ((-tag >> 32) * (uint32_t)s->capacity >> 32) / PS_ORDERED_BUCKET * PS_ORDERED_BUCKET;
}

PS_ALWAYS_INLINE void
ps_ordered_prefetch(const struct ps_ordered_hash *s, size_t slot)
{
	__builtin_prefetch(ps_ordered_slot(s, slot));
}

#endif
