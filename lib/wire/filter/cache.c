#include <stdlib.h>

#include "wire/filter/codec.h"

enum {
	MAX_ENTRIES = 1 << 15
};

static void
unlink_entry(struct ps_cache *cache, const struct ps_cache_entry *entry)
{
	*(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
	*(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
}

static void
link_as_newest(struct ps_cache *cache, struct ps_cache_entry *entry)
{
	entry->older = cache->newest;
	entry->newer = NULL;
	*(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
	cache->newest = entry;
}

static struct ps_cache_entry *
entry_at(const struct ps_cache *cache, uint64_t low)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr): the map's values are pointers */
	return (struct ps_cache_entry *)(uintptr_t)ps_map_get(&cache->entries, low);
}

struct ps_cache_entry *
ps_cache_find(struct ps_cache *cache, struct ps_cache_key key)
{
	struct ps_cache_entry *entry = entry_at(cache, key.low);

	if (!entry || entry->key.high != key.high)
		return NULL;
	unlink_entry(cache, entry);
	link_as_newest(cache, entry);
	return entry;
}

struct ps_cache_entry *
ps_cache_find_or_add(struct ps_cache *cache, struct ps_cache_key key)
{
	struct ps_cache_entry *entry = ps_cache_find(cache, key);

	if (entry)
		return entry;
	if ((entry = entry_at(cache, key.low)))
		ps_cache_drop(cache, entry);
	if (ps_map_reserve(&cache->entries, 1) < 0 || !(entry = calloc(1, sizeof *entry)))
		return NULL;
	entry->key = key;
	ps_map_store(&cache->entries, ps_map_slot(&cache->entries, key.low), key.low,
	             (uintptr_t)entry);
	link_as_newest(cache, entry);

	return entry;
}

void
ps_cache_update_cost(struct ps_cache *cache, struct ps_cache_entry *entry)
{
	cache->cost -= entry->cost;
	entry->cost = entry->bytes.capacity + entry->remote_size;
	cache->cost += entry->cost;
	if (entry->cost > cache->limit) {
		ps_cache_drop(cache, entry);
		return;
	}
	for (struct ps_cache_entry *old = cache->oldest, *newer;
	     old && (cache->cost > cache->limit || cache->entries.count > MAX_ENTRIES);
	     old = newer) {
		newer = old->newer;
		ps_cache_drop(cache, old);
	}
}

void
ps_cache_store(struct ps_cache *cache, struct ps_cache_key key, struct ps_buffer *bytes,
               uint64_t stamp)
{
	struct ps_cache_entry *entry = bytes->failed ? NULL : ps_cache_find_or_add(cache, key);

	if (!entry) {
		ps_buffer_free(bytes);
		return;
	}
	ps_buffer_free(&entry->bytes);
	entry->bytes = *bytes;
	entry->stamp = stamp;
	*bytes = (struct ps_buffer){ 0 };
	ps_cache_update_cost(cache, entry);
}

void
ps_cache_drop(struct ps_cache *cache, struct ps_cache_entry *entry)
{
	ps_map_remove(&cache->entries, ps_map_slot(&cache->entries, entry->key.low));
	unlink_entry(cache, entry);
	cache->cost -= entry->cost;
	ps_buffer_free(&entry->bytes);
	free(entry);
}

void
ps_cache_free(struct ps_cache *cache)
{
	for (struct ps_cache_entry *entry = cache->oldest, *newer; entry; entry = newer) {
		newer = entry->newer;
		ps_cache_drop(cache, entry);
	}
	ps_map_free(&cache->entries);
}
