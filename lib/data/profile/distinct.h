/* Counting distinct values by their smallest hashes: exact for few, within a tenth or so for many,
 * and the same in any order (Bar-Yossef et al., "Counting distinct elements in a data stream"). */
#ifndef PS_DATA_PROFILE_DISTINCT_H
#define PS_DATA_PROFILE_DISTINCT_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

#define PS_EXACTLY_COUNTED 512 /* fewer values than this */

/* Zero it to start; the owner frees smallest. */
struct ps_distinct {
	uint32_t *smallest; /* ascending */
	size_t count, room;
};

int ps_distinct_add(struct ps_distinct *d, uint64_t hash, struct ps_error *err);
size_t ps_distinct_count(const struct ps_distinct *d);

#endif
