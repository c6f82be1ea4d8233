/* Pending requests: pushes, pulls and steps whose rows have been copied and sorted, and wait in a
 * queue for their turn. */
#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "client/core.h"

enum {
	CHUNK_BYTES = 32 << 20, /* an unclocked request goes in chunks that fit any message */
	MAX_QUEUED = 16,
	LARGEST_KEPT = 64 << 20
};

struct sorted_table {
	struct ps_user_rows given; /* only a pull's values outlast its call */
	struct ps_sorted_rows sorted;
	struct ps_buffer memory;
};

struct ps_pending {
	struct ps_pending *next;
	struct ps_request_args args;
	size_t sent; /* rows of a request that goes in chunks */
	size_t table_count;
	struct sorted_table tables[];
};

static void
free_pending(struct ps_pending_queue *queue, struct ps_pending *p)
{
	for (struct sorted_table *t = p->tables; t < p->tables + p->table_count; t++) {
		if (t->memory.capacity > queue->spare.capacity &&
		    t->memory.capacity <= LARGEST_KEPT) {
			ps_buffer_free(&queue->spare);
			queue->spare = ps_buffer_take(&t->memory);
		}
		ps_buffer_free(&t->memory);
	}
	free(p);
}

struct ps_pending *
ps_pending_new(const struct ps_request_args *args, size_t tables, struct ps_error *err)
{
	struct ps_pending *p = calloc(1, sizeof *p + tables * sizeof *p->tables);

	if (p)
		p->args = *args;
	else
		(void)ps_fail_memory(err);
	return p;
}

static int
sort_table(struct ps_pending_queue *queue, struct sorted_table *t, bool is_pull)
{
	size_t count = t->given.count, floats = count * t->given.floats;
	struct ps_sorted_rows *sorted = &t->sorted;
	int result;

	t->memory = ps_buffer_take(&queue->spare);
	ps_buffer_clear(&t->memory);
	sorted->positions = ps_put_space(&t->memory, count * sizeof *sorted->positions +
	                                                 floats * sizeof *sorted->values +
	                                                 is_pull * count * sizeof *sorted->order);
	if (!sorted->positions)
		return -1;
	sorted->values = (float *)(sorted->positions + count);
	sorted->order = is_pull ? (uint32_t *)(sorted->values + floats) : NULL;
	result = ps_sort_rows(&t->given, sorted, &queue->scratch);
	if (queue->scratch.capacity > LARGEST_KEPT)
		ps_buffer_free(&queue->scratch);
	return result;
}

int
ps_pending_add(struct ps_client *c, struct ps_pending *p, struct ps_user_rows rows,
               struct ps_error *err)
{
	struct sorted_table *t = &p->tables[p->table_count++];
	bool is_pull = p->args.type == PS_REQUEST_PULL || p->args.has_pull;

	t->given = rows;
	if (rows.count <= PS_MAX_CALL_KEYS && sort_table(&c->pending, t, is_pull) == 0)
		return 0;
	free_pending(&c->pending, p);
	return ps_fail(err, "out of memory for %zu rows in one call", rows.count);
}

static int
add_rows(struct ps_op *op, const struct sorted_table *t, size_t first, size_t count)
{
	struct ps_operand operand = { .table = t->given.table,
		                      .width = t->given.floats,
		                      .positions = t->sorted.positions + first,
		                      .count = count,
		                      .values = t->sorted.values + first * t->given.floats };

	return ps_op_add_operand(op, &operand, !t->sorted.order);
}

static int
add_chunk(struct ps_op *op, struct ps_pending *p)
{
	const struct sorted_table *t = p->tables;
	size_t max_rows = CHUNK_BYTES / (sizeof(uint64_t) + t->given.floats * sizeof(float)) + 1;
	size_t first = p->sent;

	p->sent = PS_MIN(t->sorted.count, first + max_rows);
	return add_rows(op, t, first, p->sent - first);
}

static int
prepare_op(struct ps_client *c, struct ps_pending *p, struct ps_error *err)
{
	struct ps_op *op = &c->pending.op;
	int result = 0;

	ps_op_begin(op, &p->args);
	op->args.token = c->config.token;
	op->args.sequence = ++c->pending.sequence;
	if (!p->args.has_push)
		result = add_chunk(op, p);
	for (size_t i = 0; p->args.has_push && i < p->table_count && result == 0; i++)
		result = add_rows(op, &p->tables[i], 0, p->tables[i].sorted.count);
	if (result < 0)
		return ps_fail_memory(err);
	return ps_op_split(op, c->session.view.range_bits, p->args.has_push, err);
}

static void
start_next(struct ps_client *c)
{
	if (!c->pending.first || c->failure.kind ||
	    prepare_op(c, c->pending.first, &c->failure) < 0)
		return;
	ps_router_start(&c->router, &c->pending.op);
}

static void
drop_first(struct ps_pending_queue *queue)
{
	struct ps_pending *p = queue->first;

	queue->first = p->next;
	free_pending(queue, p);
}

static void
on_end(struct ps_op *op, const struct ps_error *failure)
{
	struct ps_client *c = op->owner;
	struct ps_pending *p = c->pending.first;

	/* Ranges ignore a sequence number below the last, so none may overtake this one. */
	assert(p && op->args.sequence == c->pending.sequence);
	ps_client_on_op_end(op, failure);
	if (op->state == PS_OP_BEHIND)
		(void)ps_fail(&c->failure, "the shards are past this lane's clock");
	if (op->state != PS_OP_DONE)
		return;
	if (p->args.has_push || p->sent == p->tables->sorted.count) {
		if (!p->args.has_push && p->tables->sorted.order)
			ps_unsort_rows(&p->tables->given, &p->tables->sorted);
		c->member.figures[PS_FIGURE_STEPS] += p->args.has_push;
		c->pending.done++;
		drop_first(&c->pending);
	}
	start_next(c);
}

void
ps_pending_drop_all(struct ps_client *c)
{
	ps_router_cancel(&c->router, &c->pending.op);
	while (c->pending.first)
		drop_first(&c->pending);
	ps_buffer_free(&c->pending.scratch);
	ps_buffer_free(&c->pending.spare);
}

/* A wait that fails ends all requests, so that none fills an array which its caller has let go. */
static int
await_ticket(struct ps_client *c, int64_t ticket, struct ps_error *err)
{
	int64_t since_us = c->net->now_us;

	while (c->pending.done < ticket) {
		if (ps_client_poll(c, PS_MANAGER_PARK_US, since_us, err) == 0)
			continue;
		if (c->pending.done >= ticket)
			break;
		c->failure = *err;
		ps_pending_drop_all(c);
		return -1;
	}
	return 0;
}

int64_t
ps_pending_submit(struct ps_client *c, struct ps_pending *p, struct ps_error *err)
{
	struct ps_pending_queue *queue = &c->pending;
	struct ps_error later; /* the wait for the ticket meets it again */

	if (await_ticket(c, queue->issued - MAX_QUEUED, err) < 0 || ps_client_check(c, err) < 0) {
		free_pending(queue, p);
		return -1;
	}
	assert(!queue->first == (queue->done == queue->issued));
	queue->op.owner = c;
	queue->op.on_end = on_end;
	*(queue->first ? &queue->last->next : &queue->first) = p;
	queue->last = p;
	queue->issued++;
	if (queue->first == p)
		start_next(c);
	else
		c->net->poll(c->net, 0, &later);
	ps_router_tick(&c->router);
	return queue->issued;
}

int
ps_wait(struct ps_client *client, int64_t ticket, struct ps_error *err)
{
	if (ticket > client->pending.issued)
		return ps_fail_usage(err, "no call has returned the ticket %lld",
		                     (long long)ticket);
	return ticket < 0 ? -1 : await_ticket(client, ticket, err);
}
