/*
 * Finding the keys that most requests name, in fixed memory and a fixed fraction of the time.
 * Whole requests are sampled while a budget of keys lasts, so a quiet shard sees them all.
 */
#ifndef PS_SHARD_HOT_KEYS_H
#define PS_SHARD_HOT_KEYS_H

#include "wire/metrics/counters.h"

struct ps_hot_key_cell;
struct ps_hot_key_table;

/* Zero it to start.  When memory runs out it only sees less. */
struct ps_hot_key_sketch {
	struct ps_hot_key_cell *cells;
	struct ps_hot_key_table *tables;
	size_t table_count, table_capacity;
	int64_t budget_us; /* the time that the keys sampled so far have used up */
	int64_t halving_us;
	uint64_t requests, decay_divisor, random;
};

/* Return whether to sample a request, of at most so many keys; then count each of its slices. */
bool ps_hot_key_sketch_begin(struct ps_hot_key_sketch *sketch, int64_t now_us, size_t keys);
void ps_hot_key_sketch_count(struct ps_hot_key_sketch *sketch, const struct ps_slice *slice);

/* Fill in the hot keys of these tables, leaving out any in a range that is not to be `kept`. */
void ps_hot_key_sketch_rank(const struct ps_hot_key_sketch *sketch, struct ps_table_count *tables,
                            size_t count, bool (*kept)(const void *context, uint64_t position),
                            const void *context);
void ps_hot_key_sketch_free(struct ps_hot_key_sketch *sketch);

#endif
