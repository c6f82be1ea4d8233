#include "data/profile/distinct.h"

#include <string.h>

#include "base/array.h"

enum {
	KEPT = PS_EXACTLY_COUNTED
};

int
ps_distinct_add(struct ps_distinct *d, uint64_t hash, struct ps_error *err)
{
	uint32_t top = (uint32_t)(hash >> 32);
	size_t at = 0, left = d->count;

	if (d->count == KEPT && top >= d->smallest[KEPT - 1])
		return 0;
	for (; left > 1; left -= left / 2)
		at += d->smallest[at + left / 2 - 1] < top ? left / 2 : 0;
	if (left > 0 && d->smallest[at] == top)
		return 0;
	at += left > 0 && d->smallest[at] < top;
	if (d->count < KEPT && PS_RESERVE(d->smallest, d->room, d->count + 1) < 0)
		return ps_fail_memory(err);
	d->count += d->count < KEPT;
	memmove(d->smallest + at + 1, d->smallest + at, (d->count - 1 - at) * sizeof top);
	d->smallest[at] = top;
	return 0;
}

size_t
ps_distinct_count(const struct ps_distinct *d)
{
	if (d->count < KEPT)
		return d->count;
	return (size_t)(((uint64_t)(KEPT - 1) << 32) / d->smallest[KEPT - 1]);
}
