/* An update: the only way a range changes.  Every copy applies the same ones in the same order. */
#ifndef PS_SHARD_RANGE_UPDATE_H
#define PS_SHARD_RANGE_UPDATE_H

#include "wire/proto/request.h"

enum ps_update_kind {
	PS_UPDATE_CONFIRM, /* changes nothing, but a deposed primary cannot replicate it */
	PS_UPDATE_PUSH,
	PS_UPDATE_PUT,
	PS_UPDATE_STEP
};

struct ps_lane_advance {
	uint32_t lane;
	struct ps_lane_state after;
};

struct ps_update {
	uint8_t kind;
	uint64_t token, sequence; /* PUSH, PUT */
	bool counts;              /* PUSH: this is the first of its ranges */
	uint32_t job;             /* STEP */
	uint32_t advance_count;
	const struct ps_lane_advance *advances;
	const struct ps_slices *slices;
};

/* What a decoded update borrows from, beside its bytes.  Zero it to start; free advances. */
struct ps_update_space {
	struct ps_lane_advance *advances;
	size_t advance_capacity;
	struct ps_slices slices;
};

void ps_update_put(struct ps_buffer *out, const struct ps_update *update);
void ps_update_get(struct ps_bytes *in, struct ps_update_space *space, struct ps_update *update);

#endif
