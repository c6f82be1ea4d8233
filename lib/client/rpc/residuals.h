/* Error feedback: what a lane has held back from its pushes to one table, as a row for each key. */
#ifndef PS_CLIENT_RPC_RESIDUALS_H
#define PS_CLIENT_RPC_RESIDUALS_H

#include "base/map.h"
#include "client/rpc/op.h"

/* Set table and width, and zero the rest.  Calls return -1 when memory runs out. */
struct ps_residuals {
	uint32_t table, width;
	struct ps_map map; /* from a position to 1 + the index of its row */
	float *rows;
	size_t row_capacity;

	/* For the push under way. */
	uint32_t *indices;
	uint64_t *sent_positions;
	float *sent;
	size_t index_capacity, position_capacity, sent_capacity;
};

/* Add a push's values; indices then tells each of its keys' row. */
int ps_residuals_add(struct ps_residuals *r, const struct ps_operand *push);

/* Make a push of all that is not zero, borrowed until the next call, and keep nothing. */
int ps_residuals_flush(struct ps_residuals *r, struct ps_operand *push);
void ps_residuals_free(struct ps_residuals *r);

#endif
