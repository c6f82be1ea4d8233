/* What keeps a table small on an endless stream; formats/bounds.md specifies it. */
#ifndef PS_STORE_RULE_BOUNDS_H
#define PS_STORE_RULE_BOUNDS_H

#include "base/bytes.h"
#include "base/error.h"

#define PS_MAX_FORGET UINT64_C(1000000000000)

enum {
	PS_MAX_ADMIT = 255,
	PS_MIN_ADMIT_MIB = 4, /* a block of counters for each range that there can be */
	PS_DEFAULT_ADMIT_MIB = 16,
	PS_MAX_ADMIT_MIB = 1 << 16,
	PS_IDLE_FLOATS = 2
};

/* Zeros are no bounds. */
struct ps_bounds {
	uint32_t admit;  /* a key gets a row with this many pushes, 2 or more */
	uint32_t mib;    /* of the counters that admission needs; a power of two */
	uint64_t forget; /* a row is gone when so many rows of input have not pushed to it */
};

static inline bool
ps_is_bounded(struct ps_bounds bounds)
{
	return bounds.admit || bounds.forget;
}

/* Given settings that are each in range, check that they go together, and fill in defaults. */
int ps_bounds_finish(struct ps_bounds *bounds, struct ps_error *err);

/* Bounds out of range, or that ps_bounds_finish would change or refuse, set in->failed. */
void ps_bounds_put(struct ps_buffer *out, struct ps_bounds bounds);
struct ps_bounds ps_bounds_get(struct ps_bytes *in);

#endif
