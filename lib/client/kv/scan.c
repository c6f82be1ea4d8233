/* Scanning in key order.  Every range gives its keys a page at a time, and the pages are merged. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "client/core.h"
#include "client/kv/tables.h"
#include "store/rule/rule.h"

enum {
	ROUND_BYTES = 2 << 20 /* the pages of all the ranges together */
};

/* What a range has given that is not yet passed on. */
struct backlog {
	struct ps_buffer keys, states;
	uint64_t next_key;
	bool exhausted;
};

struct scan {
	struct ps_op op;
	struct ps_table_spec spec;
	size_t state_size;
	ps_scan_fn *visit;
	ps_scan_double_fn *visit_doubles; /* one of the two is set */
	void *context;
	bool whole_states;
	uint32_t range_count, generation;
	struct backlog *backlogs;

	struct ps_sort_item *order;
	size_t order_capacity;
	struct ps_buffer taken, keys, states, weights, converted;
};

static size_t
backlog_size(const struct backlog *backlog)
{
	return backlog->keys.size / sizeof(uint64_t);
}

static int
take_page(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct scan *s = (struct scan *)op;
	struct backlog *backlog = &s->backlogs[range];
	size_t count = payload.size / (sizeof(uint64_t) + s->state_size);
	const uint64_t *keys = ps_get_array(&payload, count, sizeof *keys);
	const void *states = ps_get_array(&payload, count, s->state_size);

	if (!ps_bytes_done(&payload) || (count > 0 && keys[count - 1] < backlog->next_key))
		return -1;
	ps_put(&backlog->keys, keys, count * sizeof *keys);
	ps_put(&backlog->states, states, count * s->state_size);
	backlog->exhausted = count < s->op.args.limit || keys[count - 1] >= op->args.last_key;
	if (!backlog->exhausted)
		backlog->next_key = keys[count - 1] + 1;
	return 0;
}

/* Ask for the next pages; they travel while the last are passed on. */
static int
request_pages(struct ps_client *c, struct scan *s, struct ps_error *err)
{
	struct ps_request_args args = s->op.args;

	if (c->session.view.generation != s->generation)
		return ps_fail(err, "a new job has replaced the cluster's tables");
	ps_op_begin(&s->op, &args);
	for (uint32_t range = 0; range < s->range_count; range++) {
		const struct backlog *backlog = &s->backlogs[range];
		struct ps_part_head head = { .range = range, .first_key = backlog->next_key };

		if (!backlog->exhausted && backlog_size(backlog) < s->op.args.limit &&
		    ps_op_add_part(&s->op, head) < 0)
			return ps_fail_memory(err);
	}
	ps_router_start(&c->router, &s->op);
	ps_router_tick(&c->router);
	return 0;
}

static void
drop_front(struct ps_buffer *b, size_t size)
{
	b->size -= size;
	if (size > 0)
		memmove(b->data, b->data + size, b->size);
}

static int
take_from_backlog(struct scan *s, struct backlog *backlog, uint64_t last_key, size_t *taken)
{
	const uint64_t *keys = (const void *)backlog->keys.data;
	size_t count = 0, held = backlog_size(backlog);

	if (backlog->keys.failed || backlog->states.failed ||
	    PS_RESERVE(s->order, s->order_capacity, 2 * (*taken + held)) < 0)
		return -1;
	for (; count < held && keys[count] <= last_key; count++, ++*taken)
		s->order[*taken] = (struct ps_sort_item){ keys[count], (uint32_t)*taken };
	ps_put(&s->taken, backlog->states.data, count * s->state_size);
	drop_front(&backlog->keys, count * sizeof *keys);
	drop_front(&backlog->states, count * s->state_size);
	return s->taken.failed ? -1 : 0;
}

/* Take the rows that no later page can come before.  Return 1 if there are more, or else 0. */
static int
take_merged_rows(struct scan *s, size_t *count)
{
	uint64_t last_key = UINT64_MAX;
	bool more = false;

	for (const struct backlog *backlog = s->backlogs; backlog < s->backlogs + s->range_count;
	     backlog++) {
		if (!backlog->exhausted)
			last_key = PS_MIN(last_key, backlog->next_key - 1);
		more |= !backlog->exhausted;
	}
	*count = 0;
	ps_buffer_clear(&s->taken);
	for (uint32_t range = 0; range < s->range_count; range++)
		if (take_from_backlog(s, &s->backlogs[range], last_key, count) < 0)
			return -1;
	return more;
}

static void *
resize(struct ps_buffer *b, size_t size)
{
	ps_buffer_clear(b);
	return ps_put_space(b, size);
}

/* The weights of count states, in the type that the caller wants; NULL if memory runs out. */
static const float *
read_weights(struct scan *s, const float *states, size_t count)
{
	size_t values = count * ps_spec_values(&s->spec);
	bool doubles = s->visit_doubles;
	float *weights = resize(&s->weights, count * s->spec.width * sizeof *weights), *converted;

	if (!weights)
		return NULL;
	ps_state_weights(&s->spec, states, count, weights);
	if (s->spec.rule->doubles == doubles)
		return weights;
	converted =
	    resize(&s->converted, values * ps_floats_per_value(doubles) * sizeof *converted);
	if (converted)
		ps_values_copy(converted, doubles, weights, s->spec.rule->doubles, values);
	return converted;
}

static int
visit_rows(struct scan *s, size_t count, struct ps_error *err)
{
	size_t floats = s->state_size / sizeof(float);
	const float *taken = (const void *)s->taken.data;
	uint64_t *keys = resize(&s->keys, count * sizeof *keys);
	float *states = resize(&s->states, count * s->state_size);
	const float *rows;

	if (!keys || !states)
		return ps_fail_memory(err);
	ps_sort(s->order, s->order + count, count);
	for (size_t i = 0; i < count; i++) {
		keys[i] = s->order[i].key;
		ps_copy_few(states + i * floats, taken + s->order[i].index * floats, floats);
	}
	rows = s->whole_states ? states : read_weights(s, states, count);
	if (!rows)
		return ps_fail_memory(err);
	return s->visit_doubles ? s->visit_doubles(s->context, keys, count, (const void *)rows)
	                        : s->visit(s->context, keys, count, rows);
}

static int
run_rounds(struct ps_client *c, struct scan *s, struct ps_error *err)
{
	int more = 1, result = request_pages(c, s, err);

	while (more && result == 0) {
		size_t count;

		if (ps_client_await_op(c, &s->op, err) < 0)
			return -1;
		if ((more = take_merged_rows(s, &count)) < 0)
			return ps_fail_memory(err);
		if (more && request_pages(c, s, err) < 0)
			return -1;
		result = count > 0 ? visit_rows(s, count, err) : 0;
	}
	return result;
}

static void
free_scan(struct scan *s)
{
	for (uint32_t range = 0; range < s->range_count; range++) {
		ps_buffer_free(&s->backlogs[range].keys);
		ps_buffer_free(&s->backlogs[range].states);
	}
	ps_op_free(&s->op);
	ps_buffer_free(&s->taken);
	ps_buffer_free(&s->keys);
	ps_buffer_free(&s->states);
	ps_buffer_free(&s->weights);
	ps_buffer_free(&s->converted);
	free(s->order);
	free(s->backlogs);
}

static int
scan(struct ps_client *c, int table, uint64_t first, uint64_t last, struct scan *s,
     struct ps_error *err)
{
	size_t row_size;
	int result;

	if (ps_wait(c, c->pending.issued, err) < 0 ||
	    ps_table_describe(c, table, &s->spec, err) < 0)
		return -1;
	if (first > last)
		return 0;
	s->generation = c->session.view.generation;
	s->range_count = UINT32_C(1) << c->session.view.range_bits;
	s->backlogs = calloc(s->range_count, sizeof *s->backlogs);
	if (!s->backlogs)
		return ps_fail_memory(err);
	for (uint32_t range = 0; range < s->range_count; range++)
		s->backlogs[range].next_key = first;
	s->state_size = ps_state_width(&s->spec) * sizeof(float);
	row_size = sizeof first + s->state_size;
	s->op.args = (struct ps_request_args){ .type = PS_REQUEST_SCAN,
		                               .table = (uint32_t)table,
		                               .last_key = last };
	s->op.args.token = ps_position(c->config.token + ++c->pending.sequence);
	s->op.args.limit = (uint32_t)(ROUND_BYTES / s->range_count / row_size + 1);
	s->op.payload_size = s->op.args.limit * row_size;
	s->op.owner = c;
	s->op.on_end = ps_client_on_op_end;
	s->op.take = take_page;
	result = run_rounds(c, s, err);
	ps_router_cancel(&c->router, &s->op);
	free_scan(s);
	return result;
}

int
ps_scan(struct ps_client *client, int table, uint64_t first, uint64_t last, ps_scan_fn *visit,
        void *context, struct ps_error *err)
{
	struct scan s = { .visit = visit, .context = context };

	return scan(client, table, first, last, &s, err);
}

int
ps_scan_double(struct ps_client *client, int table, uint64_t first, uint64_t last,
               ps_scan_double_fn *visit, void *context, struct ps_error *err)
{
	struct scan s = { .visit_doubles = visit, .context = context };

	return scan(client, table, first, last, &s, err);
}

int
ps_scan_states(struct ps_client *client, int table, uint64_t first, uint64_t last,
               ps_scan_fn *visit, void *context, struct ps_error *err)
{
	struct scan s = { .visit = visit, .context = context, .whole_states = true };

	return scan(client, table, first, last, &s, err);
}
