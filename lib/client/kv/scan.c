/*
 * Scanning in key order.  In each round every range gives a page of its keys.  The rows that no
 * later page can come before are cut into intervals of keys, which are merged in parallel.
 */
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "client/core.h"
#include "client/kv/tables.h"
#include "store/rule/rule.h"

enum {
	ROUND_BYTES = 2 << 20, /* the pages of all the ranges together */
	INTERVAL_ROWS = 8000   /* about; they are sorted within the cache */
};

/* What a range has given that is not yet passed on: less than two pages. */
struct backlog {
	size_t first, count; /* among the scan's keys and states */
	size_t ready;        /* for this round */
	uint64_t next_key;
	bool exhausted;
};

/* A round's rows in order, and their visit. */
struct merged {
	struct ps_background_task task;
	struct scan *scan;
	struct ps_buffer keys, states;
	size_t count;
	int result;
	bool is_submitted;
};

struct scan {
	struct ps_op op;
	struct ps_table_spec spec;
	size_t floats; /* in a state */
	ps_scan_fn *visit;
	ps_scan_double_fn *visit_doubles; /* one of the two is set */
	void *context;
	bool whole_states, in_background;
	uint32_t range_count, generation;
	struct backlog *backlogs;
	uint64_t *keys;
	float *states;

	const struct backlog *longest; /* its keys are the bounds of the intervals */
	size_t intervals;
	atomic_bool out_of_memory;
	struct merged rounds[2], *current;
	sem_t visited;
	struct ps_buffer weights, converted;
};

static int
take_page(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct scan *s = (struct scan *)op;
	struct backlog *backlog = &s->backlogs[range];
	size_t state_size = s->floats * sizeof(float), end = backlog->first + backlog->count;
	size_t count = payload.size / (sizeof(uint64_t) + state_size);
	const uint64_t *keys = ps_get_array(&payload, count, sizeof *keys);
	const void *states = ps_get_array(&payload, count, state_size);

	if (!ps_bytes_done(&payload) || count > op->args.limit ||
	    (count > 0 && keys[0] < backlog->next_key) || !ps_keys_ascend(keys, count))
		return -1;
	ps_copy(s->keys + end, keys, count * sizeof *keys);
	ps_copy(s->states + end * s->floats, states, count * state_size);
	backlog->count += count;
	backlog->exhausted = count < op->args.limit || keys[count - 1] >= op->args.last_key;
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

		if (!backlog->exhausted && backlog->count < s->op.args.limit &&
		    ps_op_add_part(&s->op, head) < 0)
			return ps_fail_memory(err);
	}
	ps_router_start(&c->router, &s->op);
	ps_router_tick(&c->router);
	return 0;
}

/* Find the rows that no later page can come before.  Return whether there are more. */
static bool
find_ready_rows(struct scan *s)
{
	struct backlog *end = s->backlogs + s->range_count;
	uint64_t next_key = UINT64_MAX;
	bool more = false;

	for (const struct backlog *b = s->backlogs; b < end; b++) {
		if (!b->exhausted)
			next_key = PS_MIN(next_key, b->next_key);
		more |= !b->exhausted;
	}
	s->current->count = 0;
	s->longest = s->backlogs;
	for (struct backlog *b = s->backlogs; b < end; b++) {
		b->ready = more ? ps_lower_bound(s->keys + b->first, b->count, next_key) : b->count;
		s->current->count += b->ready;
		if (b->ready > s->longest->ready)
			s->longest = b;
	}
	return more;
}

/* How many of a backlog's rows come before an interval.  Ranges are random samples of the keys, so
 * that is close to the same fraction in each. */
static size_t
rows_before(const struct scan *s, const struct backlog *b, size_t interval)
{
	const uint64_t *keys = s->keys + b->first;
	size_t count = b->ready * interval / s->intervals;
	uint64_t bound;

	if (interval == 0 || interval == s->intervals)
		return count;
	bound = s->keys[s->longest->first + s->longest->ready * interval / s->intervals];
	while (count > 0 && keys[count - 1] >= bound)
		count--;
	while (count < b->ready && keys[count] < bound)
		count++;
	return count;
}

struct span {
	size_t first, end;
};

/* Sort the rows of some spans, one of each backlog, into the round's from `at` on. */
static int
merge_spans(const struct scan *s, const struct span *spans, size_t count, size_t at)
{
	struct ps_sort_item *items = malloc((2 * count + 1) * sizeof *items), *item = items;
	uint64_t *keys = (uint64_t *)s->current->keys.data + at;
	float *states = (float *)s->current->states.data + at * s->floats;
	const float *from = s->states;
	size_t floats = s->floats;

	if (!items)
		return -1;
	for (const struct span *span = spans; span < spans + s->range_count; span++)
		for (size_t i = span->first, end = span->end; i < end; i++)
			*item++ = (struct ps_sort_item){ s->keys[i], (uint32_t)i };
	ps_sort(items, items + count, count);
	for (size_t i = 0; i < count; i++) {
		keys[i] = items[i].key;
		ps_copy_few(states + i * floats, from + items[i].index * floats, floats);
	}
	free(items);
	return 0;
}

static void
merge_interval(void *context, size_t interval)
{
	struct scan *s = context;
	struct span *spans = malloc(s->range_count * sizeof *spans);
	size_t at = 0, count = 0;

	for (uint32_t range = 0; spans && range < s->range_count; range++) {
		const struct backlog *b = &s->backlogs[range];
		size_t first = rows_before(s, b, interval), end = rows_before(s, b, interval + 1);

		spans[range] = (struct span){ b->first + first, b->first + end };
		at += first;
		count += end - first;
	}
	if (!spans || merge_spans(s, spans, count, at) < 0)
		s->out_of_memory = true;
	free(spans);
}

static int
merge_ready_rows(struct scan *s)
{
	struct merged *m = s->current;

	if (!ps_buffer_resize(&m->keys, m->count, sizeof *s->keys) ||
	    !ps_buffer_resize(&m->states, m->count, s->floats * sizeof *s->states))
		return -1;
	s->intervals = m->count / INTERVAL_ROWS + 1;
	ps_thread_pool_run(ps_process_pool(), merge_interval, s, s->intervals);
	for (struct backlog *b = s->backlogs; b < s->backlogs + s->range_count; b++) {
		uint64_t *keys = s->keys + b->first;
		float *states = s->states + b->first * s->floats;

		b->count -= b->ready;
		memmove(keys, keys + b->ready, b->count * sizeof *keys);
		memmove(states, states + b->ready * s->floats,
		        b->count * s->floats * sizeof *states);
	}
	return s->out_of_memory ? -1 : 0;
}

/* The weights of count states, in the type that the caller wants; NULL if memory runs out. */
static const float *
read_weights(struct scan *s, const float *states, size_t count)
{
	size_t values = count * ps_spec_values(&s->spec);
	bool doubles = s->visit_doubles;
	float *weights = ps_buffer_resize(&s->weights, count * s->spec.width, sizeof *weights),
	      *converted;

	if (!weights)
		return NULL;
	ps_state_weights(&s->spec, states, count, weights);
	if (s->spec.rule->doubles == doubles)
		return weights;
	converted = ps_buffer_resize(&s->converted, values * ps_floats_per_value(doubles),
	                             sizeof *converted);
	if (converted)
		ps_values_copy(converted, doubles, weights, s->spec.rule->doubles, values);
	return converted;
}

static int
visit_rows(struct scan *s, const struct merged *m, struct ps_error *err)
{
	const uint64_t *keys = (const void *)m->keys.data;
	const float *rows = (const void *)m->states.data;

	if (!s->whole_states && !(rows = read_weights(s, rows, m->count)))
		return ps_fail_memory(err);
	return s->visit_doubles ? s->visit_doubles(s->context, keys, m->count, (const void *)rows)
	                        : s->visit(s->context, keys, m->count, rows);
}

static void
visit_in_background(struct ps_background_task *task)
{
	struct merged *m = (struct merged *)task;

	m->result = m->scan->visit(m->scan->context, (const void *)m->keys.data, m->count,
	                           (const void *)m->states.data);
	sem_post(&m->scan->visited);
}

/* Return the result of a round's visit in the background, or 0 if it has had none. */
static int
await_visit(struct merged *m)
{
	if (!m->is_submitted)
		return 0;
	if (ps_thread_pool_withdraw(ps_process_pool(), &m->task))
		visit_in_background(&m->task);
	while (sem_wait(&m->scan->visited) < 0)
		continue;
	m->is_submitted = false;
	return m->result;
}

static struct merged *
other_round(struct scan *s)
{
	return &s->rounds[s->current == s->rounds];
}

static int
pass_on(struct scan *s, bool more, struct ps_error *err)
{
	struct merged *m = s->current;
	int result = await_visit(other_round(s));

	if (result != 0 || m->count == 0)
		return result;
	m->task.run = visit_in_background;
	m->scan = s;
	m->is_submitted =
	    more && s->in_background && ps_thread_pool_submit(ps_process_pool(), &m->task);
	if (!m->is_submitted)
		return visit_rows(s, m, err);
	s->current = other_round(s);
	return 0;
}

static int
run_rounds(struct ps_client *c, struct scan *s, struct ps_error *err)
{
	int result = request_pages(c, s, err);

	for (bool more = true; more && result == 0;) {
		if (ps_client_await_op(c, &s->op, err) < 0)
			return -1;
		more = find_ready_rows(s);
		if (merge_ready_rows(s) < 0)
			return ps_fail_memory(err);
		if (more && request_pages(c, s, err) < 0)
			return -1;
		result = pass_on(s, more, err);
	}
	return result;
}

static int
make_backlogs(struct scan *s, uint64_t first_key)
{
	size_t rows = 2 * (size_t)s->op.args.limit;

	s->backlogs = calloc(s->range_count, sizeof *s->backlogs);
	s->keys = malloc(s->range_count * rows * sizeof *s->keys);
	s->states = malloc(s->range_count * rows * s->floats * sizeof *s->states);
	if (!s->backlogs || !s->keys || !s->states)
		return -1;
	for (uint32_t range = 0; range < s->range_count; range++)
		s->backlogs[range] = (struct backlog){ range * rows, .next_key = first_key };
	return 0;
}

static void
free_scan(struct scan *s)
{
	for (struct merged *m = s->rounds; m < s->rounds + PS_COUNT(s->rounds); m++) {
		await_visit(m);
		ps_buffer_free(&m->keys);
		ps_buffer_free(&m->states);
	}
	sem_destroy(&s->visited);
	ps_op_free(&s->op);
	ps_buffer_free(&s->weights);
	ps_buffer_free(&s->converted);
	free(s->backlogs);
	free(s->keys);
	free(s->states);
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
	s->floats = ps_state_width(&s->spec);
	row_size = sizeof first + s->floats * sizeof(float);
	s->op.args = (struct ps_request_args){ .type = PS_REQUEST_SCAN,
		                               .table = (uint32_t)table,
		                               .last_key = last };
	s->op.args.token = ps_position(c->config.token + ++c->pending.sequence);
	s->op.args.limit = (uint32_t)(ROUND_BYTES / s->range_count / row_size + 1);
	s->op.payload_size = s->op.args.limit * row_size;
	s->op.owner = c;
	s->op.on_end = ps_client_on_op_end;
	s->op.take = take_page;
	s->current = s->rounds;
	sem_init(&s->visited, 0, 0);
	result = make_backlogs(s, first) < 0 ? ps_fail_memory(err) : run_rounds(c, s, err);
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

int
ps_scan_in_background(struct ps_client *client, int table, ps_scan_fn *visit, void *context,
                      struct ps_error *err)
{
	struct scan s = {
		.visit = visit, .context = context, .whole_states = true, .in_background = true
	};

	return scan(client, table, 0, UINT64_MAX, &s, err);
}
