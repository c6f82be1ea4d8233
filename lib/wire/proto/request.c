#include "wire/proto/request.h"

enum {
	OUTCOME_AT = 4,
	SIZE_AT = 8,
	PART_REPLY_HEAD = 16
};

/* What a part omits from its push. */
enum {
	OMITS_NOTHING,
	OMITS_PUSH,
	OMITS_EARLY_PUSH
};

void
ps_lane_state_put(struct ps_buffer *out, const struct ps_lane_state *state)
{
	ps_put_u64(out, state->clock);
	ps_put_u8(out, state->ended);
	ps_put_u64(out, state->cursor.pass);
	ps_put_u64(out, state->cursor.row);
	ps_put_u64(out, state->cursor.hash);
	ps_put_u64(out, state->cursor.rows);
	ps_put_f64(out, state->cursor.loss);
	ps_put_f64(out, state->cursor.weight);
}

void
ps_lane_state_get(struct ps_bytes *in, struct ps_lane_state *state)
{
	state->clock = ps_get_u64(in);
	state->ended = ps_get_u8(in);
	state->cursor.pass = ps_get_u64(in);
	state->cursor.row = ps_get_u64(in);
	state->cursor.hash = ps_get_u64(in);
	state->cursor.rows = ps_get_u64(in);
	state->cursor.loss = ps_get_f64(in);
	state->cursor.weight = ps_get_f64(in);
}

void
ps_lane_state_put_counted(struct ps_buffer *out, const struct ps_lane_state *state)
{
	ps_lane_state_put(out, state);
	ps_put_u64(out, state->cursor.run_steps);
	ps_put_u64(out, state->cursor.run_rows);
}

void
ps_lane_state_get_counted(struct ps_bytes *in, struct ps_lane_state *state)
{
	ps_lane_state_get(in, state);
	state->cursor.run_steps = ps_get_u64(in);
	state->cursor.run_rows = ps_get_u64(in);
}

static bool
has_sequence(uint8_t type)
{
	return type == PS_REQUEST_PUSH || type == PS_REQUEST_PUT || type == PS_REQUEST_VECTOR;
}

static void
put_vector(struct ps_buffer *out, const struct ps_vector_args *vector)
{
	ps_put_u32(out, vector->op);
	ps_put_u32(out, vector->x);
	ps_put_u32(out, vector->y);
	ps_put_u32(out, vector->segment);
	ps_put_u32(out, vector->segments);
	ps_put_u64(out, vector->first_key);
	ps_put_u64(out, vector->last_key);
	ps_put_f64(out, vector->factor);
}

static void
get_vector(struct ps_bytes *in, struct ps_vector_args *vector)
{
	vector->op = ps_get_u32(in);
	vector->x = ps_get_u32(in);
	vector->y = ps_get_u32(in);
	vector->segment = ps_get_u32(in);
	vector->segments = ps_get_u32(in);
	vector->first_key = ps_get_u64(in);
	vector->last_key = ps_get_u64(in);
	vector->factor = ps_get_f64(in);
	in->failed |= vector->op > PS_VECTOR_SCALE || vector->segment >= vector->segments;
}

void
ps_request_args_put(struct ps_buffer *out, const struct ps_request_args *args)
{
	if (has_sequence(args->type)) {
		ps_put_u64(out, args->token);
		ps_put_u64(out, args->sequence);
	}
	if (args->type == PS_REQUEST_PUSH)
		ps_put_u32(out, args->first_range);
	if (args->type == PS_REQUEST_STEP || args->type == PS_REQUEST_LANE) {
		ps_put_u32(out, args->job);
		ps_put_u32(out, args->lane);
	}
	if (args->type == PS_REQUEST_STEP) {
		ps_put_u64(out, args->token);
		ps_put_u8(out, args->has_push);
		ps_put_u8(out, args->has_pull);
		ps_put_u8(out, args->may_park);
		ps_put_u64(out, args->push_clock);
		ps_put_u64(out, args->pull_clock);
		ps_lane_state_put(out, &args->after);
		ps_put_u32(out, args->early_id);
	}
	if (args->type == PS_REQUEST_PULL)
		ps_put_u8(out, args->stored_only);
	if (args->type == PS_REQUEST_SCAN) {
		ps_put_u32(out, args->table);
		ps_put_u32(out, args->limit);
		ps_put_u64(out, args->last_key);
		ps_put_u64(out, args->token);
	}
	if (args->type == PS_REQUEST_VECTOR)
		put_vector(out, &args->vector);
	ps_put_padding(out);
}

void
ps_request_args_get(struct ps_bytes *in, uint8_t type, struct ps_request_args *args)
{
	*args = (struct ps_request_args){ .type = type };
	if (has_sequence(type)) {
		args->token = ps_get_u64(in);
		args->sequence = ps_get_u64(in);
	}
	if (type == PS_REQUEST_PUSH)
		args->first_range = ps_get_u32(in);
	if (type == PS_REQUEST_STEP || type == PS_REQUEST_LANE) {
		args->job = ps_get_u32(in);
		args->lane = ps_get_u32(in);
	}
	if (type == PS_REQUEST_STEP) {
		args->token = ps_get_u64(in);
		args->has_push = ps_get_u8(in);
		args->has_pull = ps_get_u8(in);
		args->may_park = ps_get_u8(in);
		args->push_clock = ps_get_u64(in);
		args->pull_clock = ps_get_u64(in);
		ps_lane_state_get(in, &args->after);
		args->early_id = ps_get_u32(in);
		in->failed |= args->has_push && args->after.clock <= args->push_clock;
	}
	if (type == PS_REQUEST_PULL)
		args->stored_only = ps_get_u8(in);
	if (type == PS_REQUEST_SCAN) {
		args->table = ps_get_u32(in);
		args->limit = ps_get_u32(in);
		args->last_key = ps_get_u64(in);
		args->token = ps_get_u64(in);
	}
	if (type == PS_REQUEST_VECTOR)
		get_vector(in, &args->vector);
	ps_get_padding(in);
}

void
ps_part_head_put(struct ps_buffer *out, uint8_t type, const struct ps_part_head *head)
{
	ps_put_u32(out, head->range);
	ps_put_u32(out, head->omits_push ? OMITS_PUSH : head->omits_early ? OMITS_EARLY_PUSH : OMITS_NOTHING);
	if (type == PS_REQUEST_SCAN)
		ps_put_u64(out, head->first_key);
}

void
ps_part_head_get(struct ps_bytes *in, uint8_t type, struct ps_part_head *head)
{
	uint32_t omitted;

	head->range = ps_get_u32(in);
	omitted = ps_get_u32(in);
	head->omits_early = omitted == OMITS_EARLY_PUSH;
	head->omits_push = omitted != OMITS_NOTHING && !head->omits_early;
	head->first_key = type == PS_REQUEST_SCAN ? ps_get_u64(in) : 0;
}

size_t
ps_part_reply_begin(struct ps_buffer *out, uint32_t range)
{
	size_t offset = out->size;

	ps_put_u32(out, range);
	ps_put_u32(out, PS_PART_AGAIN);
	ps_put_u64(out, 0);
	return offset;
}

void
ps_part_reply_end(struct ps_buffer *out, size_t offset)
{
	ps_patch_u32(out, offset + SIZE_AT, (uint32_t)(out->size - offset - PART_REPLY_HEAD));
	ps_put_padding(out);
}

void
ps_part_reply_set(struct ps_buffer *out, size_t offset, enum ps_outcome outcome)
{
	ps_patch_u32(out, offset + OUTCOME_AT, outcome);
}

void
ps_part_reply_get(struct ps_bytes *in, struct ps_part_reply *reply)
{
	uint64_t size;
	const void *payload;

	reply->range = ps_get_u32(in);
	reply->outcome = ps_get_u32(in);
	size = ps_get_u64(in);
	payload = ps_get_array(in, size, 1);
	reply->payload = ps_bytes_of(payload, payload ? size : 0);
	ps_get_padding(in);
}
