#include "wire/filter/cache.h"

#include <stdlib.h>

enum {
	BUCKETS = 1 << 13,
	MOST_ENTRIES = 4 * BUCKETS
};

/* Names are hashes already. */
static struct ps_cache_entry **
locate(const struct ps_cache *cache, struct ps_cache_key name)
{
	struct ps_cache_entry **link = &cache->buckets[name.low % BUCKETS];

	while (*link && ((*link)->name.low != name.low || (*link)->name.high != name.high))
		link = &(*link)->next;
	return link;
}

static void
leave_order(struct ps_cache *cache, const struct ps_cache_entry *entry)
{
	*(entry->older ? &entry->older->newer : &cache->oldest) = entry->newer;
	*(entry->newer ? &entry->newer->older : &cache->newest) = entry->older;
}

static void
become_newest(struct ps_cache *cache, struct ps_cache_entry *entry)
{
	entry->older = cache->newest;
	entry->newer = NULL;
	*(cache->newest ? &cache->newest->newer : &cache->oldest) = entry;
	cache->newest = entry;
}

struct ps_cache_entry *
ps_cache_find(struct ps_cache *cache, struct ps_cache_key name)
{
	struct ps_cache_entry *entry = cache->buckets ? *locate(cache, name) : NULL;

	if (entry) {
		leave_order(cache, entry);
		become_newest(cache, entry);
	}
	return entry;
}

struct ps_cache_entry *
ps_cache_find_or_add(struct ps_cache *cache, struct ps_cache_key name)
{
	struct ps_cache_entry *entry = ps_cache_find(cache, name);

	if (entry)
		return entry;
	if (!cache->buckets)
		cache->buckets = calloc(BUCKETS, sizeof(struct ps_cache_entry *));
	if (!cache->buckets || !(entry = calloc(1, sizeof *entry)))
		return NULL;
	entry->name = name;
	*locate(cache, name) = entry;
	become_newest(cache, entry);
	cache->count++;
	return entry;
}

void
ps_cache_update_cost(struct ps_cache *cache, struct ps_cache_entry *entry)
{
	cache->cost -= entry->cost;
	entry->cost = entry->bytes.capacity + entry->lodged;
	cache->cost += entry->cost;
	if (entry->cost > cache->limit) {
		ps_cache_drop(cache, entry);
		return;
	}
	for (struct ps_cache_entry *old = cache->oldest, *newer;
	     old && (cache->cost > cache->limit || cache->count > MOST_ENTRIES); old = newer) {
		newer = old->newer;
		ps_cache_drop(cache, old);
	}
}

void
ps_cache_store(struct ps_cache *cache, struct ps_cache_key name, struct ps_buffer *bytes,
               uint64_t stamp)
{
	struct ps_cache_entry *entry = bytes->failed ? NULL : ps_cache_find_or_add(cache, name);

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
	*locate(cache, entry->name) = entry->next;
	leave_order(cache, entry);
	cache->cost -= entry->cost;
	cache->count--;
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
	free(cache->buckets);
	cache->buckets = NULL;
}
