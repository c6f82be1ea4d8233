/* Consecutive keys, listed in the order of their positions, as requests need them. */
#ifndef PS_LEARN_CORE_DENSE_KEYS_H
#define PS_LEARN_CORE_DENSE_KEYS_H

#include <stddef.h>
#include <stdint.h>

/* Zero it to start. */
struct ps_dense_keys {
	uint32_t count;
	uint64_t *positions;
	uint32_t *order; /* each one's key, less the first key */
};

/* The first key never changes.  Return -1 when memory runs out. */
int ps_dense_keys_set(struct ps_dense_keys *keys, uint64_t first_key, uint32_t count);
void ps_dense_keys_free(struct ps_dense_keys *keys);

/* Copy its rows from the order of positions to that of keys, and back. */
void ps_dense_keys_to_keys(const struct ps_dense_keys *keys, size_t width, const float *from,
                           float *to);
void ps_dense_keys_to_positions(const struct ps_dense_keys *keys, size_t width, const float *from,
                                float *to);

#endif
