/* keys: a list that the shard has kept travels as its hash. */
#include <xxhash.h>

#include "wire/filter/private.h"

enum form {
	INLINE,
	INLINE_TO_CACHE,
	HASHED,
	AS_PUSHED /* the pull's list is the push's */
};

enum {
	MIN_KEYS_TO_HASH = 3
};

static struct ps_cache_key
cache_key_of(const struct ps_buffer *list)
{
	XXH128_hash_t hash = XXH3_128bits(list->data, list->size);

	return (struct ps_cache_key){ hash.low64, hash.high64 };
}

static size_t
keys_in_row(const struct ps_grid *grid, size_t table)
{
	size_t count = 0;

	for (const struct ps_slice *s = ps_grid_row(grid, table); s < ps_grid_row(grid, table + 1);
	     s++)
		count += s->positions ? s->count : 0;
	return count;
}

/* Make the list of these rows, and return how many keys it has. */
static size_t
build_list(struct ps_buffer *list, const struct ps_grid *grid, size_t first, size_t end)
{
	uint32_t tables = 0;
	size_t keys = 0;

	ps_key_list_begin(list, 0);
	for (size_t table = first; table < end; table++) {
		const struct ps_slice *s = ps_grid_row(grid, table);
		size_t count = keys_in_row(grid, table);
		uint64_t *to = count ? ps_key_list_add(list, s->table, count) : NULL;

		for (; to && s < ps_grid_row(grid, table + 1); s++)
			if (s->positions)
				to = mempcpy(to, s->positions, s->count * sizeof *to);
		tables += count > 0;
		keys += count;
	}
	ps_patch_u32(list, 0, tables);
	return keys;
}

struct outgoing {
	struct ps_buffer list;
	size_t keys;
	struct ps_cache_key key;
	bool recurs, is_cached;
};

/* A client keeps no list, only whether it has sent it before, and whether for keeping. */
static void
look_up(struct outgoing *o, const struct ps_filter_context *context, struct ps_cache *cache)
{
	struct ps_cache_entry *entry;

	if (!(context->filters & (PS_FILTER_KEYS | PS_FILTER_CHANGES)) || o->keys == 0 ||
	    o->list.failed || o->list.size > cache->limit)
		return;
	o->key = cache_key_of(&o->list);
	o->recurs = context->repeats || ps_cache_find(cache, o->key);
	entry = ps_cache_find_or_add(cache, o->key);
	if (!entry)
		return;
	o->is_cached = entry->remote_size > 0;
	if (o->recurs && context->filters & PS_FILTER_KEYS)
		entry->remote_size = o->list.size;
	ps_cache_update_cost(cache, entry);
}

static void
put_list(struct ps_buffer *out, const struct outgoing *o, const struct ps_filter_context *context,
         struct ps_savings *savings)
{
	bool cached = o->recurs && context->filters & PS_FILTER_KEYS && o->keys >= MIN_KEYS_TO_HASH;
	enum ps_effort effort = context->repeats ? PS_EFFORT_SORT : PS_EFFORT_NARROW;
	struct ps_slices tables;

	if (cached && o->is_cached && !context->resend_keys) {
		ps_put_u8(out, HASHED);
		ps_put(out, &o->key, sizeof o->key);
		ps_saved(savings, PS_FIGURE_SAVED_BY_KEYS, o->keys * sizeof(uint64_t),
		         sizeof o->key);
		return;
	}
	ps_put_u8(out, cached ? INLINE_TO_CACHE : INLINE);
	ps_slices_of(&o->list, &tables);
	ps_key_list_encode(out, &tables,
	                   context->filters & PS_FILTER_COMPACT ? effort : PS_EFFORT_NONE);
}

bool
ps_key_lists_put(struct ps_buffer *out, const struct ps_grid *grid,
                 struct ps_filter_context *context, struct ps_cache *cache,
                 struct ps_savings *savings)
{
	struct outgoing push = { 0 }, pull = { 0 };

	push.keys = build_list(&push.list, grid, 0, grid->pushes);
	pull.keys = build_list(&pull.list, grid, grid->pushes, grid->pushes + grid->pulls);
	out->failed |= push.list.failed || pull.list.failed;
	look_up(&push, context, cache);
	put_list(out, &push, context, savings);
	if (context->filters & PS_FILTER_KEYS && !out->failed && push.list.size == pull.list.size &&
	    memcmp(push.list.data, pull.list.data, pull.list.size) == 0) {
		ps_put_u8(out, AS_PUSHED);
		ps_saved(savings, PS_FIGURE_SAVED_BY_KEYS, pull.keys * sizeof(uint64_t), 0);
		pull.key = push.key;
		pull.recurs = push.recurs;
	} else {
		look_up(&pull, context, cache);
		put_list(out, &pull, context, savings);
	}
	context->pull_key = pull.key;
	ps_buffer_free(&push.list);
	ps_buffer_free(&pull.list);
	return pull.recurs;
}

static void
get_list(struct ps_bytes *in, enum form form, struct ps_cache *cache, struct ps_key_list *list)
{
	const struct ps_cache_entry *entry = NULL;
	struct ps_cache_key key;
	struct ps_bytes stored;

	if (form == HASHED) {
		key.low = ps_get_u64(in);
		key.high = ps_get_u64(in);
		entry = ps_cache_find(cache, key);
		list->missing = !entry || entry->stamp;
	} else {
		ps_key_list_decode(in, &list->decoded);
		list->keep = form == INLINE_TO_CACHE;
	}
	if (in->failed || list->missing)
		return;
	stored = ps_buffer_bytes(entry ? &entry->bytes : &list->decoded);
	ps_slices_get(&stored, &list->tables);
	in->failed = stored.failed;
}

void
ps_key_lists_get(struct ps_bytes *in, struct ps_cache *cache, struct ps_key_list lists[2])
{
	for (size_t i = 0; i < 2; i++) {
		enum form form = (enum form)ps_get_varint(in, i ? AS_PUSHED : HASHED);
		struct ps_key_list *list = &lists[i];

		list->tables.count = 0;
		list->decoded = (struct ps_buffer){ 0 };
		list->keep = list->missing = false;
		if (form == AS_PUSHED)
			list->tables = lists[0].tables;
		else
			get_list(in, form, cache, list);
	}
}

void
ps_key_lists_close(struct ps_key_list lists[2], struct ps_cache *cache, bool is_valid)
{
	for (struct ps_key_list *list = lists; list < lists + 2; list++) {
		if (is_valid && list->keep)
			ps_cache_store(cache, cache_key_of(&list->decoded), &list->decoded, 0);
		ps_buffer_free(&list->decoded);
	}
}
