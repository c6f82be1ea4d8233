/* What key lists and pulled values one end remembers; the least recently used goes first. */
#ifndef PS_WIRE_FILTER_CACHE_H
#define PS_WIRE_FILTER_CACHE_H

#include "base/bytes.h"

#define PS_CACHE_BYTES ((size_t)128 << 20)

struct ps_cache_key {
	uint64_t low, high;
};

struct ps_cache_entry {
	struct ps_cache_entry *next, *older, *newer;
	struct ps_cache_key name;
	size_t cost;

	struct ps_buffer bytes; /* values if there is a stamp; else, at a shard, a key list */
	uint64_t stamp;
	size_t lodged; /* at a client: the size of the list, once a shard was told to keep it */
};

/* Set limit, and zero the rest. */
struct ps_cache {
	size_t limit, cost, count;
	struct ps_cache_entry **buckets, *oldest, *newest;
};

struct ps_cache_entry *ps_cache_find(struct ps_cache *cache, struct ps_cache_key name);

/* Find an entry or make an empty one, which must then be weighed; NULL when memory runs out. */
struct ps_cache_entry *ps_cache_find_or_add(struct ps_cache *cache, struct ps_cache_key name);

/* Count what an entry holds now, and drop entries, perhaps that one, to keep within the limit. */
void ps_cache_update_cost(struct ps_cache *cache, struct ps_cache_entry *entry);

/* Give a name these bytes, which it takes, and this stamp. */
void ps_cache_store(struct ps_cache *cache, struct ps_cache_key name, struct ps_buffer *bytes,
                    uint64_t stamp);
void ps_cache_drop(struct ps_cache *cache, struct ps_cache_entry *entry);
void ps_cache_free(struct ps_cache *cache);

#endif
