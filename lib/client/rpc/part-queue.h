/* Parts that are yet to be sent: lowest clock first, then oldest op first. */
#ifndef PS_CLIENT_RPC_PART_QUEUE_H
#define PS_CLIENT_RPC_PART_QUEUE_H

#include "client/rpc/op.h"

/* Zero it to start. */
struct ps_part_queue {
	struct ps_op_part *first, *last;
	struct ps_op_part *newest; /* or NULL; the next one probably belongs near it */
};

/* The clock that the other lanes must near before the op can be done. */
uint64_t ps_op_clock(const struct ps_op *op);
bool ps_op_goes_before(const struct ps_op *a, const struct ps_op *b);

void ps_part_queue_add(struct ps_part_queue *q, struct ps_op_part *part);

/* Return the part that followed it. */
struct ps_op_part *ps_part_queue_remove(struct ps_part_queue *q, struct ps_op_part *part);

#endif
