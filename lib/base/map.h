/*
 * A hash map from 64-bit keys to 64-bit values other than 0, by linear probing.  Keys are not
 * hashed again, so they must be positions or hashes; give any other to ps_position first.
 *
 *	if (ps_map_reserve(&map, 1) < 0)
 *		return ps_fail_memory(err);
 *	slot = ps_map_slot(&map, key);
 *	if (!slot->value)
 *		ps_map_store(&map, slot, key, map.count + 1);
 */
#ifndef PS_BASE_MAP_H
#define PS_BASE_MAP_H

#include "base/hash.h"

struct ps_map_slot {
	uint64_t key;
	uint64_t value; /* 0 if the slot is empty */
};

/* Zero it to start.  The slots may be walked, but their order means nothing. */
struct ps_map {
	struct ps_map_slot *slots;
	size_t capacity, count;
};

/* Make room for so many more keys.  Return -1 when memory runs out. */
int ps_map_reserve(struct ps_map *map, size_t more);

/* Empty a slot that is in use.  Other keys may move. */
void ps_map_remove(struct ps_map *map, struct ps_map_slot *slot);

/* Both leave it empty, and the first keeps its memory. */
void ps_map_clear(struct ps_map *map);
void ps_map_free(struct ps_map *map);

/* Where the search for a key starts, for a loop to prefetch.  The low bits decide, since keys often
 * come sorted by the high ones, and would then cluster. */
static inline struct ps_map_slot *
ps_map_home(const struct ps_map *map, uint64_t key)
{
	return map->slots + ps_scale(key << 32 | key >> 32, map->capacity);
}

/* The slot that has the key, or else the empty one where it belongs.  Reserve first. */
static inline struct ps_map_slot *
ps_map_slot(const struct ps_map *map, uint64_t key)
{
	struct ps_map_slot *slot = ps_map_home(map, key);

	while (slot->value && slot->key != key)
		slot = slot + 1 == map->slots + map->capacity ? map->slots : slot + 1;
	return slot;
}

/* Fill the slot that ps_map_slot gave for the key.  An empty one may be given 0, and stays so. */
static inline void
ps_map_store(struct ps_map *map, struct ps_map_slot *slot, uint64_t key, uint64_t value)
{
	map->count += !slot->value & (value != 0);
	*slot = (struct ps_map_slot){ key, value };
}

/* All three steps, for one key.  Return -1 when memory runs out. */
static inline int
ps_map_put(struct ps_map *map, uint64_t key, uint64_t value)
{
	if (ps_map_reserve(map, 1) < 0)
		return -1;
	ps_map_store(map, ps_map_slot(map, key), key, value);
	return 0;
}

/* 0 for an absent key. */
static inline uint64_t
ps_map_get(const struct ps_map *map, uint64_t key)
{
	return map->count ? ps_map_slot(map, key)->value : 0;
}

#endif
