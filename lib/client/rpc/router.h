/* Sending each part of an op to its range's primary, with retries until it is done. */
#ifndef PS_CLIENT_RPC_ROUTER_H
#define PS_CLIENT_RPC_ROUTER_H

#include "client/rpc/op.h"
#include "wire/filter/codec.h"
#include "wire/session.h"

struct ps_shard_queue;

/* Set filters, figures and cache.limit, and zero the rest. */
struct ps_filtering {
	uint32_t filters;
	double *figures; /* to which the savings are added */
	struct ps_cache cache;
	struct ps_grid grid;
};

/* Set session, is_remote and filtering, and zero the rest. */
struct ps_router {
	const struct ps_session *session;
	bool (*is_remote)(const char *address); /* on another host; NULL if none is */
	struct ps_filtering filtering;
	struct ps_shard_queue **shards; /* by shard id */
	size_t shard_capacity;
	struct ps_shard_queue *ready; /* those that may have something to send */
	int64_t due_us;               /* nothing times out before this */
	uint64_t ops;

	int64_t progress_us;  /* when a part was last done */
	uint32_t unreachable; /* 1 + the id of a shard that has long been silent, or 0 */
	uint64_t staleness;   /* the worst of any read */

	/* The owner clears these two. */
	int64_t waited_us; /* the longest that a reply waited for other lanes */
	bool has_step_reply;
};

/* on_end is called once, perhaps at once, unless the op is cancelled first. */
void ps_router_start(struct ps_router *r, struct ps_op *op);
void ps_router_cancel(struct ps_router *r, struct ps_op *op);
void ps_router_follow_view(struct ps_router *r);

/* Send an op once, unfiltered and now, or not at all; its replies are ignored, and on_end is not
 * called.  Return whether every part went. */
bool ps_router_try_send(struct ps_router *r, struct ps_op *op);

/* The shard that owes a reply, if exactly one does; else PS_NOBODY. */
uint32_t ps_router_sole_awaited_shard(const struct ps_router *r);

/* Send what can be sent; return when to be called again. */
int64_t ps_router_tick(struct ps_router *r);

/* Whether the shard is taken for dead, and is the primary of a range with no living copy. */
bool ps_router_is_lost(const struct ps_router *r, uint32_t shard);

void ps_router_free(struct ps_router *r);

/* filtering.c: choose the filters for an op's request to a shard.  Return whether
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

#endif
