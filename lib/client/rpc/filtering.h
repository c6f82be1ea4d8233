/* The client's end of the filters: which ones a request gets, and its way out and back. */
#ifndef PS_CLIENT_RPC_FILTERING_H
#define PS_CLIENT_RPC_FILTERING_H

#include "client/rpc/op.h"
#include "wire/filter/codec.h"

/* Set filters, figures and cache.limit, and zero the rest. */
struct ps_filtering {
	uint32_t filters;
	double *figures; /* to which the savings are added */
	struct ps_cache cache;
	struct ps_grid grid;
};

/* Choose the filters for an op's request to a shard on this host or another.  Return whether
 * there are any; if not, the request goes plain. */
bool ps_filtering_choose(const struct ps_filtering *f, const struct ps_op *op, bool is_remote,
                         struct ps_filter_context *filter);

/* Append the body of a request for a list of parts, which this sorts. */
void ps_filtering_put(struct ps_filtering *f, unsigned range_bits,
                      const struct ps_request_args *args, struct ps_op_part **parts,
                      struct ps_filter_context *filter, struct ps_buffer *out);

/* Append the plain body of the reply to that request. */
int ps_filtering_get(struct ps_filtering *f, struct ps_bytes in, const struct ps_op_part *parts,
                     struct ps_filter_context *filter, struct ps_buffer *plain,
                     struct ps_error *err);

void ps_filtering_free(struct ps_filtering *f);

#endif
