/* The lanes that the manager gives a worker: finding where each stands, its steps, and events. */
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "client/core.h"
#include "client/rpc/sparsify.h"

struct ps_lane {
	struct ps_op op;
	struct ps_lane *next;
	uint32_t number;
	/* Over the ranges that have answered, and have not seen it end; ascending by clock. */
	struct ps_lane_state lowest, *standings;
	size_t standing_count, standing_room;
	struct ps_cursor reached; /* where it was found, or its last push brings it */
	bool held, announced, ended;
	enum ps_event_kind news;
	struct ps_sparsifier sparsifier;
	struct ps_op piece; /* the last that was offered ahead of a push */
	bool piece_went;
};

static struct ps_lane *
find_lane(const struct ps_client *c, uint32_t number)
{
	struct ps_lane *lane = c->member.lanes;

	while (lane && lane->number != number)
		lane = lane->next;
	return lane;
}

static int
insert_standing(struct ps_lane *lane, const struct ps_lane_state *standing)
{
	size_t at = 0;

	while (at < lane->standing_count && lane->standings[at].clock < standing->clock)
		at++;
	if (at < lane->standing_count && lane->standings[at].clock == standing->clock)
		return 0;
	if (PS_RESERVE(lane->standings, lane->standing_room, lane->standing_count + 1) < 0)
		return -1;
	memmove(&lane->standings[at + 1], &lane->standings[at],
	        (lane->standing_count++ - at) * sizeof *standing);
	lane->standings[at] = *standing;
	lane->lowest = lane->standings[0];
	return 0;
}

static int
take_standing(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct ps_lane *lane = (struct ps_lane *)op;
	struct ps_lane_state standing;

	(void)range;
	ps_lane_state_get_counted(&payload, &standing);
	if (standing.ended && lane->standing_count == 0)
		lane->lowest.cursor = standing.cursor;
	if (!standing.ended && insert_standing(lane, &standing) < 0)
		return -1;
	return ps_bytes_done(&payload) ? 0 : -1;
}

/* A dead worker's last push may have reached only some ranges, so ask them all. */
static void
locate(struct ps_client *c, struct ps_lane *lane)
{
	struct ps_request_args ask = { .type = PS_REQUEST_LANE,
		                       .job = c->member.job,
		                       .lane = lane->number };

	ps_sparsifier_free(
	    &lane->sparsifier); /* it may hold what another worker has pushed since */
	lane->piece_went = false;
	lane->lowest.ended = true;
	lane->standing_count = 0;
	lane->news = PS_EVENT_NONE;
	lane->op.take = take_standing;
	ps_op_begin(&lane->op, &ask);
	if (ps_op_split(&lane->op, c->session.view.range_bits, true, &c->failure) == 0)
		ps_router_start(&c->router, &lane->op);
}

void
ps_lanes_mark_ended(struct ps_client *c, uint32_t lane)
{
	find_lane(c, lane)->ended = true;
	ps_profiler_stop_lane(c, lane);
	c->session.urgent = true;
}

static void
reach(struct ps_client *c, struct ps_lane *lane, struct ps_cursor cursor)
{
	lane->reached = cursor;
	ps_profiler_count(c, lane->number, &cursor);
}

static void
on_end(struct ps_op *op, const struct ps_error *failure)
{
	struct ps_lane *lane = (struct ps_lane *)op;
	struct ps_client *c = op->owner;

	ps_client_on_op_end(op, failure);
	if (op->state == PS_OP_BEHIND)
		locate(c, lane);
	if (op->state != PS_OP_DONE)
		return;
	if (op->ask.type != PS_REQUEST_STEP)
		reach(c, lane, lane->lowest.cursor);
	if (op->ask.type == PS_REQUEST_STEP) {
		lane->news = PS_EVENT_STEP_DONE;
		c->member.figures[PS_FIGURE_STEPS] += op->ask.has_push;
	} else if (lane->lowest.ended) {
		lane->news = lane->announced ? PS_EVENT_LOST : PS_EVENT_NONE;
	} else {
		lane->news = PS_EVENT_LANE;
	}
	if (op->ask.type == PS_REQUEST_STEP ? op->ask.after.ended : lane->lowest.ended)
		ps_lanes_mark_ended(c, lane->number);
}

static void
take_lane(struct ps_client *c, uint32_t number)
{
	struct ps_lane *lane = find_lane(c, number);

	if (!lane) {
		if (!(lane = calloc(1, sizeof *lane))) {
			(void)ps_fail_memory(&c->failure);
			return;
		}
		lane->number = number;
		lane->op.owner = c;
		lane->op.on_end = on_end;
		lane->next = c->member.lanes;
		c->member.lanes = lane;
	}
	if (!lane->held && !lane->ended) {
		lane->held = true;
		ps_profiler_start_lane(c, number, &lane->op);
		locate(c, lane);
	}
}

static int
take_totals(struct ps_op *op, uint32_t range, struct ps_bytes payload)
{
	struct ps_client *c = op->owner;
	struct ps_lane_state standing;

	(void)range;
	ps_lane_state_get_counted(&payload, &standing);
	c->member.totals = standing.cursor;
	return ps_bytes_done(&payload) ? 0 : -1;
}

/* A range's count is exact, whichever workers ran the lanes and whatever they ran twice. */
static void
fetch_totals(struct ps_client *c)
{
	struct ps_request_args ask = { .type = PS_REQUEST_LANE,
		                       .job = c->member.job,
		                       .lane = PS_ALL_LANES };
	struct ps_op *op = &c->member.totals_op;

	*op = (struct ps_op){ .owner = c, .on_end = ps_client_on_op_end, .take = take_totals };
	ps_op_begin(op, &ask);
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
		if (!lane->held || lane->ended ||
		    (running && job->lanes[lane->number].worker == member->place))
			continue;
		ps_router_cancel(&c->router, &lane->op);
		lane->held = false;
		ps_profiler_stop_lane(c, lane->number);
		lane->news = lane->announced ? PS_EVENT_LOST : PS_EVENT_NONE;
	}
	for (uint32_t number = 0; running && number < job->lane_count; number++)
		if (job->lanes[number].worker == member->place)
			take_lane(c, number);
	if (ours && job->phase == PS_PHASE_WRITING && job->writers[member->place] &&
	    !member->totals_op.owner)
		fetch_totals(c);
}

/* In step a move must change no byte.  Whether one would is known by the first step. */
static bool
may_shed(const struct ps_client *c)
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
		                           .may_shed = may_shed(c) };

	ps_member_update_figures(c);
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
		ps_op_free(&lane->piece);
		ps_sparsifier_free(&lane->sparsifier);
		free(lane->standings);
	}
	ps_router_cancel(&c->router, &c->member.totals_op);
	ps_op_free(&c->member.totals_op);
}

static int
add_accesses(struct ps_client *c, struct ps_op *op, const struct ps_access *accesses, size_t count,
             bool push, struct ps_error *err)
{
	bool keyless = push && c->member.info.filters & (PS_FILTER_KEYS | PS_FILTER_DEFAULT);

	for (const struct ps_access *access = accesses; count-- > 0; access++) {
		const struct ps_table_entry *table = ps_client_table(c, access->table, err);

		if (!table)
			return -1;
		if (ps_op_add_operand(op,
		                      &(struct ps_operand){
		                          table->id, table->width, access->positions, access->count,
		                          access->values, keyless && access->as_pulled },
		                      push) < 0)
			return ps_fail_memory(err);
	}
	return 0;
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
	struct ps_lane *held = find_lane(client, lane);
	struct ps_op *op = &held->piece;
	struct ps_request_args ask = { .type = PS_REQUEST_STEP,
		                       .token = client->session.token,
		                       .job = client->member.job,
		                       .lane = lane,
		                       .push_clock = clock,
		                       .piece = op->ask.piece % UINT32_MAX + 1 };

	if (held->op.state == PS_OP_RUNNING && ps_client_poll(client, 0, 0, err) < 0)
		return -1;
	if (!held->held || held->ended || held->op.state == PS_OP_RUNNING ||
	    (held->news && held->news != PS_EVENT_STEP_DONE))
		return 0;
	held->piece_went = false;
	ps_op_begin(op, &ask);
	op->lossy_push = true; /* as its step may be */
	if (add_accesses(client, op, access, 1, true, err) < 0 ||
	    ps_op_split(op, client->session.view.range_bits, true, err) < 0)
		return -1;
	held->piece_went = ps_router_try_send(&client->router, op);
	return 0;
}

/* Have the lane's step leave out what went ahead of its push. */
static void
name_piece(struct ps_lane *lane)
{
	struct ps_op *op = &lane->op;

	if (!lane->piece_went || lane->piece.ask.push_clock != op->ask.push_clock)
		return;
	op->piece_table = lane->piece.operands[0].table;
	for (size_t i = 0; i < op->pushes; i++)
		if (op->operands[i].table == op->piece_table)
			op->ask.piece = lane->piece.ask.piece;
}

int
ps_job_step(struct ps_client *client, uint32_t lane, const struct ps_step *step,
            struct ps_error *err)
{
	struct ps_lane *held = find_lane(client, lane);
	struct ps_request_args ask = { .type = PS_REQUEST_STEP,
		                       .token = client->session.token,
		                       .job = client->member.job,
		                       .lane = lane,
		                       .has_push = step->has_push,
		                       .has_pull = step->has_pull,
		                       .push_clock = step->push_clock,
		                       .pull_clock = step->pull_clock,
		                       .after = { step->next_clock, step->last, step->cursor } };
	struct ps_op *op = &held->op;

	if (ps_client_check(client, err) < 0)
		return -1;
	/* The lane has changed hands, and an event is on its way to say so. */
	if (!held->held || held->ended || held->news || op->state == PS_OP_RUNNING)
		return 0;
	if (step->has_push) {
		ps_cursor_count_step(&ask.after.cursor, &held->reached);
		reach(client, held, ask.after.cursor);
	}
	ps_op_begin(op, &ask);
	op->take = NULL;
	op->repeats = step->repeats;
	op->lossy_push = step->lossy_push;
	op->pull_grain = step->pull_grain;
	op->sparse = step->sparse;
	if (add_accesses(client, op, step->push, step->has_push ? step->push_count : 0, true, err) <
	        0 ||
	    sparsify(client, held, step, err) < 0 ||
	    add_accesses(client, op, step->pull, step->has_pull ? step->pull_count : 0, false,
	                 err) < 0)
		return -1;
	name_piece(held);
	if (ps_op_split(op, client->session.view.range_bits, step->has_push, err) < 0)
		return -1;
	ps_router_start(&client->router, op);
	ps_router_tick(&client->router);
	return 0;
}

static void
tell_lane(const struct ps_job_entry *job, struct ps_lane *lane, struct ps_event *event)
{
	*event = (struct ps_event){ .kind = lane->news, .lane = lane->number };
	if (lane->news == PS_EVENT_LANE) {
		event->part = job->lanes[lane->number].part;
		event->parts = job->lanes[lane->number].parts;
		event->clock = lane->lowest.clock;
		event->cursor = lane->lowest.cursor;
		event->ahead = lane->standings + 1;
		event->ahead_count = lane->standing_count - 1;
	}
	lane->announced = lane->news != PS_EVENT_LOST;
	lane->news = PS_EVENT_NONE;
}

/* Return whether there is an event.  The job is known not to have failed. */
static bool
next_event(struct ps_client *c, struct ps_event *event)
{
	const struct ps_job_entry *job = &c->session.view.job;
	struct ps_membership *member = &c->member;
	struct ps_lane *lane = member->lanes;

	while (lane && !lane->news)
		lane = lane->next;
	*event = (struct ps_event){ .kind = PS_EVENT_NONE };
	if (job->number != member->job || job->phase == PS_PHASE_DONE) {
		event->kind = PS_EVENT_DONE;
	} else if (lane) {
		tell_lane(job, lane, event);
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
	for (bool last = false; !next_event(client, event) && !last;) {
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
