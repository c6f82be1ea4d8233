/*
 * The admission filter: one range's part of a count-min sketch of the pushes to keys with no row.
 *
 * A key's counters all lie in one block, a cache line, which the top bits of its position name.  So
 * a block belongs to one range however many there are, and a sorted list walks the blocks in order.
 */
#ifndef PS_STORE_TABLE_ADMISSION_H
#define PS_STORE_TABLE_ADMISSION_H

#include <stdbool.h>
#include <stdint.h>

#include "store/table/arena.h"

/* counters is NULL until ps_admission_reserve. */
struct ps_admission_filter {
	unsigned char *counters;
	size_t size;
	unsigned range_bits;
};

void ps_admission_init(struct ps_admission_filter *f, uint32_t mib, unsigned range_bits);

/* Return -1 when memory runs out. */
int ps_admission_reserve(struct ps_admission_filter *f, struct ps_arena *arena);
void ps_admission_clear(struct ps_admission_filter *f, struct ps_arena *arena);

/* Count a push to each key.  Set admitted[i] to whether it has reached the threshold. */
void ps_admission_count(const struct ps_admission_filter *f, const uint64_t *positions,
                        size_t count, uint32_t threshold, bool *admitted);

#endif
