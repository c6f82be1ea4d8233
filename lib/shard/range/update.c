/* An update as bytes, for the replication log. */
#include "base/array.h"
#include "shard/range/range.h"

void
ps_update_put(struct ps_buffer *out, const struct ps_update *update)
{
	static const struct ps_slices none;

	ps_put_u8(out, update->kind);
	ps_put_u64(out, update->token);
	ps_put_u64(out, update->sequence);
	ps_put_u8(out, update->counts);
	ps_put_u32(out, update->job);
	ps_put_u32(out, update->advance_count);
	for (uint32_t i = 0; i < update->advance_count; i++) {
		ps_put_u32(out, update->advances[i].lane);
		ps_lane_state_put(out, &update->advances[i].after);
	}
	ps_put_padding(out);
	ps_slices_put(out, update->slices ? update->slices : &none);
}

void
ps_update_get(struct ps_bytes *in, struct ps_update_space *space, struct ps_update *update)
{
	update->kind = ps_get_u8(in);
	update->token = ps_get_u64(in);
	update->sequence = ps_get_u64(in);
	update->counts = ps_get_u8(in);
	update->job = ps_get_u32(in);
	update->advance_count = ps_get_count(in, 61);
	if (update->kind > PS_UPDATE_STEP ||
	    PS_RESERVE(space->advances, space->advance_capacity, update->advance_count) < 0)
		in->failed = true;
	for (uint32_t i = 0; i < update->advance_count && !in->failed; i++) {
		space->advances[i].lane = ps_get_u32(in);
		ps_lane_state_get(in, &space->advances[i].after);
	}
	ps_get_padding(in);
	ps_slices_get(in, &space->slices);
	update->advances = space->advances;
	update->slices = &space->slices;
}
