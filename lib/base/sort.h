/* Sorting 64-bit numbers, each with a 32-bit companion. */
#ifndef PS_BASE_SORT_H
#define PS_BASE_SORT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/thread-pool.h"

struct ps_sort_item {
	uint64_t key;
	uint32_t index;
};

/* Sort fewer than 2^32 items stably by key, by radix from the top.
 * scratch has room for count items. */
void ps_sort(struct ps_sort_item *items, struct ps_sort_item *scratch, size_t count);

/* The same for bare keys. */
void ps_sort_keys(uint64_t *keys, uint64_t *scratch, size_t count);
void ps_sort_keys_in_parallel(struct ps_thread_pool *pool, uint64_t *keys, uint64_t *scratch,
                              size_t count);

/* Whether each is above the one before. */
bool ps_keys_ascend(const uint64_t *keys, size_t count);

/* Sort by insertion, for items that each lie near their place. */
void ps_sort_nearly_sorted(struct ps_sort_item *items, size_t count);

/* Among ascending numbers: how many are less than wanted; and where it is, or NULL. */
size_t ps_lower_bound(const uint64_t *sorted, size_t count, uint64_t wanted);
const uint64_t *ps_find_u64(const uint64_t *sorted, size_t count, uint64_t wanted);

/* For sorted items whose indices pick rows of width floats: give each distinct key once, with the
 * sum of its rows, added in the items' order.  Return how many keys.  */
size_t ps_sum_sorted(const struct ps_sort_item *items, size_t count, const float *rows,
                     size_t width, uint64_t *keys, float *sums);

/* Strictly ascending. */
struct ps_sorted_keys {
	const uint64_t *positions;
	size_t count;
};

/* Write the union of two lists, and return its size.  ranks gets each key's place in it plus
 * `base`, a's keys before b's. */
size_t ps_merge_keys(struct ps_sorted_keys a, struct ps_sorted_keys b, uint64_t *merged,
                     uint32_t base, uint32_t *ranks);

#endif
