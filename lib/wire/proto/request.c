#include "wire/proto/request.h"

enum {
	OUTCOME_AT = 4,
	SIZE_AT = 8
};

/* What a part omits from its push. */
enum {
	OMITS_NOTHING,
	OMITS_PUSH,
	OMITS_EARLY_PUSH
};

void
ps_lane_state_code(struct ps_coder c, struct ps_lane_state *state)
{
	ps_code_u64(c, &state->clock);
	ps_code_flag(c, &state->ended);
	ps_code_u64(c, &state->cursor.pass);
	ps_code_u64(c, &state->cursor.row);
	ps_code_u64(c, &state->cursor.hash);
	ps_code_u64(c, &state->cursor.rows);
	ps_code_f64(c, &state->cursor.loss);
	ps_code_f64(c, &state->cursor.weight);
}

void
ps_lane_state_code_counted(struct ps_coder c, struct ps_lane_state *state)
{
	ps_lane_state_code(c, state);
	ps_code_u64(c, &state->cursor.run_steps);
	ps_code_u64(c, &state->cursor.run_rows);
}

static void
code_vector(struct ps_coder c, struct ps_vector_args *vector)
{
	ps_code_u32(c, &vector->op);
	ps_code_u32(c, &vector->x);
	ps_code_u32(c, &vector->y);
	ps_code_u32(c, &vector->segment);
	ps_code_u32(c, &vector->segments);
	ps_code_u64(c, &vector->first_key);
	ps_code_u64(c, &vector->last_key);
	ps_code_f64(c, &vector->factor);
	ps_code_require(c, vector->op <= PS_VECTOR_SCALE && vector->segment < vector->segments);
}

static void
code_args(struct ps_coder c, uint8_t type, struct ps_request_args *args)
{
	if (type == PS_REQUEST_PUSH || type == PS_REQUEST_PUT || type == PS_REQUEST_VECTOR) {
		ps_code_u64(c, &args->token);
		ps_code_u64(c, &args->sequence);
	}
	if (type == PS_REQUEST_PUSH)
		ps_code_u32(c, &args->first_range);
	if (type == PS_REQUEST_STEP || type == PS_REQUEST_LANE) {
		ps_code_u32(c, &args->job);
		ps_code_u32(c, &args->lane);
	}
	if (type == PS_REQUEST_STEP) {
		ps_code_u64(c, &args->token);
		ps_code_flag(c, &args->has_push);
		ps_code_flag(c, &args->has_pull);
		ps_code_flag(c, &args->may_park);
		ps_code_u64(c, &args->push_clock);
		ps_code_u64(c, &args->pull_clock);
		ps_lane_state_code(c, &args->after);
		ps_code_u32(c, &args->early_id);
		ps_code_flag(c, &args->by_reference);
		ps_code_require(c, !args->has_push || args->after.clock > args->push_clock);
	}
	if (type == PS_REQUEST_PULL)
		ps_code_flag(c, &args->stored_only);
	if (type == PS_REQUEST_SCAN) {
		ps_code_u32(c, &args->table);
		ps_code_u32(c, &args->limit);
		ps_code_u64(c, &args->last_key);
		ps_code_u64(c, &args->token);
	}
	if (type == PS_REQUEST_VECTOR)
		code_vector(c, &args->vector);
}

void
ps_request_args_put(struct ps_buffer *out, const struct ps_request_args *args)
{
	code_args((struct ps_coder){ .out = out }, args->type, (struct ps_request_args *)args);
	ps_put_padding(out);
}

void
ps_request_args_get(struct ps_bytes *in, uint8_t type, struct ps_request_args *args)
{
	*args = (struct ps_request_args){ .type = type };
	code_args((struct ps_coder){ .in = in }, type, args);
	ps_get_padding(in);
}

void
ps_part_head_put(struct ps_buffer *out, uint8_t type, const struct ps_part_head *head)
{
	ps_put_u32(out, head->range);
	ps_put_u32(out, head->omits_push    ? OMITS_PUSH
	                : head->omits_early ? OMITS_EARLY_PUSH
	                                    : OMITS_NOTHING);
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
	ps_patch_u32(out, offset + SIZE_AT, (uint32_t)(out->size - offset - PS_PART_REPLY_HEAD));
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
