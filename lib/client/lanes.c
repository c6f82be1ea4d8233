/* The lanes that the manager gives a worker: finding the state of each, its steps, and events. */
#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "client/core.h"

struct ps_lane {
	struct ps_op op;
	struct ps_lane *next, *next_with_event;
	uint32_t number;
	/* Over the ranges that have answered, and have not seen it end; ascending by clock. */
	struct ps_lane_state lowest, *states;
	size_t state_count, state_capacity;
	struct ps_cursor cursor; /* where it was found, or its last push brings it */
	bool is_owned, announced, ended, is_queued;
	enum ps_event_kind next_event;
	struct ps_lane_profile profile;
	struct ps_sparsifier sparsifier;
	struct ps_op early; /* the last early push */
	bool early_was_sent;
};

static struct ps_lane *
find_lane(const struct ps_client *c, uint32_t number)
{
	return number < c->member.lane_capacity ? c->member.by_number[number] : NULL;
}

/* A lane has one event at most, and a newer one replaces it. */
static void
set_event(struct ps_client *c, struct ps_lane *lane, enum ps_event_kind kind)
{
	struct ps_membership *member = &c->member;

	lane->next_event = kind;
	if (lane->is_queued)
		return;
	lane->is_queued = true;
	lane->next_with_event = NULL;
	*(member->first_with_event ? &member->last_with_event->next_with_event
	                           : &member->first_with_event) = lane;
	member->last_with_event = lane;
}

static int
insert_state(struct ps_lane *lane, const struct ps_lane_state *state)
{
	size_t at = 0;

	while (at < lane->state_count && lane->states[at].clock < state->clock)
		at++;
	if (at < lane->state_count && lane->states[at].clock == state->clock)
		return 0;
	if (PS_RESERVE(lane->states, lane->state_capacity, lane->state_count + 1) < 0)
		return -1;
	memmove(&lane->states[at + 1], &lane->states[at],
	        (lane->state_count++ - at) * sizeof *state);
	lane->states[at] = *state;
	lane->lowest = lane->states[0];
	return 0;
}

static int
take_state(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct ps_lane *lane = (struct ps_lane *)op;
	struct ps_lane_state state;

	(void)range;
	ps_lane_state_code_counted((struct ps_coder){ .in = &payload }, &state);
	if (state.ended && lane->state_count == 0)
		lane->lowest.cursor = state.cursor;
	if (!state.ended && insert_state(lane, &state) < 0)
		return -1;
	return ps_bytes_done(&payload) ? 0 : -1;
}

/* A dead worker's last push may have reached only some ranges, so ask them all. */
static void
query_state(struct ps_client *c, struct ps_lane *lane)
{
	struct ps_request_args args = { .type = PS_REQUEST_LANE,
		                        .job = c->member.job,
		                        .lane = lane->number };

	/* It may hold what another worker has pushed since. */
	ps_sparsifier_free(&lane->sparsifier);
	lane->early_was_sent = false;
	lane->lowest.ended = true;
	lane->state_count = 0;
	lane->next_event = PS_EVENT_NONE;
	lane->op.take = take_state;
	ps_op_begin(&lane->op, &args);
	if (ps_op_split(&lane->op, c->session.view.range_bits, true, &c->failure) == 0)
		ps_router_start(&c->router, &lane->op);
}

void
ps_lanes_mark_ended(struct ps_client *c, uint32_t lane)
{
	struct ps_lane *l = find_lane(c, lane);

	l->ended = true;
	ps_profiler_stop_lane(c, &l->profile);
	c->session.urgent = true;
}

static void
set_cursor(struct ps_lane *lane, struct ps_cursor cursor)
{
	lane->cursor = cursor;
	lane->profile.time.rows = cursor.run_rows;
	lane->profile.time.steps = cursor.run_steps;
}

static void
on_end(struct ps_op *op, const struct ps_error *failure)
{
	struct ps_lane *lane = (struct ps_lane *)op;
	struct ps_client *c = op->owner;

	assert(lane->is_owned);
	ps_client_on_op_end(op, failure);
	if (op->state == PS_OP_BEHIND)
		query_state(c, lane);
	if (op->state != PS_OP_DONE)
		return;
	if (op->args.type == PS_REQUEST_STEP) {
		set_event(c, lane, PS_EVENT_STEP_DONE);
		c->member.figures[PS_FIGURE_STEPS] += op->args.has_push;
	} else {
		set_cursor(lane, lane->lowest.cursor);
		set_event(c, lane,
		          !lane->lowest.ended ? PS_EVENT_LANE
		          : lane->announced   ? PS_EVENT_LOST
		                              : PS_EVENT_NONE);
	}
	if (op->args.type == PS_REQUEST_STEP ? op->args.after.ended : lane->lowest.ended)
		ps_lanes_mark_ended(c, lane->number);
}

static void
acquire_lane(struct ps_client *c, uint32_t number)
{
	struct ps_lane *lane = find_lane(c, number);

	if (!lane) {
		if (PS_RESERVE(c->member.by_number, c->member.lane_capacity, number + 1) < 0 ||
		    !(lane = calloc(1, sizeof *lane))) {
			(void)ps_fail_memory(&c->failure);
			return;
		}
		lane->number = number;
		lane->op.owner = c;
		lane->op.on_end = on_end;
		lane->profile = (struct ps_lane_profile){ .lane = number, .op = &lane->op };
		lane->next = c->member.lanes;
		c->member.lanes = c->member.by_number[number] = lane;
	}
	if (!lane->is_owned && !lane->ended) {
		lane->is_owned = true;
		ps_profiler_start_lane(c, &lane->profile);
		query_state(c, lane);
	}
}

static int
take_totals(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct ps_client *c = op->owner;
	struct ps_lane_state state;

	(void)range;
	ps_lane_state_code_counted((struct ps_coder){ .in = &payload }, &state);
	c->member.totals = state.cursor;
	return ps_bytes_done(&payload) ? 0 : -1;
}

/* A range's count is exact, whichever workers ran the lanes and whatever they ran twice. */
static void
fetch_totals(struct ps_client *c)
{
	struct ps_request_args args = { .type = PS_REQUEST_LANE,
		                        .job = c->member.job,
		                        .lane = PS_ALL_LANES };
	struct ps_op *op = &c->member.totals_op;

	*op = (struct ps_op){ .owner = c, .on_end = ps_client_on_op_end, .take = take_totals };
	ps_op_begin(op, &args);
	if (ps_op_add_part(op, (struct ps_part_head){ 0 }) < 0)
		(void)ps_fail_memory(&c->failure);
	else
		ps_router_start(&c->router, op);
}

void
ps_lanes_follow_view(struct ps_client *c)
{
	const struct ps_job_entry *job = &c->session.view.job;
	struct ps_membership *member = &c->member;
	bool ours = member->job && job->number == member->job;
	bool running = ours && job->phase == PS_PHASE_RUNNING;

	for (struct ps_lane *lane = member->lanes; lane; lane = lane->next) {
		if (!lane->is_owned || lane->ended ||
		    (running && job->lanes[lane->number].worker == member->info.place))
			continue;
		ps_router_cancel(&c->router, &lane->op);
		lane->is_owned = false;
		ps_profiler_stop_lane(c, &lane->profile);
		set_event(c, lane, lane->announced ? PS_EVENT_LOST : PS_EVENT_NONE);
	}
	for (uint32_t number = 0; running && number < job->lane_count; number++)
		if (job->lanes[number].worker == member->info.place)
			acquire_lane(c, number);
	if (ours && job->phase == PS_PHASE_WRITING && job->writers[member->info.place] &&
	    !member->totals_op.owner)
		fetch_totals(c);
}

/* At staleness 0, moving a lane must not change the model; the first step shows if it would. */
static bool
may_rebalance(const struct ps_client *c)
{
	const struct ps_membership *member = &c->member;
	bool holds_state =
	    member->lanes_hold_state || (member->info.filters & PS_FILTERS_SPARSIFYING);

	return c->session.view.job.staleness > 0 ||
	       (member->figures[PS_FIGURE_STEPS] > 0 && !holds_state);
}

void
ps_lanes_report(void *client, struct ps_buffer *out)
{
	struct ps_client *c = client;
	struct ps_worker_report report = { .job = c->member.job,
		                           .written = c->member.written,
		                           .may_rebalance = may_rebalance(c) };

	ps_profiler_update_figures(c);
	memcpy(report.figures, c->member.figures, sizeof report.figures);
	ps_worker_report_put(out, &report);
	ps_profiler_report(c, out);
	for (const struct ps_lane *lane = c->member.lanes; lane; lane = lane->next)
		if (lane->ended)
			ps_put_u32(out, lane->number);
}

void
ps_lanes_drop(struct ps_client *c)
{
	for (struct ps_lane *lane; (lane = c->member.lanes); free(lane)) {
		c->member.lanes = lane->next;
		ps_router_cancel(&c->router, &lane->op);
		ps_op_free(&lane->op);
		ps_op_free(&lane->early);
		ps_sparsifier_free(&lane->sparsifier);
		free(lane->states);
	}
	free(c->member.by_number);
	c->member.by_number = NULL;
	c->member.lane_capacity = 0;
	c->member.first_with_event = NULL;
	ps_router_cancel(&c->router, &c->member.totals_op);
	ps_op_free(&c->member.totals_op);
}

/* What a lane has held back goes with the push that ends a pass. */
static int
sparsify(struct ps_client *c, struct ps_lane *lane, const struct ps_step *step,
         struct ps_error *err)
{
	uint32_t filters = c->member.info.filters;
	size_t extra = 0;
	int result = 0;

	if (!(filters & PS_FILTERS_SPARSIFYING) || !step->has_push)
		return 0;
	if (step->cursor.row == 0 || step->last)
		result = ps_sparsifier_flush(&lane->sparsifier, &lane->op, &extra);
	else if (step->lossy_push)
		result =
		    ps_sparsify(&lane->sparsifier, &lane->op, filters, c->session.view.range_bits);
	c->member.figures[ps_figure_of_pushed_zeros(filters)] -= (double)extra;
	return result < 0 ? ps_fail_memory(err) : 0;
}

int
ps_job_push_early(struct ps_client *client, uint32_t lane, uint64_t clock,
                  const struct ps_access *access, struct ps_error *err)
{
	struct ps_lane *l = find_lane(client, lane);
	struct ps_op *op = &l->early;
	struct ps_request_args args = { .type = PS_REQUEST_STEP,
		                        .token = client->session.token,
		                        .job = client->member.job,
		                        .lane = lane,
		                        .push_clock = clock,
		                        .early_id = op->args.early_id % UINT32_MAX + 1 };

	if (l->op.state == PS_OP_RUNNING && ps_client_poll(client, 0, 0, err) < 0)
		return -1;
	if (!l->is_owned || l->ended || l->op.state == PS_OP_RUNNING ||
	    (l->next_event && l->next_event != PS_EVENT_STEP_DONE))
		return 0;
	l->early_was_sent = false;
	ps_op_begin(op, &args);
	op->lossy_push = true; /* as its step may be */
	if (ps_client_add_accesses(client, op, access, 1, true, err) < 0 ||
	    ps_op_split(op, client->session.view.range_bits, true, err) < 0)
		return -1;
	l->early_was_sent = ps_router_try_send(&client->router, op);
	return 0;
}

/* Have the lane's step omit what was pushed early. */
static void
omit_early_push(struct ps_lane *lane)
{
	struct ps_op *op = &lane->op;

	if (!lane->early_was_sent || lane->early.args.push_clock != op->args.push_clock)
		return;
	op->early_table = lane->early.operands[0].table;
	for (size_t i = 0; i < op->pushes; i++)
		if (op->operands[i].table == op->early_table)
			op->args.early_id = lane->early.args.early_id;
}

int
ps_job_step(struct ps_client *client, uint32_t lane, const struct ps_step *step,
            struct ps_error *err)
{
	struct ps_lane *l = find_lane(client, lane);
	struct ps_request_args args = { .type = PS_REQUEST_STEP,
		                        .token = client->session.token,
		                        .job = client->member.job,
		                        .lane = lane,
		                        .has_push = step->has_push,
		                        .has_pull = step->has_pull,
		                        .push_clock = step->push_clock,
		                        .pull_clock = step->pull_clock,
		                        .after = { step->next_clock, step->last, step->cursor } };
	struct ps_op *op = &l->op;

	if (ps_client_check(client, err) < 0)
		return -1;
	/* The lane has changed hands, and an event is on its way to say so. */
	if (!l->is_owned || l->ended || l->next_event || op->state == PS_OP_RUNNING)
		return 0;
	if (step->has_push) {
		ps_cursor_count_step(&args.after.cursor, &l->cursor);
		set_cursor(l, args.after.cursor);
	}
	ps_op_begin(op, &args);
	op->take = NULL;
	op->repeats = step->repeats;
	op->lossy_push = step->lossy_push;
	op->pull_grain = step->pull_grain;
	op->sparse = step->sparse;
	if (ps_client_add_accesses(client, op, step->push, step->has_push ? step->push_count : 0,
	                           true, err) < 0 ||
	    sparsify(client, l, step, err) < 0 ||
	    ps_client_add_accesses(client, op, step->pull, step->has_pull ? step->pull_count : 0,
	                           false, err) < 0)
		return -1;
	omit_early_push(l);
	if (ps_op_split(op, client->session.view.range_bits, step->has_push, err) < 0)
		return -1;
	ps_router_start(&client->router, op);
	ps_router_tick(&client->router);
	return 0;
}

static void
lane_event(const struct ps_job_entry *job, struct ps_lane *lane, struct ps_event *event)
{
	*event = (struct ps_event){ .kind = lane->next_event, .lane = lane->number };
	if (lane->next_event == PS_EVENT_LANE) {
		assert(lane->is_owned && lane->state_count > 0);
		event->part = job->lanes[lane->number].part;
		event->parts = job->lanes[lane->number].parts;
		event->clock = lane->lowest.clock;
		event->cursor = lane->lowest.cursor;
		event->ahead = lane->states + 1;
		event->ahead_count = lane->state_count - 1;
	}
	lane->announced = lane->next_event != PS_EVENT_LOST;
	lane->next_event = PS_EVENT_NONE;
}

bool
ps_job_take_event(struct ps_client *client, struct ps_event *event)
{
	const struct ps_job_entry *job = &client->session.view.job;
	struct ps_membership *member = &client->member;
	struct ps_lane *lane;

	for (; (lane = member->first_with_event) && !lane->next_event; lane->is_queued = false)
		member->first_with_event = lane->next_with_event;
	*event = (struct ps_event){ .kind = PS_EVENT_NONE };
	if (job->number != member->job || job->phase == PS_PHASE_DONE) {
		event->kind = PS_EVENT_DONE;
	} else if (lane) {
		lane_event(job, lane, event);
	} else if (member->totals_op.state == PS_OP_DONE && !member->write_announced) {
		*event = (struct ps_event){ .kind = PS_EVENT_WRITE, .cursor = member->totals };
		member->write_announced = true;
	}
	return event->kind != PS_EVENT_NONE;
}

int
ps_job_wait(struct ps_client *client, int timeout_ms, struct ps_event *event, struct ps_error *err)
{
	int64_t until_us = client->net->now_us + timeout_ms * PS_MILLISECOND;

	if (ps_client_check(client, err) < 0)
		return -1;
	for (bool last = false; !ps_job_take_event(client, event) && !last;) {
		bool woken = atomic_exchange(&client->woken, false);

		if (ps_client_poll(client, woken ? 0 : until_us - client->net->now_us, 0, err) < 0)
			return -1;
		last = woken || atomic_exchange(&client->woken, false) ||
		       client->net->now_us >= until_us;
	}
	return 0;
}

void
ps_job_wake(struct ps_client *client)
{
	atomic_store(&client->woken, true);
	client->net->wake(client->net);
}
