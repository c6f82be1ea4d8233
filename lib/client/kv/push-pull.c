/* The lane of a program that calls ps_join: its pushes wait for the clock. */
#include <stdlib.h>

#include "base/array.h"
#include "client/pending.h"

enum {
	IDLE_MS = 100
};

struct ps_held_push {
	struct ps_row_shape shape;
	struct ps_buffer keys, values;
};

int
ps_user_lane_hold(struct ps_client *c, struct ps_row_shape shape, const uint64_t *keys,
                  size_t count, const void *values, bool doubles, struct ps_error *err)
{
	struct ps_user_lane *own = &c->own;
	struct ps_held_push *held;
	size_t at = 0;
	void *rows;

	while (at < own->held_count && own->held[at].shape.table != shape.table)
		at++;
	if (at == PS_MAX_SLICES || PS_RESERVE(own->held, own->held_capacity, at + 1) < 0)
		return ps_fail_memory(err);
	held = &own->held[at];
	if (at == own->held_count) {
		own->held_count++;
		held->shape = shape;
		ps_buffer_clear(&held->keys);
		ps_buffer_clear(&held->values);
	}
	ps_put(&held->keys, keys, count * sizeof *keys);
	if (count > 0 && (rows = ps_put_space(&held->values, count * shape.floats * sizeof(float))))
		ps_values_copy(rows, shape.doubles, values, doubles, count * ps_row_values(shape));
	if (held->keys.failed || held->values.failed)
		(void)ps_fail_memory(&c->failure);
	return ps_client_check(c, err);
}

void
ps_user_lane_free(struct ps_user_lane *own)
{
	for (size_t i = 0; i < own->held_capacity; i++) {
		ps_buffer_free(&own->held[i].keys);
		ps_buffer_free(&own->held[i].values);
	}
	free(own->held);
	*own = (struct ps_user_lane){ 0 };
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

	if (client->member.applied)
		return ps_fail_usage(err, "ps_join: this client is in a job; call ps_finish first");
	if (ps_wait(client, client->errands.issued, err) < 0)
		return -1;
	if (ps_job_join(client, &request, err) < 0 ||
	    ps_job_start(client, ps_bytes_of(NULL, 0), err) < 0 ||
	    await_event(client, PS_EVENT_LANE, &event, err) < 0) {
		ps_job_leave(client, err);
		return -1;
	}
	client->own = (struct ps_user_lane){ .joined = true, .number = event.lane };
	if (lanes)
		*lanes = client->member.info.lanes;
	return (int)event.lane;
}

static int64_t
send_step(struct ps_client *c, bool last, struct ps_error *err)
{
	struct ps_user_lane *own = &c->own;
	struct ps_request_args ask = { .type = PS_REQUEST_STEP,
		                       .job = c->member.job,
		                       .lane = own->number,
		                       .has_push = true,
		                       .push_clock = own->clock,
		                       .after = {
		                           own->clock + 1, last, { .rows = own->clock + !last } } };
	struct ps_pending *e = ps_pending_new(&ask, own->held_count, err);

	if (!e || ps_client_check(c, err) < 0) {
		free(e);
		return -1;
	}
	for (size_t i = 0; i < own->held_count; i++) {
		const struct ps_held_push *held = &own->held[i];

		if (ps_pending_add_push(e, held->shape, (const void *)held->keys.data,
		                        held->keys.size / sizeof(uint64_t), held->values.data,
		                        held->shape.doubles, err) < 0)
			return -1;
	}
	own->held_count = 0;
	own->clock++;
	return ps_pending_submit(c, e, err);
}

int64_t
ps_clock(struct ps_client *client, struct ps_error *err)
{
	if (!client->own.joined)
		return ps_fail_usage(err, "ps_clock: this client has no clock; call ps_join first");
	return send_step(client, false, err);
}

int
ps_finish(struct ps_client *client, struct ps_error *err)
{
	struct ps_event event;
	int result;

	if (!client->own.joined)
		return ps_wait(client, client->errands.issued, err);
	result = ps_wait(client, send_step(client, true, err), err);
	if (result == 0) {
		ps_lanes_mark_ended(client, client->own.number);
		result = await_event(client, PS_EVENT_DONE, &event, err);
	}
	ps_job_leave(client, result < 0 ? err : NULL);
	ps_user_lane_free(&client->own);
	return result;
}
