#include "client/pending.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "base/values.h"
#include "client/kv/tables.h"

enum {
	LOT_BYTES =
	    32 << 20, /* an unclocked errand goes in lots that no message is too small for */
	MOST_QUEUED = 16
};

struct ps_pending {
	struct ps_pending *next;
	struct ps_request_args ask;
	size_t sent; /* rows of an errand that goes in lots */

	/* A pull's keys in order, each with its place in the caller's array. */
	struct ps_sort_item *order;
	size_t asked;
	float *destination;
	bool has_doubles, wants_doubles; /* the table, and the caller */

	size_t operand_count;
	struct ps_operand operands[]; /* each owns its positions, with its values behind them */
};

static void
free_errand(struct ps_pending *e)
{
	for (size_t i = 0; i < e->operand_count; i++)
		free((void *)e->operands[i].positions);
	free(e->order);
	free(e);
}

struct ps_pending *
ps_pending_new(const struct ps_request_args *ask, size_t tables, struct ps_error *err)
{
	struct ps_pending *e = calloc(1, sizeof *e + tables * sizeof *e->operands);

	if (e)
		e->ask = *ask;
	else
		(void)ps_fail_memory(err);
	return e;
}

/* Set e->order, and add an operand with room for every key.  On failure e is freed.  The order's
 * block ends in room for a copy of the rows: with a block more, malloc would return the pages of
 * each call to the kernel, which halves the speed. */
static struct ps_operand *
add_operand(struct ps_pending *e, struct ps_row_shape shape, const uint64_t *keys, size_t count,
            struct ps_error *err)
{
	uint64_t *positions = NULL;

	if (count < UINT32_MAX) {
		e->order =
		    malloc((count + 1) * (2 * sizeof *e->order + shape.floats * sizeof(float)));
		positions =
		    malloc((count + 1) * (sizeof *positions + shape.floats * sizeof(float)));
	}
	if (!positions || !e->order) {
		(void)ps_fail(err, "out of memory for %zu rows in one call", count);
		free(positions);
		free_errand(e);
		return NULL;
	}
	for (size_t i = 0; i < count; i++)
		e->order[i] = (struct ps_sort_item){ ps_position(keys[i]), (uint32_t)i };
	ps_sort(e->order, e->order + count, count);
	e->operands[e->operand_count] =
	    (struct ps_operand){ .table = shape.table,
		                 .width = shape.floats,
		                 .positions = positions,
		                 .values = (float *)(positions + count) };
	return &e->operands[e->operand_count++];
}

int
ps_pending_add_push(struct ps_pending *e, struct ps_row_shape shape, const uint64_t *keys,
                    size_t count, const void *values, bool doubles, struct ps_error *err)
{
	struct ps_operand *operand = add_operand(e, shape, keys, count, err);

	if (!operand)
		return -1;
	if (doubles != shape.doubles) {
		void *converted = e->order + 2 * count;

		ps_values_copy(converted, shape.doubles, values, doubles,
		               count * ps_row_values(shape));
		values = converted;
	}
	operand->count = (shape.doubles ? ps_sum_sorted_doubles : ps_sum_sorted)(
	    e->order, count, values, shape.floats, (uint64_t *)operand->positions, operand->values);
	free(e->order);
	e->order = NULL;
	return 0;
}

static struct ps_row_shape
shape_of(const struct ps_table_entry *table)
{
	return (struct ps_row_shape){ table->id,
		                      table->width * (uint32_t)ps_floats_per_value(table->doubles),
		                      table->doubles };
}

static int
add_pull(struct ps_pending *e, const struct ps_table_entry *table, const uint64_t *keys,
         size_t count, float *values, struct ps_error *err)
{
	struct ps_operand *operand = add_operand(e, shape_of(table), keys, count, err);

	if (!operand)
		return -1;
	for (size_t i = 0; i < count; i++)
		if (i == 0 || e->order[i].key != e->order[i - 1].key)
			((uint64_t *)operand->positions)[operand->count++] = e->order[i].key;
	e->asked = count;
	e->destination = values;
	e->has_doubles = table->doubles;
	return 0;
}

static void
deliver_pull(const struct ps_pending *e)
{
	size_t width = e->operands[0].width, values = width / ps_floats_per_value(e->has_doubles);
	size_t stride = values * ps_floats_per_value(e->wants_doubles);
	const float *row = e->operands[0].values;

	for (size_t i = 0; i < e->asked; i++) {
		if (i > 0 && e->order[i].key != e->order[i - 1].key)
			row += width;
		if (stride == 1 && width == 1)
			e->destination[e->order[i].index] = *row;
		else
			ps_values_copy(e->destination + e->order[i].index * stride,
			               e->wants_doubles, row, e->has_doubles, values);
	}
}

static int
add_lot(struct ps_op *op, struct ps_pending *e)
{
	struct ps_operand lot = e->operands[0];
	size_t most = LOT_BYTES / (sizeof *lot.positions + lot.width * sizeof(float)) + 1;

	lot.positions += e->sent;
	lot.values += e->sent * lot.width;
	lot.count = PS_MIN(lot.count - e->sent, most);
	e->sent += lot.count;
	return ps_op_add_operand(op, &lot, !e->order);
}

static int
plan(struct ps_client *c, struct ps_pending *e, struct ps_error *err)
{
	struct ps_op *op = &c->errands.op;
	int result = 0;

	ps_op_begin(op, &e->ask);
	op->ask.token = c->errands.token;
	op->ask.sequence = ++c->errands.sequence;
	if (!e->ask.has_push)
		result = add_lot(op, e);
	for (size_t i = 0; e->ask.has_push && i < e->operand_count && result == 0; i++)
		result = ps_op_add_operand(op, &e->operands[i], true);
	if (result < 0)
		return ps_fail_memory(err);
	return ps_op_split(op, c->session.view.range_bits, e->ask.has_push, err);
}

static void
start_next(struct ps_client *c)
{
	if (!c->errands.first || c->failure.kind || plan(c, c->errands.first, &c->failure) < 0)
		return;
	ps_router_start(&c->router, &c->errands.op);
}

static void
drop_first(struct ps_pending_queue *errands)
{
	struct ps_pending *e = errands->first;

	errands->first = e->next;
	errands->count--;
	free_errand(e);
}

static void
on_end(struct ps_op *op, const struct ps_error *failure)
{
	struct ps_client *c = op->owner;
	struct ps_pending *e = c->errands.first;

	ps_client_on_op_end(op, failure);
	if (op->state == PS_OP_BEHIND)
		(void)ps_fail(&c->failure, "the shards are past this lane's clock");
	if (op->state != PS_OP_DONE)
		return;
	if (e->ask.has_push || e->sent == e->operands[0].count) {
		if (e->order)
			deliver_pull(e);
		c->member.figures[PS_FIGURE_STEPS] += e->ask.has_push;
		c->errands.done++;
		drop_first(&c->errands);
	}
	start_next(c);
}

void
ps_pending_drop_all(struct ps_client *c)
{
	ps_router_cancel(&c->router, &c->errands.op);
	while (c->errands.first)
		drop_first(&c->errands);
}

/* A wait that fails ends all errands, so that none fills an array which its caller has let go. */
static int
await_ticket(struct ps_client *c, int64_t ticket, struct ps_error *err)
{
	int64_t since_us = c->net->now_us;

	while (c->errands.done < ticket) {
		if (ps_client_poll(c, PS_MANAGER_PARK_US, since_us, err) == 0)
			continue;
		if (c->errands.done >= ticket)
			break;
		c->failure = *err;
		ps_pending_drop_all(c);
		return -1;
	}
	return 0;
}

int64_t
ps_pending_submit(struct ps_client *c, struct ps_pending *e, struct ps_error *err)
{
	struct ps_pending_queue *errands = &c->errands;
	struct ps_error later; /* the wait for the ticket meets it again */

	if (await_ticket(c, errands->issued - MOST_QUEUED, err) < 0 ||
	    ps_client_check(c, err) < 0) {
		free_errand(e);
		return -1;
	}
	errands->op.owner = c;
	errands->op.on_end = on_end;
	*(errands->first ? &errands->last->next : &errands->first) = e;
	errands->last = e;
	errands->issued++;
	if (errands->count++ == 0)
		start_next(c);
	else
		c->net->turn(c->net, 0, &later);
	ps_router_tick(&c->router);
	return errands->issued;
}

int
ps_wait(struct ps_client *client, int64_t ticket, struct ps_error *err)
{
	if (ticket > client->errands.issued)
		return ps_fail_usage(err, "no call has returned the ticket %lld",
		                     (long long)ticket);
	return ticket < 0 ? -1 : await_ticket(client, ticket, err);
}

static int64_t
submit_push(struct ps_client *c, uint8_t type, struct ps_row_shape shape, const uint64_t *keys,
            size_t count, const void *values, bool doubles, struct ps_error *err)
{
	struct ps_pending *e = ps_pending_new(&(struct ps_request_args){ .type = type }, 1, err);

	if (!e || ps_pending_add_push(e, shape, keys, count, values, doubles, err) < 0)
		return -1;
	return ps_pending_submit(c, e, err);
}

static int64_t
push(struct ps_client *c, int table, const uint64_t *keys, size_t count, const void *values,
     bool doubles, struct ps_error *err)
{
	const struct ps_table_entry *entry = ps_client_table(c, table, err);

	if (!entry)
		return -1;
	if (!c->own.joined)
		return submit_push(c, PS_REQUEST_PUSH, shape_of(entry), keys, count, values,
		                   doubles, err);
	return ps_user_lane_hold(c, shape_of(entry), keys, count, values, doubles, err) < 0
	           ? -1
	           : c->errands.issued;
}

int64_t
ps_push(struct ps_client *client, int table, const uint64_t *keys, size_t count,
        const float *values, struct ps_error *err)
{
	return push(client, table, keys, count, values, false, err);
}

int64_t
ps_push_double(struct ps_client *client, int table, const uint64_t *keys, size_t count,
               const double *values, struct ps_error *err)
{
	return push(client, table, keys, count, values, true, err);
}

int64_t
ps_put_states(struct ps_client *client, int table, const uint64_t *keys, size_t count,
              const float *states, struct ps_error *err)
{
	struct ps_row_shape shape = { .table = (uint32_t)table };
	struct ps_table_spec spec;

	if (ps_table_describe(client, table, &spec, err) < 0)
		return -1;
	shape.floats = (uint32_t)ps_state_width(&spec);
	return submit_push(client, PS_REQUEST_PUT, shape, keys, count, states, false, err);
}

static int64_t
pull(struct ps_client *client, int table, const uint64_t *keys, size_t count, void *values,
     bool doubles, struct ps_error *err)
{
	const struct ps_table_entry *entry = ps_client_table(client, table, err);
	struct ps_request_args ask = { .type = PS_REQUEST_PULL };
	struct ps_pending *e;

	if (client->own.joined)
		ask = (struct ps_request_args){ .type = PS_REQUEST_STEP,
			                        .job = client->member.job,
			                        .lane = client->own.number,
			                        .has_pull = true,
			                        .pull_clock = client->own.clock };
	if (!entry || !(e = ps_pending_new(&ask, 1, err)) ||
	    add_pull(e, entry, keys, count, values, err) < 0)
		return -1;
	e->wants_doubles = doubles;
	return ps_pending_submit(client, e, err);
}

int64_t
ps_pull(struct ps_client *client, int table, const uint64_t *keys, size_t count, float *values,
        struct ps_error *err)
{
	return pull(client, table, keys, count, values, false, err);
}

int64_t
ps_pull_double(struct ps_client *client, int table, const uint64_t *keys, size_t count,
               double *values, struct ps_error *err)
{
	return pull(client, table, keys, count, values, true, err);
}
