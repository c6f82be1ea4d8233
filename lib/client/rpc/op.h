/* An op: one request of the cluster, split into a part for each range that it concerns. */
#ifndef PS_CLIENT_RPC_OP_H
#define PS_CLIENT_RPC_OP_H

#include "wire/proto/request.h"

/* Rows of one table; positions are strictly ascending. */
struct ps_operand {
	uint32_t table, width;
	const uint64_t *positions;
	size_t count;
	float *values;
	bool as_pulled; /* in a push: the shards may know its keys from the lane's pull */
};

struct ps_op_part {
	struct ps_op_part *next;     /* in a shard's queue, or in a request under way */
	struct ps_op_part *previous; /* in a queue */
	struct ps_op *op;
	const void *rpc; /* that request, or NULL */
	struct ps_part_head head;
	const size_t *starts; /* of its keys in each operand; the next range's follow */
	size_t size; /* about the bytes that it takes in the larger of its request and its reply */
	bool waits;  /* for other lanes, so it is sent only where it may be parked */
	bool with_keys; /* the shard did not know them */
};

enum ps_op_state {
	PS_OP_IDLE,
	PS_OP_RUNNING,
	PS_OP_DONE,
	PS_OP_BEHIND, /* another worker has run the lane further */
	PS_OP_FAILED
};

/* Zero it to start; it keeps its memory from one use to the next, and must not move. */
struct ps_op {
	void *owner;
	void (*on_end)(struct ps_op *op, const struct ps_error *failure);
	/* For scans and lane states: take a range's payload, or return -1 for a malformed one. */
	int (*take)(struct ps_op *op, uint32_t range, struct ps_bytes payload);
	size_t payload_size; /* the most that take is given */

	enum ps_op_state state;
	struct ps_request_args args;
	bool repeats, lossy_push; /* these three are a step's */
	float pull_grain;
	struct ps_buffer *sparse; /* as in a ps_step */
	uint32_t early_table;     /* the one that went early, if args.early_id is set */
	bool replied;             /* the profiler clears these two */
	int64_t waited_us;        /* the longest that a reply waited for other lanes */
	uint64_t serial;
	uint32_t generation;
	struct ps_operand *operands; /* the pushes, then the pulls */
	size_t pushes, pulls, operand_capacity;
	struct ps_op_part *parts; /* ascending by range */
	size_t part_count, part_capacity, open;
	size_t *splits; /* what the parts' starts point to */
	size_t split_capacity;
};

/* Calls that take no err return -1 when memory runs out. */

void ps_op_begin(struct ps_op *op, const struct ps_request_args *args);
void ps_op_free(struct ps_op *op);

/* Add all the pushes before any pull; a table is in each at most once. */
int ps_op_add_operand(struct ps_op *op, const struct ps_operand *operand, bool push);

/* Make the parts: for each range that an operand has keys in or, with everywhere, for all. */
int ps_op_split(struct ps_op *op, unsigned range_bits, bool everywhere, struct ps_error *err);

/* Or add parts with no operands, in ascending order. */
int ps_op_add_part(struct ps_op *op, struct ps_part_head head);

struct ps_op_part *ps_op_find_part(const struct ps_op *op, uint32_t range);

size_t ps_op_part_pulled_size(const struct ps_op_part *part);

/* What the part sends of an operand; it may be empty. */
struct ps_slice ps_op_part_slice(const struct ps_op_part *part, size_t operand);

/* Return the bytes that it takes when it is not by reference. */
size_t ps_op_part_put(const struct ps_op_part *part, bool by_reference, struct ps_buffer *out);

/* How many keys it leaves out because they are those of the lane's pull. */
size_t ps_op_part_keyless(const struct ps_op_part *part);

/* Hand over the payload of a part that is done; -1 if it is malformed. */
int ps_op_part_take(const struct ps_op_part *part, bool by_reference, struct ps_bytes payload);

/* sparsify.c */

/* What one lane holds back.  Zero it to start. */
struct ps_sparsifier {
	struct ps_residuals *tables;
	size_t table_count, table_capacity;
	uint32_t *magnitudes;
	size_t magnitude_capacity;
};

/* Both rewrite the pushes of an op that has no pulls yet, to borrow from the sparsifier until its
 * next call.  They return -1 when memory runs out. */

/* Leave zeros in place of what is held back. */
int ps_sparsify(struct ps_sparsifier *s, struct ps_op *op, uint32_t filters, unsigned range_bits);

/* Add all that is held back, and *extra bytes with it. */
int ps_sparsifier_flush(struct ps_sparsifier *s, struct ps_op *op, size_t *extra);

/* Forget what is held back; the sparsifier can be used again. */
void ps_sparsifier_free(struct ps_sparsifier *s);

#endif
