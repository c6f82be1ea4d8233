#include "client/rpc/router.h"

#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "client/rpc/part-queue.h"

#define PAUSE_US (2 * PS_MILLISECOND)
#define UNREACHABLE_US (30 * PS_SECOND)
#define DEAD_GRACE_US PS_SECOND /* for a shard that is taken for dead, but may just have woken */

enum {
	MAX_RPCS = 8,
	PARKED_AHEAD = 3, /* requests of the same or a lower clock that may be parked at a shard */
	SOCKETS = 440     /* nanomsg allows 512 in a process */
};

/* A link to a shard, and its request in flight. */
struct rpc {
	struct ps_link link;
	struct ps_shard_queue *shard;
	struct ps_op_part *parts; /* of one op; NULL if the reply no longer matters */
	bool parks;
	uint64_t clock;
	bool filtered, by_reference;
	struct ps_filter_context filter;
};

/* What is to go to one shard, and the links that carry it. */
struct ps_shard_queue {
	struct ps_router *router;
	uint32_t id;
	bool is_remote;
	struct rpc rpcs[MAX_RPCS];
	struct ps_part_queue fresh, waiting; /* by whether the part waits for other lanes */
	int64_t retry_us, recheck_us;
	int64_t awaited_since_us; /* since when it owes a reply, or PS_NEVER */
	struct ps_shard_queue *next_ready;
	bool is_ready;
};

static void on_reply(struct ps_link *link, struct ps_bytes in);

static void
mark_ready(struct ps_shard_queue *shard)
{
	if (shard->is_ready)
		return;
	shard->is_ready = true;
	shard->next_ready = shard->router->ready;
	shard->router->ready = shard;
}

static struct ps_shard_queue *
find_queue(struct ps_router *r, uint32_t id)
{
	struct ps_shard_queue *shard;

	if (id < r->shard_capacity && r->shards[id])
		return r->shards[id];
	if (PS_RESERVE(r->shards, r->shard_capacity, id + 1) < 0 ||
	    !(shard = calloc(1, sizeof *shard)))
		return NULL;
	shard->router = r;
	shard->id = id;
	shard->is_remote = r->is_remote && r->is_remote(r->session->view.shards[id].address);
	shard->awaited_since_us = shard->recheck_us = PS_NEVER;
	for (struct rpc *rpc = shard->rpcs; rpc < shard->rpcs + MAX_RPCS; rpc++) {
		rpc->shard = shard;
		rpc->link = (struct ps_link){ .on_reply = on_reply, .owner = rpc };
		PS_SET_TEXT(rpc->link.address, r->session->view.shards[id].address);
	}
	return r->shards[id] = shard;
}

static void
enqueue(struct ps_shard_queue *shard, struct ps_op_part *part)
{
	part->rpc = NULL;
	ps_part_queue_add(part->waits ? &shard->waiting : &shard->fresh, part);
	mark_ready(shard);
}

static bool
has_queued(const struct ps_shard_queue *shard)
{
	return shard->fresh.first || shard->waiting.first;
}

static void
remove_op(struct ps_part_queue *q, const struct ps_op *op)
{
	for (struct ps_op_part *part = q->first; part;)
		part = part->op == op ? ps_part_queue_remove(q, part) : part->next;
}

/* The shard must not go on using the arrays that a request refers to. */
static void
abandon(struct rpc *rpc)
{
	rpc->parts = NULL;
	if (!rpc->by_reference)
		return;
	ps_link_close(rpc->shard->router->session->net, &rpc->link);
	mark_ready(rpc->shard);
}

static void
forget_op(struct ps_shard_queue *shard, const struct ps_op *op)
{
	remove_op(&shard->fresh, op);
	remove_op(&shard->waiting, op);
	for (struct rpc *rpc = shard->rpcs; rpc < shard->rpcs + MAX_RPCS; rpc++)
		if (rpc->parts && rpc->parts->op == op)
			abandon(rpc);
}

void
ps_router_cancel(struct ps_router *r, struct ps_op *op)
{
	for (size_t id = 0; op->state == PS_OP_RUNNING && id < r->shard_capacity; id++)
		if (r->shards[id])
			forget_op(r->shards[id], op);
	op->state = PS_OP_IDLE;
}

static void
end(struct ps_router *r, struct ps_op *op, enum ps_op_state state, const struct ps_error *failure)
{
	assert(op->state == PS_OP_RUNNING && (state != PS_OP_DONE || op->open == 0));
	if (op->open > 0)
		ps_router_cancel(r, op);
	op->state = state;
	op->on_end(op, failure);
}

static struct ps_shard_queue *
queue_for(struct ps_router *r, const struct ps_op_part *part, struct ps_error *err)
{
	const struct ps_view *view = &r->session->view;
	struct ps_shard_queue *shard = NULL;

	if (part->op->generation != view->generation)
		(void)ps_fail(err, "a new job has replaced the cluster's tables");
	else if (view->ranges[part->head.range].count == 0)
		(void)ps_fail(err, "%s", view->loss[0] ? view->loss : "the cluster has no shards");
	else if (!(shard = find_queue(r, view->ranges[part->head.range].copies[0])))
		(void)ps_fail_memory(err);
	return shard;
}

/* Queue a list of one op's parts at their primaries. */
static void
route_parts(struct ps_router *r, struct ps_op_part *parts)
{
	struct ps_error error;

	for (struct ps_op_part *next; parts; parts = next) {
		struct ps_shard_queue *shard = queue_for(r, parts, &error);

		next = parts->next;
		if (!shard) {
			end(r, parts->op, PS_OP_FAILED, &error);
			return;
		}
		enqueue(shard, parts);
	}
}

void
ps_router_start(struct ps_router *r, struct ps_op *op)
{
	assert(op->state != PS_OP_RUNNING);
	op->state = PS_OP_RUNNING;
	op->serial = ++r->ops;
	op->generation = r->session->view.generation;
	op->open = op->part_count;
	for (size_t i = 0; i < op->part_count; i++)
		op->parts[i].next = i + 1 < op->part_count ? &op->parts[i + 1] : NULL;
	if (op->part_count == 0)
		end(r, op, PS_OP_DONE, NULL);
	else
		route_parts(r, op->parts);
}

/* Whoever gets the part next may know nothing of it. */
static void
start_over(struct ps_op_part *part)
{
	part->head.omits_push = part->head.omits_early = part->waits = false;
	part->with_keys = true;
}

static void
reroute(struct rpc *rpc)
{
	struct ps_op_part *parts = rpc->parts;

	abandon(rpc);
	for (struct ps_op_part *part = parts; part; part = part->next)
		start_over(part);
	route_parts(rpc->shard->router, parts);
}

static void
pause_queue(struct ps_shard_queue *shard)
{
	shard->retry_us = shard->router->session->net->now_us + PAUSE_US;
	shard->router->due_us = PS_MIN(shard->router->due_us, shard->retry_us);
}

/* Return what becomes of the op. */
static enum ps_op_state
on_part_reply(struct rpc *rpc, const struct ps_part_reply *reply, struct ps_error *err)
{
	struct ps_net *net = rpc->shard->router->session->net;
	struct ps_op *op = rpc->parts->op;
	struct ps_op_part *part = ps_op_find_part(op, reply->range);
	uint32_t outcome = part && part->rpc == rpc ? reply->outcome : UINT32_MAX;

	assert(op->state == PS_OP_RUNNING && op->open > 0);
	if (outcome == PS_PART_DONE &&
	    ps_op_part_take(part, rpc->by_reference, reply->payload) == 0) {
		if (rpc->by_reference)
			net->bytes_received += ps_padded(ps_op_part_pulled_size(part)) -
			                       ps_padded(reply->payload.size);
		rpc->shard->router->progress_us = net->now_us;
		part->rpc = NULL;
		return --op->open ? PS_OP_RUNNING : PS_OP_DONE;
	}
	if (outcome == PS_PART_NOT_YET) {
		part->head.omits_push = part->waits = true;
		return PS_OP_RUNNING;
	}
	if (outcome == PS_PART_AGAIN || outcome == PS_PART_RESEND) {
		if (outcome == PS_PART_AGAIN || (part->with_keys && !part->head.omits_push))
			pause_queue(rpc->shard);
		start_over(part);
		return PS_OP_RUNNING;
	}
	if (outcome == PS_PART_BEHIND)
		return PS_OP_BEHIND;
	(void)ps_fail(err, "%s",
	              outcome == PS_PART_FULL
	                  ? "it is past its memory limit, and refuses new keys; "
	                    "add shards, or raise --memory"
	              : outcome == PS_PART_NO_TABLE ? "the table has been dropped or replaced"
	                                            : "malformed reply");
	return PS_OP_FAILED;
}

static enum ps_op_state
read_part_replies(struct rpc *rpc, struct ps_bytes in, uint32_t waited_us, struct ps_error *err)
{
	struct ps_router *r = rpc->shard->router;
	enum ps_op_state state = PS_OP_RUNNING;
	struct ps_part_reply reply;
	uint64_t staleness = ps_get_u64(&in);

	rpc->parts->op->replied = true;
	rpc->parts->op->waited_us = PS_MAX(rpc->parts->op->waited_us, waited_us);
	if (rpc->parts->op->args.type == PS_REQUEST_STEP) {
		r->staleness = PS_MAX(r->staleness, staleness);
		r->waited_us = PS_MAX(r->waited_us, waited_us);
		r->has_step_reply = true;
	}
	do {
		ps_part_reply_get(&in, &reply);
		if (in.failed)
			reply.outcome = UINT32_MAX;
		state = on_part_reply(rpc, &reply, err);
	} while (state == PS_OP_RUNNING && in.at < in.size);
	return state;
}

static enum ps_op_state
read_reply(struct rpc *rpc, struct ps_bytes in, struct ps_error *err)
{
	struct ps_router *r = rpc->shard->router;
	enum ps_op_state state = PS_OP_FAILED;
	struct ps_buffer plain = { 0 };
	struct ps_message_header header;

	if (ps_reply_get(&in, r->session->view.cluster, &header, err) < 0)
		return PS_OP_FAILED;
	if (header.type == PS_REPLY_LATER) {
		/* The shard may lack a list that went as its hash. */
		for (struct ps_op_part *part = rpc->parts; part; part = part->next)
			part->with_keys |= rpc->filtered;
		return PS_OP_RUNNING;
	}
	if (!rpc->filtered)
		return read_part_replies(rpc, in, header.waited_us, err);
	if (ps_filtering_get(&r->filtering, in, rpc->parts, &rpc->filter, &plain, err) == 0)
		state = read_part_replies(rpc, ps_buffer_bytes(&plain), header.waited_us, err);
	ps_buffer_free(&plain);
	return state;
}

static void
on_reply(struct ps_link *link, struct ps_bytes in)
{
	struct rpc *rpc = link->owner;
	struct ps_shard_queue *shard = rpc->shard;
	struct ps_op_part *parts = rpc->parts;
	struct ps_error error;
	enum ps_op_state state = parts ? read_reply(rpc, in, &error) : PS_OP_RUNNING;

	shard->awaited_since_us = PS_NEVER;
	rpc->parts = NULL;
	mark_ready(shard);
	if (state == PS_OP_FAILED)
		ps_error_place(&error, "shard %u at %s", shard->id, link->address);
	if (state != PS_OP_RUNNING) {
		end(shard->router, parts->op, state, state == PS_OP_FAILED ? &error : NULL);
		return;
	}
	for (struct ps_op_part **open = &parts; *open;) {
		if ((*open)->rpc)
			open = &(*open)->next;
		else
			*open = (*open)->next;
	}
	route_parts(shard->router, parts);
}

static size_t
rpc_limit(const struct ps_view *view)
{
	return PS_MAX(2, PS_MIN(MAX_RPCS, SOCKETS / PS_MAX(view->shard_count, 1)));
}

/* Only a step waits for other lanes, and not one that only carries an early push. */
static bool
may_wait(const struct ps_request_args *args)
{
	return args->type == PS_REQUEST_STEP && (args->has_push || !args->early_id);
}

/* A link is always left for requests that are not parked: those that are may wait for them. */
static bool
may_park(const struct ps_shard_queue *shard, uint64_t clock, size_t limit)
{
	size_t parked = 0, ahead = 0;

	for (const struct rpc *rpc = shard->rpcs; rpc < shard->rpcs + MAX_RPCS; rpc++) {
		parked += rpc->link.busy && rpc->parks;
		ahead += rpc->link.busy && rpc->parks && rpc->clock <= clock;
	}
	return parked + 1 < limit && ahead < PARKED_AHEAD;
}

static struct rpc *
idle_rpc(struct ps_shard_queue *shard, size_t limit)
{
	for (struct rpc *rpc = shard->rpcs; rpc < shard->rpcs + limit; rpc++)
		if (!rpc->link.busy)
			return rpc;
	return NULL;
}

/* Move what fits of an op from the queue's head to the end of a list, and return its new end. */
static struct ps_op_part **
fill_rpc(struct rpc *rpc, struct ps_part_queue *q, const struct ps_op *op,
         struct ps_op_part **end_of_list, size_t *size)
{
	for (struct ps_op_part *part;
	     (part = q->first) && part->op == op && *size < PS_FULL_MESSAGE;) {
		ps_part_queue_remove(q, part);
		*size += part->size;
		part->rpc = rpc;
		*end_of_list = part;
		end_of_list = &part->next;
	}
	return end_of_list;
}

static void
put_request(struct rpc *rpc, size_t size, struct ps_buffer *message)
{
	struct ps_router *r = rpc->shard->router;
	const struct ps_op *op = rpc->parts->op;
	struct ps_request_args args = op->args;
	struct ps_net *net = r->session->net;
	size_t plain_size;

	assert(op->state == PS_OP_RUNNING);
	args.may_park = rpc->parks;
	rpc->filtered = ps_filtering_choose(&r->filtering, op, rpc->shard->is_remote, &rpc->filter);
	rpc->by_reference = args.by_reference =
	    net->has_hung_up && may_wait(&args) && !op->sparse && !rpc->filtered;
	if (rpc->filtered) {
		for (struct ps_op_part *part = rpc->parts; part; part = part->next)
			part->head.omits_early = false; /* that form cannot name one */
		ps_header_put(message, ps_session_header(r->session, PS_REQUEST_FILTERED));
		ps_filtering_put(&r->filtering, r->session->view.range_bits, &args, &rpc->parts,
		                 &rpc->filter, message);
		return;
	}
	ps_link_reserve(net, &rpc->link, message,
	                args.type == PS_REQUEST_SCAN || args.by_reference ? 0 : size);
	ps_header_put(message, ps_session_header(r->session, args.type));
	ps_request_args_put(message, &args);
	plain_size = message->size;
	for (const struct ps_op_part *part = rpc->parts; part; part = part->next)
		plain_size += ps_op_part_put(part, args.by_reference, message);
	net->bytes_sent += plain_size - message->size; /* traffic is counted as if it were sent */
}

static void
send_rpc(struct rpc *rpc, size_t size)
{
	struct ps_router *r = rpc->shard->router;
	struct ps_net *net = r->session->net;
	struct ps_buffer message = { 0 };
	size_t keyless = 0;

	put_request(rpc, size, &message);
	for (const struct ps_op_part *part = rpc->parts; part; part = part->next)
		keyless += ps_op_part_keyless(part);
	r->filtering.figures[PS_FIGURE_SAVED_BY_KEYS] += (double)(keyless * sizeof(uint64_t));
	ps_link_send_as(net, &rpc->link, &message, rpc->filtered ? size : message.size);
	rpc->shard->awaited_since_us = PS_MIN(rpc->shard->awaited_since_us, net->now_us);
	r->due_us = PS_MIN(r->due_us, rpc->link.due_us);
}

/* The op to send next, or NULL.  A part that waits goes only where it may be parked. */
static const struct ps_op *
next_op(const struct ps_shard_queue *shard, size_t limit)
{
	const struct ps_op_part *fresh = shard->fresh.first, *waiting = shard->waiting.first;

	if (waiting && (!fresh || ps_op_goes_before(waiting->op, fresh->op)) &&
	    may_wait(&waiting->op->args) && may_park(shard, ps_op_clock(waiting->op), limit))
		return waiting->op;
	return fresh ? fresh->op : NULL;
}

static void
dispatch(struct ps_shard_queue *shard)
{
	size_t limit = rpc_limit(&shard->router->session->view);
	const struct ps_op *op;
	struct rpc *rpc;

	while ((rpc = idle_rpc(shard, limit)) && (op = next_op(shard, limit))) {
		struct ps_op_part **end_of_list = &rpc->parts;
		size_t size = 0;

		rpc->clock = ps_op_clock(op);
		rpc->parks = may_wait(&op->args) && may_park(shard, rpc->clock, limit);
		end_of_list = fill_rpc(rpc, &shard->fresh, op, end_of_list, &size);
		if (rpc->parks)
			fill_rpc(rpc, &shard->waiting, op, end_of_list, &size);
		send_rpc(rpc, size);
	}
	if (!has_queued(shard))
		shard->recheck_us = PS_NEVER;
	else if (shard->recheck_us == PS_NEVER)
		shard->recheck_us = shard->router->session->net->now_us + PS_SHARD_PARK_US;
	shard->router->due_us = PS_MIN(shard->router->due_us, shard->recheck_us);
}

/* The shard may have lost a push that waits here, and the parked requests may wait for it. */
static void
recheck_waiting(struct ps_shard_queue *shard)
{
	for (struct ps_op_part *part; (part = shard->waiting.first);) {
		ps_part_queue_remove(&shard->waiting, part);
		part->waits = false;
		ps_part_queue_add(&shard->fresh, part);
	}
	shard->recheck_us = PS_NEVER;
}

bool
ps_router_is_lost(const struct ps_router *r, uint32_t shard)
{
	const struct ps_view *view = &r->session->view;

	for (uint32_t i = 0; view->loss[0] && i < ps_view_ranges(view); i++)
		if (ps_placement_find(&view->ranges[i], shard) == 0 &&
		    ps_view_has_lost(view, &view->ranges[i]))
			return true;
	return false;
}

static void
expire(struct ps_shard_queue *shard)
{
	struct ps_router *r = shard->router;
	struct ps_net *net = r->session->net;
	bool wanted = false;

	for (struct rpc *rpc = shard->rpcs; rpc < shard->rpcs + MAX_RPCS; rpc++) {
		wanted |= rpc->parts != NULL;
		if (ps_link_expire(net, &rpc->link, &r->due_us))
			reroute(rpc);
	}
	if (shard->recheck_us <= net->now_us)
		recheck_waiting(shard);
	if (!wanted && !has_queued(shard))
		shard->awaited_since_us = PS_NEVER;
	if (shard->awaited_since_us <
	    net->now_us - (ps_router_is_lost(r, shard->id) ? DEAD_GRACE_US : UNREACHABLE_US))
		r->unreachable = shard->id + 1;
	if (shard->retry_us > net->now_us)
		r->due_us = PS_MIN(r->due_us, shard->retry_us);
	else if (has_queued(shard))
		mark_ready(shard);
}

int64_t
ps_router_tick(struct ps_router *r)
{
	int64_t now_us = r->session->net->now_us;

	if (now_us >= r->due_us) {
		r->due_us = PS_NEVER;
		for (size_t id = 0; id < r->shard_capacity; id++)
			if (r->shards[id])
				expire(r->shards[id]);
	}
	for (struct ps_shard_queue *shard; (shard = r->ready);) {
		r->ready = shard->next_ready;
		shard->is_ready = false;
		if (shard->retry_us <= now_us)
			dispatch(shard);
	}
	return r->due_us;
}

bool
ps_router_try_send(struct ps_router *r, struct ps_op *op)
{
	struct ps_filter_context filter;
	struct ps_error ignored;
	bool all_sent = true;

	op->generation = r->session->view.generation;
	for (size_t i = 0; i < op->part_count; i++) {
		struct ps_shard_queue *shard = queue_for(r, &op->parts[i], &ignored);

		if (!shard || ps_filtering_choose(&r->filtering, op, shard->is_remote, &filter))
			return false;
	}
	ps_router_start(r, op);
	ps_router_tick(r);
	for (size_t i = 0; i < op->part_count; i++)
		all_sent &= op->parts[i].rpc != NULL;
	ps_router_cancel(r, op);
	return all_sent;
}

static bool
misdirected(const struct ps_shard_queue *shard, const struct ps_op_part *part)
{
	const struct ps_view *view = &shard->router->session->view;

	return part->op->generation != view->generation ||
	       ps_placement_find(&view->ranges[part->head.range], shard->id) != 0;
}

static bool
any_misdirected(const struct ps_shard_queue *shard, const struct ps_op_part *parts)
{
	while (parts && !misdirected(shard, parts))
		parts = parts->next;
	return parts != NULL;
}

/* From the head each time, since a part that fails takes the rest of its op out of the queue. */
static void
redirect_queue(struct ps_shard_queue *shard, struct ps_part_queue *q)
{
	for (struct ps_op_part *part = q->first; part;) {
		if (!misdirected(shard, part)) {
			part = part->next;
			continue;
		}
		ps_part_queue_remove(q, part);
		start_over(part);
		route_parts(shard->router, part);
		part = q->first;
	}
}

void
ps_router_follow_view(struct ps_router *r)
{
	for (size_t id = 0; id < r->shard_capacity; id++) {
		struct ps_shard_queue *shard = r->shards[id];

		if (!shard)
			continue;
		redirect_queue(shard, &shard->fresh);
		redirect_queue(shard, &shard->waiting);
		for (struct rpc *rpc = shard->rpcs; rpc < shard->rpcs + MAX_RPCS; rpc++) {
			if (any_misdirected(shard, rpc->parts))
				reroute(rpc);
			if (!rpc->parts && r->session->view.shards[id].state >= PS_MEMBER_DEAD)
				ps_link_close(r->session->net, &rpc->link);
		}
		shard->retry_us = 0;
		mark_ready(shard);
	}
}

uint32_t
ps_router_sole_awaited_shard(const struct ps_router *r)
{
	uint32_t awaited = PS_NOBODY;

	for (uint32_t id = 0; id < r->shard_capacity; id++) {
		bool is_awaited = false;

		for (size_t i = 0; r->shards[id] && i < MAX_RPCS && !is_awaited; i++)
			is_awaited = r->shards[id]->rpcs[i].parts != NULL;
		if (is_awaited && awaited != PS_NOBODY)
			return PS_NOBODY;
		if (is_awaited)
			awaited = id;
	}
	return awaited;
}

void
ps_router_free(struct ps_router *r)
{
	for (size_t id = 0; id < r->shard_capacity; id++) {
		for (size_t i = 0; r->shards[id] && i < MAX_RPCS; i++) {
			ps_link_close(r->session->net, &r->shards[id]->rpcs[i].link);
			ps_buffer_free(&r->shards[id]->rpcs[i].filter.base);
		}
		free(r->shards[id]);
	}
	free(r->shards);
	ps_cache_free(&r->filtering.cache);
	ps_grid_free(&r->filtering.grid);
}
