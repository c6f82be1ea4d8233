/*
 * The filters that make up a filtered message, one file each.
 * A reader that meets bad bytes, or runs out of memory, marks its input as failed.
 */
#ifndef PS_WIRE_FILTER_PRIVATE_H
#define PS_WIRE_FILTER_PRIVATE_H

#include "wire/filter/codec.h"

enum {
	PS_MAX_MESSAGE_KEYS = PS_MAX_MESSAGE / sizeof(uint64_t),
	PS_MAX_MESSAGE_VALUES = PS_MAX_MESSAGE / sizeof(float)
};

/* A varint has seven bits in each byte, the lowest first. */
static inline void
ps_put_varint(struct ps_buffer *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		ps_put_u8(out, (uint8_t)(number | 0x80));
	ps_put_u8(out, (uint8_t)number);
}

/* A number above max fails, and gives 0. */
static inline uint64_t
ps_get_varint(struct ps_bytes *in, uint64_t max)
{
	uint64_t number = 0;
	uint8_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = ps_get_u8(in);
		number |= (uint64_t)(byte & 0x7f) << shift;
	}
	in->failed |= byte & 0x80 || number > max;
	return in->failed ? 0 : number;
}

/* The bytes that the filters saved in one message. */
struct ps_savings {
	double *figures;
	double sum;
};

static inline void
ps_saved(struct ps_savings *savings, enum ps_figure figure, size_t before, size_t after)
{
	savings->figures[figure] += (double)before - (double)after;
	savings->sum += (double)before - (double)after;
}

/* What no other filter saved counts for the compact filter. */
static inline void
ps_savings_close(struct ps_savings *savings, size_t plain, size_t filtered)
{
	savings->figures[PS_FIGURE_SAVED_BY_COMPACT] +=
	    (double)plain - (double)filtered - savings->sum;
}

/* Room in a buffer for what a reader makes, or NULL. */
static inline void *
ps_decode_space(struct ps_bytes *in, struct ps_buffer *buffer, size_t size)
{
	void *room = in->failed ? NULL : ps_put_space(buffer, size);

	in->failed = !room;
	return room;
}

/* keys.c.  A list is slices of width 0, one for each table, with its keys in all parts. */

/* Put the push's list and the pull's.  Return whether the pull's has come before, or will again. */
bool ps_key_lists_put(struct ps_buffer *out, const struct ps_grid *grid,
                      struct ps_filter_context *context, struct ps_cache *cache,
                      struct ps_savings *savings);

struct ps_key_list {
	struct ps_slices tables;
	struct ps_buffer decoded; /* what they borrow from, if not the cache or the other list */
	bool keep, missing;
};

/* The lists borrow from the cache, which must not change until they are closed. */
void ps_key_lists_get(struct ps_bytes *in, struct ps_cache *cache, struct ps_key_list lists[2]);
void ps_key_lists_close(struct ps_key_list lists[2], struct ps_cache *cache, bool is_valid);

/* compact.c: a list, in fewer bytes for more effort. */
enum ps_effort {
	PS_EFFORT_NONE,
	PS_EFFORT_NARROW,
	PS_EFFORT_SORT
};

void ps_key_list_encode(struct ps_buffer *out, const struct ps_slices *list, enum ps_effort effort);
void ps_key_list_decode(struct ps_bytes *in, struct ps_buffer *list);

/* Make a list as ps_slices_put would: begin it, and fill the room that each table is given. */
void ps_key_list_begin(struct ps_buffer *list, uint32_t tables);
uint64_t *ps_key_list_add(struct ps_buffer *list, uint32_t table, size_t count);

/* zeros.c */

/* Some of the numbers below total, ascending.  The reader appends u32s, and returns how many. */
void ps_indices_put(struct ps_buffer *out, const uint32_t *indices, size_t count, size_t total);
size_t ps_indices_get(struct ps_bytes *in, struct ps_buffer *indices, size_t total);

/* Items of 1, 2 or 4 bytes, but not those that equal base's or, if it is NULL, are zero. */
void ps_sparse_put(struct ps_buffer *out, const void *items, const void *base, size_t total,
                   size_t size);

/* What was left out stays as it is in items. */
void ps_sparse_get(struct ps_bytes *in, void *items, size_t total, size_t size);

/* About how many bytes ps_sparse_put would take for items of 4. */
size_t ps_sparse_size(const uint32_t *items, const uint32_t *base, size_t total);

/* Items, sparse if the filters include zeros.  The reader appends them. */
void ps_items_put(struct ps_buffer *out, const void *items, size_t total, size_t size,
                  uint32_t filters);
void ps_items_get(struct ps_bytes *in, struct ps_buffer *items, size_t total, size_t size,
                  uint32_t filters);

/* changes.c: the values of a reply in which every part is done. */

void ps_round_to_grain(float *values, size_t count, float grain);

/* At the client, before the request: take what the cache holds for the pull's list. */
void ps_changes_take_base(struct ps_filter_context *context, struct ps_cache *cache);

/* The cache takes *values.  The reader leaves them in context->base. */
void ps_changes_put(struct ps_buffer *out, struct ps_buffer *values,
                    const struct ps_filter_context *context, struct ps_cache *cache,
                    uint64_t stamp);
void ps_changes_get(struct ps_bytes *in, size_t count, struct ps_filter_context *context,
                    struct ps_savings *savings);

/* quantise.c: the pushed values, with q16 or q8.  The reader appends them. */
void ps_quantised_put(struct ps_buffer *out, const struct ps_grid *grid, uint32_t filters,
                      struct ps_savings *savings);
void ps_quantised_get(struct ps_bytes *in, const struct ps_grid *grid, uint32_t filters,
                      struct ps_buffer *values);

/* lz4.c */

/* Begin a body to compress, and return where; append it; end it, and return the bytes saved. */
size_t ps_compressed_begin(struct ps_buffer *out);
size_t ps_compressed_end(struct ps_buffer *out, size_t start, uint32_t filters);

/* The body, borrowed from in or from *room. */
struct ps_bytes ps_compressed_get(struct ps_bytes in, struct ps_buffer *room);

#endif
