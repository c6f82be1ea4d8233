#include "client/rpc/router.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"

#define PAUSE_US (2 * PS_MILLISECOND)
#define UNREACHABLE_US (30 * PS_SECOND)
#define RETURN_US PS_SECOND /* for a shard that is taken for dead, but may just have woken */

enum {
	MOST_ROUTES = 8,
	PARKED_AHEAD = 3, /* requests of the same or a lower clock that may be parked at a shard */
	SOCKETS = 440     /* nanomsg allows 512 in a process */
};

struct route {
	struct ps_link link;
	struct ps_shard_queue *gate;
	struct ps_op_part *parts; /* of one op; NULL if the reply no longer matters */
	bool parks;
	uint64_t clock;
	bool filtered;
	struct ps_filter_context exchange;
};

/* The way to one shard. */
struct ps_shard_queue {
	struct ps_router *router;
	uint32_t id;
	bool far;
	struct route routes[MOST_ROUTES];
	struct ps_op_part *queue, *last; /* lowest clock first, and each op's together */
	struct ps_op_part *newest; /* in the queue, or NULL; its op's next part goes behind it */
	int64_t retry_us, review_us;
	int64_t asked_us; /* since when it owes a reply, or PS_NEVER */
	struct ps_shard_queue *next_stirred;
	bool stirred;
};

static void take_reply(struct ps_link *link, struct ps_bytes in);

static void
stir(struct ps_shard_queue *gate)
{
	if (gate->stirred)
		return;
	gate->stirred = true;
	gate->next_stirred = gate->router->stirred;
	gate->router->stirred = gate;
}

static struct ps_shard_queue *
find_gate(struct ps_router *r, uint32_t id)
{
	struct ps_shard_queue *gate;

	if (id < r->gate_capacity && r->gates[id])
		return r->gates[id];
	if (PS_RESERVE(r->gates, r->gate_capacity, id + 1) < 0 || !(gate = calloc(1, sizeof *gate)))
		return NULL;
	gate->router = r;
	gate->id = id;
	gate->far = r->is_far && r->is_far(r->session->view.shards[id].address);
	gate->asked_us = gate->review_us = PS_NEVER;
	for (struct route *route = gate->routes; route < gate->routes + MOST_ROUTES; route++) {
		route->gate = gate;
		route->link = (struct ps_link){ .on_reply = take_reply, .owner = route };
		PS_SET_TEXT(route->link.address, r->session->view.shards[id].address);
	}
	return r->gates[id] = gate;
}

/* The clock that the other lanes must near before the op can be done. */
static uint64_t
clock_of(const struct ps_op *op)
{
	return op->ask.has_pull ? op->ask.pull_clock : op->ask.push_clock + op->ask.has_push;
}

static bool
goes_before(const struct ps_op *a, const struct ps_op *b)
{
	return clock_of(a) != clock_of(b) ? clock_of(a) < clock_of(b) : a->serial < b->serial;
}

static void
enqueue(struct ps_shard_queue *gate, struct ps_op_part *part)
{
	struct ps_op_part **link = &gate->queue;

	if (gate->newest && gate->newest->op == part->op)
		link = &gate->newest->next;
	else if (gate->last && !goes_before(part->op, gate->last->op))
		link = &gate->last->next;
	while (*link && !goes_before(part->op, (*link)->op))
		link = &(*link)->next;
	part->next = *link;
	part->carrier = NULL;
	*link = gate->newest = part;
	if (!part->next)
		gate->last = part;
	stir(gate);
}

static void
forget_op(struct ps_shard_queue *gate, const struct ps_op *op)
{
	gate->last = gate->newest = NULL;
	for (struct ps_op_part **link = &gate->queue; *link;) {
		if ((*link)->op == op) {
			*link = (*link)->next;
		} else {
			gate->last = *link;
			link = &(*link)->next;
		}
	}
	for (struct route *route = gate->routes; route < gate->routes + MOST_ROUTES; route++)
		if (route->parts && route->parts->op == op)
			route->parts = NULL;
}

void
ps_router_cancel(struct ps_router *r, struct ps_op *op)
{
	for (size_t id = 0; op->state == PS_OP_RUNNING && id < r->gate_capacity; id++)
		if (r->gates[id])
			forget_op(r->gates[id], op);
	op->state = PS_OP_IDLE;
}

static void
end(struct ps_router *r, struct ps_op *op, enum ps_op_state state, const struct ps_error *failure)
{
	if (op->open > 0)
		ps_router_cancel(r, op);
	op->state = state;
	op->on_end(op, failure);
}

static struct ps_shard_queue *
gate_of(struct ps_router *r, const struct ps_op_part *part, struct ps_error *err)
{
	const struct ps_view *view = &r->session->view;
	struct ps_shard_queue *gate = NULL;

	if (part->op->generation != view->generation)
		(void)ps_fail(err, "a new job has replaced the cluster's tables");
	else if (view->ranges[part->head.range].count == 0)
		(void)ps_fail(err, "%s", view->loss[0] ? view->loss : "the cluster has no shards");
	else if (!(gate = find_gate(r, view->ranges[part->head.range].copies[0])))
		(void)ps_fail_memory(err);
	return gate;
}

/* Queue a list of one op's parts at their primaries. */
static void
direct(struct ps_router *r, struct ps_op_part *parts)
{
	struct ps_error error;

	for (struct ps_op_part *next; parts; parts = next) {
		struct ps_shard_queue *gate = gate_of(r, parts, &error);

		next = parts->next;
		if (!gate) {
			end(r, parts->op, PS_OP_FAILED, &error);
			return;
		}
		enqueue(gate, parts);
	}
}

void
ps_router_start(struct ps_router *r, struct ps_op *op)
{
	op->state = PS_OP_RUNNING;
	op->serial = ++r->ops;
	op->generation = r->session->view.generation;
	op->open = op->part_count;
	for (size_t i = 0; i < op->part_count; i++)
		op->parts[i].next = i + 1 < op->part_count ? &op->parts[i + 1] : NULL;
	if (op->part_count == 0)
		end(r, op, PS_OP_DONE, NULL);
	else
		direct(r, op->parts);
}

/* Whoever gets the part next may know nothing of it. */
static void
start_over(struct ps_op_part *part)
{
	part->head.push_left_out = part->head.lacks_piece = part->waits = false;
	part->with_keys = true;
}

static void
give_up(struct route *route)
{
	struct ps_op_part *parts = route->parts;

	route->parts = NULL;
	for (struct ps_op_part *part = parts; part; part = part->next)
		start_over(part);
	direct(route->gate->router, parts);
}

static void
pause_gate(struct ps_shard_queue *gate)
{
	gate->retry_us = gate->router->session->net->now_us + PAUSE_US;
	gate->router->due_us = PS_MIN(gate->router->due_us, gate->retry_us);
}

/* Return what becomes of the op. */
static enum ps_op_state
take_answer(struct route *route, const struct ps_part_reply *answer, struct ps_error *err)
{
	struct ps_op *op = route->parts->op;
	struct ps_op_part *part = ps_op_find_part(op, answer->range);
	uint32_t outcome = part && part->carrier == route ? answer->outcome : UINT32_MAX;

	if (outcome == PS_PART_DONE && ps_op_part_take(part, answer->payload) == 0) {
		route->gate->router->progress_us = route->gate->router->session->net->now_us;
		part->carrier = NULL;
		return --op->open ? PS_OP_RUNNING : PS_OP_DONE;
	}
	if (outcome == PS_PART_NOT_YET) {
		part->head.push_left_out = part->waits = true;
		return PS_OP_RUNNING;
	}
	if (outcome == PS_PART_AGAIN || outcome == PS_PART_RESEND) {
		if (outcome == PS_PART_AGAIN || (part->with_keys && !part->head.push_left_out))
			pause_gate(route->gate);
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
read_answers(struct route *route, struct ps_bytes in, uint32_t waited_us, struct ps_error *err)
{
	struct ps_router *r = route->gate->router;
	enum ps_op_state state = PS_OP_RUNNING;
	struct ps_part_reply answer;
	uint64_t staleness = ps_get_u64(&in);

	route->parts->op->replied = true;
	route->parts->op->waited_us = PS_MAX(route->parts->op->waited_us, waited_us);
	if (route->parts->op->ask.type == PS_REQUEST_STEP) {
		r->staleness = PS_MAX(r->staleness, staleness);
		r->waited_us = PS_MAX(r->waited_us, waited_us);
		r->heard_step = true;
	}
	do {
		ps_part_reply_get(&in, &answer);
		if (in.failed)
			answer.outcome = UINT32_MAX;
		state = take_answer(route, &answer, err);
	} while (state == PS_OP_RUNNING && in.at < in.size);
	return state;
}

static enum ps_op_state
read_reply(struct route *route, struct ps_bytes in, struct ps_error *err)
{
	struct ps_router *r = route->gate->router;
	enum ps_op_state state = PS_OP_FAILED;
	struct ps_buffer plain = { 0 };
	struct ps_header header;

	if (ps_reply_get(&in, r->session->view.cluster, &header, err) < 0)
		return PS_OP_FAILED;
	if (header.type == PS_REPLY_LATER) {
		/* The shard may lack a list that went as its hash. */
		for (struct ps_op_part *part = route->parts; part; part = part->next)
			part->with_keys |= route->filtered;
		return PS_OP_RUNNING;
	}
	if (!route->filtered)
		return read_answers(route, in, header.waited_us, err);
	if (ps_filtering_get(&r->filtering, in, route->parts, &route->exchange, &plain, err) == 0)
		state = read_answers(route, ps_buffer_bytes(&plain), header.waited_us, err);
	ps_buffer_free(&plain);
	return state;
}

static void
take_reply(struct ps_link *link, struct ps_bytes in)
{
	struct route *route = link->owner;
	struct ps_shard_queue *gate = route->gate;
	struct ps_op_part *parts = route->parts;
	struct ps_error error;
	enum ps_op_state state = parts ? read_reply(route, in, &error) : PS_OP_RUNNING;

	gate->asked_us = PS_NEVER;
	route->parts = NULL;
	stir(gate);
	if (state == PS_OP_FAILED)
		ps_error_place(&error, "shard %u at %s", gate->id, link->address);
	if (state != PS_OP_RUNNING) {
		end(gate->router, parts->op, state, state == PS_OP_FAILED ? &error : NULL);
		return;
	}
	for (struct ps_op_part **open = &parts; *open;) {
		if ((*open)->carrier)
			open = &(*open)->next;
		else
			*open = (*open)->next;
	}
	direct(gate->router, parts);
}

static size_t
route_limit(const struct ps_view *view)
{
	return PS_MAX(2, PS_MIN(MOST_ROUTES, SOCKETS / PS_MAX(view->shard_count, 1)));
}

/* Only a step waits for other lanes, and not one that merely brings a piece. */
static bool
may_wait(const struct ps_request_args *ask)
{
	return ask->type == PS_REQUEST_STEP && (ask->has_push || !ask->piece);
}

/* A route is always left for requests that are not parked: those that are may wait for them. */
static bool
may_park(const struct ps_shard_queue *gate, uint64_t clock, size_t limit)
{
	size_t parked = 0, ahead = 0;

	for (const struct route *route = gate->routes; route < gate->routes + MOST_ROUTES;
	     route++) {
		parked += route->link.busy && route->parks;
		ahead += route->link.busy && route->parks && route->clock <= clock;
	}
	return parked + 1 < limit && ahead < PARKED_AHEAD;
}

static struct route *
free_route(struct ps_shard_queue *gate, size_t limit)
{
	for (struct route *route = gate->routes; route < gate->routes + limit; route++)
		if (!route->link.busy)
			return route;
	return NULL;
}

/* Move what fits of the op at *link from the queue to the route; return where the queue goes on. */
static struct ps_op_part **
board(struct route *route, struct ps_op_part **link, size_t *size)
{
	struct ps_op_part **end_of_list = &route->parts;

	for (const struct ps_op *op = (*link)->op; *link && (*link)->op == op;) {
		struct ps_op_part *part = *link;

		if (*size >= PS_FULL_MESSAGE)
			break;
		if (part->waits && !route->parks) {
			link = &part->next;
			continue;
		}
		*size += ps_op_part_size(part);
		*link = part->next;
		part->next = NULL;
		part->carrier = route;
		*end_of_list = part;
		end_of_list = &part->next;
	}
	return link;
}

static void
put_request(struct route *route, size_t size, struct ps_buffer *message)
{
	struct ps_router *r = route->gate->router;
	const struct ps_op *op = route->parts->op;
	struct ps_request_args ask = op->ask;

	ask.may_park = route->parks;
	route->filtered =
	    ps_filtering_choose(&r->filtering, op, route->gate->far, &route->exchange);
	if (route->filtered) {
		for (struct ps_op_part *part = route->parts; part; part = part->next)
			part->head.lacks_piece = false; /* that form cannot name one */
		ps_header_put(message, ps_session_header(r->session, PS_REQUEST_FILTERED));
		ps_filtering_put(&r->filtering, r->session->view.range_bits, &ask, &route->parts,
		                 &route->exchange, message);
		return;
	}
	if (ask.type != PS_REQUEST_SCAN && ps_put_space(message, size))
		message->size = 0; /* room for all of it at once */
	ps_header_put(message, ps_session_header(r->session, ask.type));
	ps_request_args_put(message, &ask);
	for (const struct ps_op_part *part = route->parts; part; part = part->next)
		ps_op_part_put(part, message);
}

static void
send_route(struct route *route, size_t size)
{
	struct ps_router *r = route->gate->router;
	struct ps_net *net = r->session->net;
	struct ps_buffer message = { 0 };
	size_t keyless = 0;

	put_request(route, size, &message);
	for (const struct ps_op_part *part = route->parts; part; part = part->next)
		keyless += ps_op_part_keyless(part);
	r->filtering.figures[PS_FIGURE_SAVED_BY_KEYS] += (double)(keyless * sizeof(uint64_t));
	ps_link_send_as(net, &route->link, &message, route->filtered ? size : message.size);
	route->gate->asked_us = PS_MIN(route->gate->asked_us, net->now_us);
	r->due_us = PS_MIN(r->due_us, route->link.due_us);
}

static void
dispatch(struct ps_shard_queue *gate)
{
	size_t limit = route_limit(&gate->router->session->view);
	struct route *route;

	gate->newest = NULL;
	for (struct ps_op_part **link = &gate->queue; *link && (route = free_route(gate, limit));) {
		size_t size = 0;

		route->clock = clock_of((*link)->op);
		route->parks = may_wait(&(*link)->op->ask) && may_park(gate, route->clock, limit);
		link = board(route, link, &size);
		if (route->parts)
			send_route(route, size);
	}
	for (gate->last = gate->queue; gate->last && gate->last->next;)
		gate->last = gate->last->next;
	if (!gate->queue)
		gate->review_us = PS_NEVER;
	else if (gate->review_us == PS_NEVER)
		gate->review_us = gate->router->session->net->now_us + PS_SHARD_PARK_US;
	gate->router->due_us = PS_MIN(gate->router->due_us, gate->review_us);
}

/* The shard may have lost a push that waits here, and the parked requests may wait for it. */
static void
review(struct ps_shard_queue *gate)
{
	for (struct ps_op_part *part = gate->queue; part; part = part->next)
		part->waits = false;
	gate->review_us = PS_NEVER;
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
expire(struct ps_shard_queue *gate)
{
	struct ps_router *r = gate->router;
	struct ps_net *net = r->session->net;
	bool wanted = false;

	for (struct route *route = gate->routes; route < gate->routes + MOST_ROUTES; route++) {
		wanted |= route->parts != NULL;
		if (ps_link_expire(net, &route->link, &r->due_us))
			give_up(route);
	}
	if (gate->review_us <= net->now_us)
		review(gate);
	if (!wanted && !gate->queue)
		gate->asked_us = PS_NEVER;
	if (gate->asked_us <
	    net->now_us - (ps_router_is_lost(r, gate->id) ? RETURN_US : UNREACHABLE_US))
		r->unreachable = gate->id + 1;
	if (gate->retry_us > net->now_us)
		r->due_us = PS_MIN(r->due_us, gate->retry_us);
	else if (gate->queue)
		stir(gate);
}

int64_t
ps_router_tick(struct ps_router *r)
{
	int64_t now_us = r->session->net->now_us;

	if (now_us >= r->due_us) {
		r->due_us = PS_NEVER;
		for (size_t id = 0; id < r->gate_capacity; id++)
			if (r->gates[id])
				expire(r->gates[id]);
	}
	for (struct ps_shard_queue *gate; (gate = r->stirred);) {
		r->stirred = gate->next_stirred;
		gate->stirred = false;
		if (gate->retry_us <= now_us)
			dispatch(gate);
	}
	return r->due_us;
}

bool
ps_router_try_send(struct ps_router *r, struct ps_op *op)
{
	struct ps_filter_context exchange;
	struct ps_error no_way;
	bool went = true;

	op->generation = r->session->view.generation;
	for (size_t i = 0; i < op->part_count; i++) {
		struct ps_shard_queue *gate = gate_of(r, &op->parts[i], &no_way);

		if (!gate || ps_filtering_choose(&r->filtering, op, gate->far, &exchange))
			return false;
	}
	ps_router_start(r, op);
	ps_router_tick(r);
	for (size_t i = 0; i < op->part_count; i++)
		went &= op->parts[i].carrier != NULL;
	ps_router_cancel(r, op);
	return went;
}

static bool
misdirected(const struct ps_shard_queue *gate, const struct ps_op_part *part)
{
	const struct ps_view *view = &gate->router->session->view;

	return part->op->generation != view->generation ||
	       ps_placement_find(&view->ranges[part->head.range], gate->id) != 0;
}

static bool
any_misdirected(const struct ps_shard_queue *gate, const struct ps_op_part *parts)
{
	while (parts && !misdirected(gate, parts))
		parts = parts->next;
	return parts != NULL;
}

/* From the head each time, since a part that fails takes the rest of its op out of the queue. */
static void
redirect_queue(struct ps_shard_queue *gate)
{
	for (;;) {
		struct ps_op_part **link = &gate->queue, *part, *before = NULL;

		for (; *link && !misdirected(gate, *link); link = &before->next)
			before = *link;
		if (!(part = *link))
			return;
		if (!(*link = part->next))
			gate->last = before;
		gate->newest = NULL;
		part->next = NULL;
		start_over(part);
		direct(gate->router, part);
	}
}

void
ps_router_follow_view(struct ps_router *r)
{
	for (size_t id = 0; id < r->gate_capacity; id++) {
		struct ps_shard_queue *gate = r->gates[id];

		if (!gate)
			continue;
		redirect_queue(gate);
		for (struct route *route = gate->routes; route < gate->routes + MOST_ROUTES;
		     route++) {
			if (any_misdirected(gate, route->parts))
				give_up(route);
			if (!route->parts && r->session->view.shards[id].state >= PS_MEMBER_DEAD)
				ps_link_close(r->session->net, &route->link);
		}
		gate->retry_us = 0;
		stir(gate);
	}
}

uint32_t
ps_router_sole_awaited_shard(const struct ps_router *r)
{
	uint32_t debtor = PS_NOBODY;

	for (uint32_t id = 0; id < r->gate_capacity; id++) {
		bool owes = false;

		for (size_t i = 0; r->gates[id] && i < MOST_ROUTES && !owes; i++)
			owes = r->gates[id]->routes[i].parts != NULL;
		if (owes && debtor != PS_NOBODY)
			return PS_NOBODY;
		if (owes)
			debtor = id;
	}
	return debtor;
}

void
ps_router_free(struct ps_router *r)
{
	for (size_t id = 0; id < r->gate_capacity; id++) {
		for (size_t i = 0; r->gates[id] && i < MOST_ROUTES; i++) {
			ps_link_close(r->session->net, &r->gates[id]->routes[i].link);
			ps_buffer_free(&r->gates[id]->routes[i].exchange.held);
		}
		free(r->gates[id]);
	}
	free(r->gates);
	ps_filtering_free(&r->filtering);
}
