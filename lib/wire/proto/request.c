#include "wire/proto/request.h"

enum {
	OUTCOME_AT = 4,
	SIZE_AT = 8,
	ANSWER_HEAD = 16
};

/* What a part leaves out of its push. */
enum {
	NOTHING,
	THE_PUSH,
	THE_PIECE
};

void
ps_lane_state_put(struct ps_buffer *out, const struct ps_lane_state *standing)
{
	ps_put_u64(out, standing->clock);
	ps_put_u8(out, standing->ended);
	ps_put_u64(out, standing->cursor.pass);
	ps_put_u64(out, standing->cursor.row);
	ps_put_u64(out, standing->cursor.hash);
	ps_put_u64(out, standing->cursor.rows);
	ps_put_f64(out, standing->cursor.loss);
	ps_put_f64(out, standing->cursor.weight);
}

void
ps_lane_state_get(struct ps_bytes *in, struct ps_lane_state *standing)
{
	standing->clock = ps_get_u64(in);
	standing->ended = ps_get_u8(in);
	standing->cursor.pass = ps_get_u64(in);
	standing->cursor.row = ps_get_u64(in);
	standing->cursor.hash = ps_get_u64(in);
	standing->cursor.rows = ps_get_u64(in);
	standing->cursor.loss = ps_get_f64(in);
	standing->cursor.weight = ps_get_f64(in);
}

void
ps_lane_state_put_counted(struct ps_buffer *out, const struct ps_lane_state *standing)
{
	ps_lane_state_put(out, standing);
	ps_put_u64(out, standing->cursor.run_steps);
	ps_put_u64(out, standing->cursor.run_rows);
}

void
ps_lane_state_get_counted(struct ps_bytes *in, struct ps_lane_state *standing)
{
	ps_lane_state_get(in, standing);
	standing->cursor.run_steps = ps_get_u64(in);
	standing->cursor.run_rows = ps_get_u64(in);
}

static bool
has_sequence(uint8_t type)
{
	return type == PS_REQUEST_PUSH || type == PS_REQUEST_PUT || type == PS_REQUEST_VECTOR;
}

static void
put_vector(struct ps_buffer *out, const struct ps_vector_args *vector)
{
	ps_put_u32(out, vector->verb);
	ps_put_u32(out, vector->x);
	ps_put_u32(out, vector->y);
	ps_put_u32(out, vector->stretch);
	ps_put_u32(out, vector->stretches);
	ps_put_u64(out, vector->first_key);
	ps_put_u64(out, vector->last_key);
	ps_put_f64(out, vector->factor);
}

static void
get_vector(struct ps_bytes *in, struct ps_vector_args *vector)
{
	vector->verb = ps_get_u32(in);
	vector->x = ps_get_u32(in);
	vector->y = ps_get_u32(in);
	vector->stretch = ps_get_u32(in);
	vector->stretches = ps_get_u32(in);
	vector->first_key = ps_get_u64(in);
	vector->last_key = ps_get_u64(in);
	vector->factor = ps_get_f64(in);
	in->failed |= vector->verb > PS_VECTOR_SCALE || vector->stretch >= vector->stretches;
}

void
ps_request_args_put(struct ps_buffer *out, const struct ps_request_args *ask)
{
	if (has_sequence(ask->type)) {
		ps_put_u64(out, ask->token);
		ps_put_u64(out, ask->sequence);
	}
	if (ask->type == PS_REQUEST_PUSH)
		ps_put_u32(out, ask->first_range);
	if (ask->type == PS_REQUEST_STEP || ask->type == PS_REQUEST_LANE) {
		ps_put_u32(out, ask->job);
		ps_put_u32(out, ask->lane);
	}
	if (ask->type == PS_REQUEST_STEP) {
		ps_put_u64(out, ask->token);
		ps_put_u8(out, ask->has_push);
		ps_put_u8(out, ask->has_pull);
		ps_put_u8(out, ask->may_park);
		ps_put_u64(out, ask->push_clock);
		ps_put_u64(out, ask->pull_clock);
		ps_lane_state_put(out, &ask->after);
		ps_put_u32(out, ask->piece);
	}
	if (ask->type == PS_REQUEST_PULL)
		ps_put_u8(out, ask->stored_only);
	if (ask->type == PS_REQUEST_SCAN) {
		ps_put_u32(out, ask->table);
		ps_put_u32(out, ask->limit);
		ps_put_u64(out, ask->last_key);
		ps_put_u64(out, ask->token);
	}
	if (ask->type == PS_REQUEST_VECTOR)
		put_vector(out, &ask->vector);
	ps_put_padding(out);
}

void
ps_request_args_get(struct ps_bytes *in, uint8_t type, struct ps_request_args *ask)
{
	*ask = (struct ps_request_args){ .type = type };
	if (has_sequence(type)) {
		ask->token = ps_get_u64(in);
		ask->sequence = ps_get_u64(in);
	}
	if (type == PS_REQUEST_PUSH)
		ask->first_range = ps_get_u32(in);
	if (type == PS_REQUEST_STEP || type == PS_REQUEST_LANE) {
		ask->job = ps_get_u32(in);
		ask->lane = ps_get_u32(in);
	}
	if (type == PS_REQUEST_STEP) {
		ask->token = ps_get_u64(in);
		ask->has_push = ps_get_u8(in);
		ask->has_pull = ps_get_u8(in);
		ask->may_park = ps_get_u8(in);
		ask->push_clock = ps_get_u64(in);
		ask->pull_clock = ps_get_u64(in);
		ps_lane_state_get(in, &ask->after);
		ask->piece = ps_get_u32(in);
		in->failed |= ask->has_push && ask->after.clock <= ask->push_clock;
	}
	if (type == PS_REQUEST_PULL)
		ask->stored_only = ps_get_u8(in);
	if (type == PS_REQUEST_SCAN) {
		ask->table = ps_get_u32(in);
		ask->limit = ps_get_u32(in);
		ask->last_key = ps_get_u64(in);
		ask->token = ps_get_u64(in);
	}
	if (type == PS_REQUEST_VECTOR)
		get_vector(in, &ask->vector);
	ps_get_padding(in);
}

void
ps_part_head_put(struct ps_buffer *out, uint8_t type, const struct ps_part_head *head)
{
	ps_put_u32(out, head->range);
	ps_put_u32(out, head->push_left_out ? THE_PUSH : head->lacks_piece ? THE_PIECE : NOTHING);
	if (type == PS_REQUEST_SCAN)
		ps_put_u64(out, head->first_key);
}

void
ps_part_head_get(struct ps_bytes *in, uint8_t type, struct ps_part_head *head)
{
	uint32_t left_out;

	head->range = ps_get_u32(in);
	left_out = ps_get_u32(in);
	head->lacks_piece = left_out == THE_PIECE;
	head->push_left_out = left_out != NOTHING && !head->lacks_piece;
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
	ps_patch_u32(out, offset + SIZE_AT, (uint32_t)(out->size - offset - ANSWER_HEAD));
	ps_put_padding(out);
}

void
ps_part_reply_set(struct ps_buffer *out, size_t offset, enum ps_outcome outcome)
{
	ps_patch_u32(out, offset + OUTCOME_AT, outcome);
}

void
ps_part_reply_get(struct ps_bytes *in, struct ps_part_reply *answer)
{
	uint64_t size;
	const void *payload;

	answer->range = ps_get_u32(in);
	answer->outcome = ps_get_u32(in);
	size = ps_get_u64(in);
	payload = ps_get_array(in, size, 1);
	answer->payload = ps_bytes_of(payload, payload ? size : 0);
	ps_get_padding(in);
}
