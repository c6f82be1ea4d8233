/* A client's request to a shard: its arguments, then a part for each range that it concerns. */
#ifndef PS_WIRE_PROTO_REQUEST_H
#define PS_WIRE_PROTO_REQUEST_H

#include "wire/proto/lane.h"
#include "wire/proto/message.h"
#include "wire/proto/slices.h"

/* In PS_REQUEST_LANE: the sum over all lanes. */
#define PS_ALL_LANES UINT32_MAX

enum {
	PS_PART_REPLY_HEAD = 16 /* bytes before the payload */
};

enum ps_vector_op {
	PS_VECTOR_MEASURE,
	PS_VECTOR_AXPY,
	PS_VECTOR_SCALE
};

struct ps_vector_args {
	uint32_t op, x, y;
	uint32_t segment, segments; /* of each range's positions */
	uint64_t first_key, last_key;
	double factor;
};

struct ps_request_args {
	uint8_t type;
	uint64_t token, sequence; /* PUSH, PUT, VECTOR; the token names a SCAN, or a STEP's keys */
	uint32_t first_range;     /* PUSH: of all that it goes to, the one that counts it */

	uint32_t job, lane; /* STEP, LANE */
	bool has_push, has_pull;
	bool may_park;     /* until other lanes catch up */
	bool by_reference; /* its slices are */
	uint64_t push_clock, pull_clock;
	struct ps_lane_state after;
	uint32_t early_id; /* names an early push, or 0; a step with no push carries it */

	bool stored_only; /* PULL: an absent row is zeros, whatever its initial value */

	uint32_t table, limit; /* SCAN */
	uint64_t last_key;

	struct ps_vector_args vector;
};

/* Followed by the slices of the push, then those of the pull. */
struct ps_part_head {
	uint32_t range;
	bool omits_push;    /* the shard has said that it holds it */
	bool omits_early;   /* the rest of the push came early */
	uint64_t first_key; /* SCAN */
};

/* A reply is a u64 staleness, then for each part this and its payload. */
struct ps_part_reply {
	uint32_t range, outcome;
	struct ps_bytes payload;
};

PS_CODED(ps_lane_state)

/* The same, and then the run's counts. */
void ps_lane_state_code_counted(struct ps_coder c, struct ps_lane_state *state);

void ps_request_args_put(struct ps_buffer *out, const struct ps_request_args *args)
    __attribute__((nonnull));
void ps_request_args_get(struct ps_bytes *in, uint8_t type, struct ps_request_args *args);
void ps_part_head_put(struct ps_buffer *out, uint8_t type, const struct ps_part_head *head);
void ps_part_head_get(struct ps_bytes *in, uint8_t type, struct ps_part_head *head);

/* Begin a part's reply and return its offset; append the payload; end it.  Its outcome may be set
 * at any later time. */
size_t ps_part_reply_begin(struct ps_buffer *out, uint32_t range);
void ps_part_reply_end(struct ps_buffer *out, size_t offset);
void ps_part_reply_set(struct ps_buffer *out, size_t offset, enum ps_outcome outcome);
void ps_part_reply_get(struct ps_bytes *in, struct ps_part_reply *reply);

#endif
