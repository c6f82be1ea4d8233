/* Pending requests: pushes, pulls and steps whose rows have been copied and sorted, and wait in a
 * queue for their turn. */
#include <assert.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "client/core.h"

enum {
	CHUNK_BYTES = 32 << 20, /* an unclocked request goes in chunks that fit any message */
	MAX_QUEUED = 16
};

struct ps_pending {
	struct ps_pending *next;
	struct ps_request_args args;
	size_t sent; /* rows of a request that goes in chunks */

	/* A pull's keys in order, each with its place in the caller's array. */
	struct ps_sort_item *order;
	struct ps_user_rows pull;

	size_t operand_count;
	struct ps_operand operands[]; /* each owns its positions, with its values behind them */
};

static void
free_pending(struct ps_pending *p)
{
	for (size_t i = 0; i < p->operand_count; i++)
		free((void *)p->operands[i].positions);
	free(p->order);
	free(p);
}

struct ps_pending *
ps_pending_new(const struct ps_request_args *args, size_t tables, struct ps_error *err)
{
	struct ps_pending *p = calloc(1, sizeof *p + tables * sizeof *p->operands);

	if (p)
		p->args = *args;
	else
		(void)ps_fail_memory(err);
	return p;
}

/* Set p->order, and add an operand with room for every key.  On failure p is freed.  The order's
 * block ends in room for a copy of the rows: with a block more, malloc would return the pages of
 * each call to the kernel, which halves the speed. */
static struct ps_operand *
add_operand(struct ps_pending *p, struct ps_user_rows rows, struct ps_error *err)
{
	size_t count = rows.count, row_size = rows.floats * sizeof(float);
	uint64_t *positions = NULL;

	if (count < UINT32_MAX) {
		p->order = malloc((count + 1) * (2 * sizeof *p->order + row_size));
		positions = malloc((count + 1) * (sizeof *positions + row_size));
	}
	if (!positions || !p->order) {
		(void)ps_fail(err, "out of memory for %zu rows in one call", count);
		free(positions);
		free_pending(p);
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		p->order[i] = (struct ps_sort_item){ ps_position(rows.keys[i]), (uint32_t)i };
	ps_sort(p->order, p->order + count, count);
	p->operands[p->operand_count] =
	    (struct ps_operand){ .table = rows.table,
		                 .width = rows.floats,
		                 .positions = positions,
		                 .values = (float *)(positions + count) };
	return &p->operands[p->operand_count++];
}

int
ps_pending_add_push(struct ps_pending *p, struct ps_user_rows rows, struct ps_error *err)
{
	struct ps_operand *operand = add_operand(p, rows, err);

	if (!operand)
		return -1;
	if (rows.wants_doubles != rows.has_doubles) {
		ps_user_rows_convert(rows, p->order + 2 * rows.count);
		rows.values = p->order + 2 * rows.count;
	}
	operand->count =
	    ps_sum_sorted(p->order, rows.count, rows.values, rows.floats, rows.has_doubles,
	                  (uint64_t *)operand->positions, operand->values);
	free(p->order);
	p->order = NULL;
	return 0;
}

int
ps_pending_add_pull(struct ps_pending *p, struct ps_user_rows rows, struct ps_error *err)
{
	struct ps_operand *operand = add_operand(p, rows, err);

	if (!operand)
		return -1;
	for (size_t i = 0; i < rows.count; i++)
		if (i == 0 || p->order[i].key != p->order[i - 1].key)
			((uint64_t *)operand->positions)[operand->count++] = p->order[i].key;
	p->pull = rows;
	return 0;
}

static void
deliver_pull(const struct ps_pending *p)
{
	const struct ps_user_rows pull = p->pull;
	size_t values = pull.floats / ps_floats_per_value(pull.has_doubles);
	size_t stride = values * ps_floats_per_value(pull.wants_doubles);
	const float *row = p->operands[0].values;
	float *to = (float *)pull.values;

	for (size_t i = 0; i < pull.count; i++) {
		if (i > 0 && p->order[i].key != p->order[i - 1].key)
			row += pull.floats;
		if (stride == 1 && pull.floats == 1)
			to[p->order[i].index] = *row;
		else
			ps_values_copy(to + p->order[i].index * stride, pull.wants_doubles, row,
			               pull.has_doubles, values);
	}
}

static int
add_chunk(struct ps_op *op, struct ps_pending *p)
{
	struct ps_operand chunk = p->operands[0];
	size_t max_rows = CHUNK_BYTES / (sizeof *chunk.positions + chunk.width * sizeof(float)) + 1;

	chunk.positions += p->sent;
	chunk.values += p->sent * chunk.width;
	chunk.count = PS_MIN(chunk.count - p->sent, max_rows);
	p->sent += chunk.count;
	return ps_op_add_operand(op, &chunk, !p->order);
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
	for (size_t i = 0; p->args.has_push && i < p->operand_count && result == 0; i++)
		result = ps_op_add_operand(op, &p->operands[i], true);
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
	free_pending(p);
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
	if (p->args.has_push || p->sent == p->operands[0].count) {
		if (p->order)
			deliver_pull(p);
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
		free_pending(p);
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
