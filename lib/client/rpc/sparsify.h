/* topk, threshold: push a range's large values now, and add the rest to their keys' next push. */
#ifndef PS_CLIENT_RPC_SPARSIFY_H
#define PS_CLIENT_RPC_SPARSIFY_H

#include "client/rpc/op.h"

/* One lane's.  Zero it to start. */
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
