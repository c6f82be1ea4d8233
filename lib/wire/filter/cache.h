/* An LRU cache of key lists and pulled values; each end of a filtered link has one. */
#ifndef PS_WIRE_FILTER_CACHE_H
#define PS_WIRE_FILTER_CACHE_H

#include "base/bytes.h"
#include "base/map.h"

#define PS_CACHE_BYTES ((size_t)128 << 20)

struct ps_cache_key {
	uint64_t low, high;
};

struct ps_cache_entry {
	struct ps_cache_entry *older, *newer;
	struct ps_cache_key key;
	size_t cost;

	struct ps_buffer bytes; /* values if there is a stamp; else, at a shard, a key list */
	uint64_t stamp;
	size_t remote_size; /* at a client: the size of the list, once a shard caches it */
};

/* Set limit, and zero the rest. */
struct ps_cache {
	size_t limit, cost;
	struct ps_map entries; /* by the low half of the key */
	struct ps_cache_entry *oldest, *newest;
};

struct ps_cache_entry *ps_cache_find(struct ps_cache *cache, struct ps_cache_key key);

/* An entry that it adds is empty, and its cost must be updated.  NULL when memory runs out. */
struct ps_cache_entry *ps_cache_find_or_add(struct ps_cache *cache, struct ps_cache_key key);

/* Count what an entry holds now, and drop entries, perhaps that one, to keep within the limit. */
void ps_cache_update_cost(struct ps_cache *cache, struct ps_cache_entry *entry);

/* Give a key these bytes, which it takes, and this stamp. */
void ps_cache_store(struct ps_cache *cache, struct ps_cache_key key, struct ps_buffer *bytes,
                    uint64_t stamp);
void ps_cache_drop(struct ps_cache *cache, struct ps_cache_entry *entry);
void ps_cache_free(struct ps_cache *cache);

#endif
