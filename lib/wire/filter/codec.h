/* Filtered requests and replies: plain ones in fewer bytes, which become plain on arrival. */
#ifndef PS_WIRE_FILTER_CODEC_H
#define PS_WIRE_FILTER_CODEC_H

#include "base/map.h"
#include "wire/filter/filter.h"
#include "wire/proto/request.h"

/* cache.c: an LRU cache of key lists and pulled values; each end of a filtered link has one. */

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

/* grid.c: a push, a pull or a step laid out for the filters, with a slice for each table and part.
 */

/* Zero it to start.  The slices borrow their positions and values. */
struct ps_grid {
	struct ps_request_args args;
	unsigned range_bits;
	struct ps_part_head *parts; /* ascending by range */
	size_t part_count, part_capacity;
	size_t pushes, pulls;    /* tables, ascending in each; the pushes come first */
	struct ps_slice *slices; /* an empty one still has its table and width */
	size_t slice_capacity;
};

/* Whether a request of this type can be laid out so. */
static inline bool
ps_grid_holds(uint8_t type)
{
	return type == PS_REQUEST_PUSH || type == PS_REQUEST_PUT || type == PS_REQUEST_PULL ||
	       type == PS_REQUEST_STEP;
}

static inline struct ps_slice *
ps_grid_row(const struct ps_grid *grid, size_t table)
{
	return grid->slices + table * grid->part_count;
}

static inline size_t
ps_slice_values(const struct ps_slice *slice)
{
	return (size_t)slice->count * slice->width;
}

/* Make room for the counts that are set; -1 when memory runs out. */
int ps_grid_reserve(struct ps_grid *grid);
void ps_grid_free(struct ps_grid *grid);

/* Append the plain request's body, or tell its size. */
void ps_grid_put(struct ps_buffer *out, const struct ps_grid *grid);
size_t ps_grid_size(const struct ps_grid *grid);

size_t ps_grid_pushed_values(const struct ps_grid *grid);

/* Make the pushed slices point into values, table by table. */
void ps_grid_lend_values(struct ps_grid *grid, const float *values);

/* codec-request.c, codec-reply.c */

/* What a request decides about its reply; each end has its own.  Zero it to start. */
struct ps_filter_context {
	uint32_t filters;
	float grain;
	uint64_t stamp; /* of the values that the client holds for the pull's list, or 0 */

	/* At the client. */
	bool repeats;     /* have the shard cache the lists at once */
	bool resend_keys; /* the shard may have lost them */
	struct ps_cache_key pull_key;
	struct ps_buffer base; /* those values, out of the cache until the reply comes */
};

/* Each call's bytes follow the header.  The client's calls add to its figures what was saved. */

/* The caller sets filters, grain, repeats and resend_keys. */
void ps_filtered_request_put(struct ps_buffer *out, const struct ps_grid *grid,
                             struct ps_filter_context *context, struct ps_cache *cache,
                             double figures[PS_FIGURES]);

/* Append the plain request to *plain, and return its type; or 0 if it names a list that the
 * cache lacks. */
int ps_filtered_request_get(struct ps_bytes in, struct ps_filter_context *context,
                            struct ps_cache *cache, struct ps_buffer *plain, struct ps_error *err);

/* They are in the order of the request's parts. */
struct ps_part_replies {
	uint64_t staleness;
	struct ps_part_reply *items;
	size_t count;
};

/* Values that the cache keeps get this stamp, which is never 0 and never used again. */
void ps_filtered_reply_put(struct ps_buffer *out, const struct ps_part_replies *replies,
                           const struct ps_filter_context *context, struct ps_cache *cache,
                           uint64_t stamp);

/* The caller sets each reply's range, and the size of its payload were it done. */
int ps_filtered_reply_get(struct ps_bytes in, struct ps_part_replies *replies,
                          struct ps_filter_context *context, struct ps_cache *cache,
                          struct ps_buffer *plain, double figures[PS_FIGURES],
                          struct ps_error *err);

#endif
