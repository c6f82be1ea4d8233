/* The pushes, pulls and clock of <ps/client.h>.  After ps_join, pushes are buffered until the
 * clock advances. */
#include <stdlib.h>

#include "base/array.h"
#include "client/core.h"
#include "client/kv/tables.h"

enum {
	IDLE_MS = 100
};

struct ps_buffered_push {
	struct ps_user_rows rows; /* its arrays are in these buffers */
	struct ps_buffer keys, values;
};

static int
buffer_push(struct ps_client *c, struct ps_user_rows rows, struct ps_error *err)
{
	struct ps_user_lane *lane = &c->user_lane;
	struct ps_buffered_push *b;
	size_t at = 0;
	void *to;

	while (at < lane->buffered_count && lane->buffered[at].rows.table != rows.table)
		at++;
	if (at == PS_MAX_SLICES || PS_RESERVE(lane->buffered, lane->buffered_capacity, at + 1) < 0)
		return ps_fail_memory(err);
	b = &lane->buffered[at];
	if (at == lane->buffered_count) {
		lane->buffered_count++;
		b->rows = rows;
		b->rows.wants_doubles = rows.has_doubles;
		ps_buffer_clear(&b->keys);
		ps_buffer_clear(&b->values);
	}
	ps_put(&b->keys, rows.keys, rows.count * sizeof *rows.keys);
	if (rows.count && (to = ps_put_space(&b->values, rows.count * rows.floats * sizeof(float))))
		ps_values_copy(to, rows.has_doubles, rows.values, rows.wants_doubles,
		               rows.count * rows.floats / ps_floats_per_value(rows.has_doubles));
	b->rows.keys = (const void *)b->keys.data;
	b->rows.count = b->keys.size / sizeof *rows.keys;
	b->rows.values = b->values.data;
	if (b->keys.failed || b->values.failed)
		(void)ps_fail_memory(&c->failure);
	return ps_client_check(c, err);
}

static int64_t
submit(struct ps_client *c, struct ps_request_args args, struct ps_user_rows rows,
       struct ps_error *err)
{
	struct ps_pending *p = ps_pending_new(&args, 1, err);

	if (!p || ps_pending_add(c, p, rows, err) < 0)
		return -1;
	return ps_pending_submit(c, p, err);
}

/* The type is PS_REQUEST_PUSH or PS_REQUEST_PULL.  After ps_join, either is part of a step. */
static int64_t
push_or_pull(struct ps_client *c, uint8_t type, int table, const uint64_t *keys, size_t count,
             const void *values, bool doubles, struct ps_error *err)
{
	const struct ps_table_entry *entry = ps_client_table(c, table, err);
	struct ps_request_args step = { .type = PS_REQUEST_STEP,
		                        .job = c->member.job,
		                        .lane = c->user_lane.number,
		                        .has_pull = true,
		                        .pull_clock = c->user_lane.clock };
	struct ps_user_rows rows = {
		.wants_doubles = doubles, .keys = keys, .count = count, .values = values
	};

	if (!entry)
		return -1;
	rows.table = entry->id;
	rows.floats = entry->width * (uint32_t)ps_floats_per_value(entry->doubles);
	rows.has_doubles = entry->doubles;
	if (!c->user_lane.joined)
		return submit(c, (struct ps_request_args){ .type = type }, rows, err);
	if (type == PS_REQUEST_PULL)
		return submit(c, step, rows, err);
	return buffer_push(c, rows, err) < 0 ? -1 : c->pending.issued;
}

int64_t
ps_push(struct ps_client *client, int table, const uint64_t *keys, size_t count,
        const float *values, struct ps_error *err)
{
	return push_or_pull(client, PS_REQUEST_PUSH, table, keys, count, values, false, err);
}

int64_t
ps_push_double(struct ps_client *client, int table, const uint64_t *keys, size_t count,
               const double *values, struct ps_error *err)
{
	return push_or_pull(client, PS_REQUEST_PUSH, table, keys, count, values, true, err);
}

int64_t
ps_pull(struct ps_client *client, int table, const uint64_t *keys, size_t count, float *values,
        struct ps_error *err)
{
	return push_or_pull(client, PS_REQUEST_PULL, table, keys, count, values, false, err);
}

int64_t
ps_pull_double(struct ps_client *client, int table, const uint64_t *keys, size_t count,
               double *values, struct ps_error *err)
{
	return push_or_pull(client, PS_REQUEST_PULL, table, keys, count, values, true, err);
}

int64_t
ps_put_states(struct ps_client *client, int table, const uint64_t *keys, size_t count,
              const float *states, struct ps_error *err)
{
	struct ps_user_rows rows = { (uint32_t)table, .keys = keys, .count = count,
		                     .values = states };
	struct ps_table_spec spec;

	if (ps_table_describe(client, table, &spec, err) < 0)
		return -1;
	rows.floats = (uint32_t)ps_state_width(&spec);
	return submit(client, (struct ps_request_args){ .type = PS_REQUEST_PUT }, rows, err);
}

int
ps_fetch(struct ps_client *client, const struct ps_access *accesses, size_t count,
         struct ps_error *err)
{
	struct ps_op op = { 0 };
	int result = ps_wait(client, client->pending.issued, err);

	ps_op_begin(&op, &(struct ps_request_args){ .type = PS_REQUEST_PULL, .stored_only = true });
	if (result == 0)
		result = ps_client_add_accesses(client, &op, accesses, count, false, err);
	if (result == 0)
		result = ps_client_run_op(client, &op, false, err);
	ps_op_free(&op);
	return result;
}

void
ps_user_lane_free(struct ps_user_lane *lane)
{
	for (size_t i = 0; i < lane->buffered_capacity; i++) {
		ps_buffer_free(&lane->buffered[i].keys);
		ps_buffer_free(&lane->buffered[i].values);
	}
	free(lane->buffered);
	*lane = (struct ps_user_lane){ 0 };
}

static int
await_event(struct ps_client *c, enum ps_event_kind kind, struct ps_event *event,
            struct ps_error *err)
{
	do {
		if (ps_job_wait(c, IDLE_MS, event, err) < 0 ||
		    (event->kind == PS_EVENT_WRITE && ps_job_written(c, err) < 0))
			return -1;
	} while (event->kind != kind);
	return 0;
}

int
ps_join(struct ps_client *client, uint32_t staleness, uint32_t *lanes, struct ps_error *err)
{
	struct ps_job_request request = {
		.settings = "", .is_private = true, .passes = 1, .staleness = staleness
	};
	struct ps_event event;

	if (client->member.join_requested)
		return ps_fail_usage(err, "ps_join: this client is in a job; call ps_finish first");
	if (ps_wait(client, client->pending.issued, err) < 0)
		return -1;
	if (ps_job_join(client, &request, err) < 0 ||
	    ps_job_start(client, ps_bytes_of(NULL, 0), err) < 0 ||
	    await_event(client, PS_EVENT_LANE, &event, err) < 0) {
		ps_job_leave(client, err);
		return -1;
	}
	client->user_lane = (struct ps_user_lane){ .joined = true, .number = event.lane };
	if (lanes)
		*lanes = client->member.info.lanes;
	return (int)event.lane;
}

static int64_t
send_step(struct ps_client *c, bool last, struct ps_error *err)
{
	struct ps_user_lane *lane = &c->user_lane;
	struct ps_request_args args = {
		.type = PS_REQUEST_STEP,
		.job = c->member.job,
		.lane = lane->number,
		.has_push = true,
		.push_clock = lane->clock,
		.after = { lane->clock + 1, last, { .rows = lane->clock + !last } }
	};
	struct ps_pending *p = ps_pending_new(&args, lane->buffered_count, err);

	if (!p || ps_client_check(c, err) < 0) {
		free(p);
		return -1;
	}
	for (size_t i = 0; i < lane->buffered_count; i++)
		if (ps_pending_add(c, p, lane->buffered[i].rows, err) < 0)
			return -1;
	lane->buffered_count = 0;
	lane->clock++;
	return ps_pending_submit(c, p, err);
}

int64_t
ps_clock(struct ps_client *client, struct ps_error *err)
{
	if (!client->user_lane.joined)
		return ps_fail_usage(err, "ps_clock: this client has no clock; call ps_join first");
	return send_step(client, false, err);
}

int
ps_finish(struct ps_client *client, struct ps_error *err)
{
	struct ps_event event;
	int result;

	if (!client->user_lane.joined)
		return ps_wait(client, client->pending.issued, err);
	result = ps_wait(client, send_step(client, true, err), err);
	if (result == 0) {
		ps_lanes_mark_ended(client, client->user_lane.number);
		result = await_event(client, PS_EVENT_DONE, &event, err);
	}
	ps_job_leave(client, result < 0 ? err : NULL);
	ps_user_lane_free(&client->user_lane);
	return result;
}
