/* What a lane has held back from its pushes to one table: a row of sums for each key. */
#ifndef PS_CLIENT_RPC_RESIDUALS_H
#define PS_CLIENT_RPC_RESIDUALS_H

#include "client/rpc/op.h"

/* Set table and width, and zero the rest.  Calls return -1 when memory runs out. */
struct ps_residuals {
	uint32_t table, width;
	size_t count;
	uint64_t *positions; /* in the order of their coming */
	float *rows;
	uint32_t *slots; /* a hash table: 1 + an index, or 0 */
	size_t slot_count;

	/* For the push under way. */
	uint32_t *indices;
	uint64_t *sent_positions;
	float *sent;
	size_t index_capacity, position_capacity, sent_capacity;
};

/* Add a push's values; indices then tells each of its keys' row. */
int ps_residuals_add(struct ps_residuals *a, const struct ps_operand *push);

/* Make a push of all that is not zero, borrowed until the next call, and owe nothing. */
int ps_residuals_flush(struct ps_residuals *a, struct ps_operand *push);
void ps_residuals_free(struct ps_residuals *a);

#endif
