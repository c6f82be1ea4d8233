/*
 * The workers' job, which checks every read.  Each step adds 1 to its lane's counters, so a read
 * shows whose steps it includes.  It also pushes a function of the weights that it pulled, so at
 * staleness 0 one wrong read or one wrong order of addition changes the final bits.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "client/core.h"
#include "client/kv/tables.h"
#include "sim.h"

enum {
	LANE_COUNTERS = 3, /* for each lane */
	WATCHED = 4,       /* lanes whose counters a lane reads, its own first */
	WEIGHTS = 24,
	TOUCHED = 6,   /* weights in a step */
	KEY_LISTS = 4, /* of a lane, which come round again for the filters to cache */
	WINDOW = 3
};

struct keys {
	uint64_t positions[LANE_COUNTERS * WATCHED];
	float values[LANE_COUNTERS * WATCHED];
	size_t count;
};

struct lane {
	uint64_t next, pulled; /* how many of its steps have been pushed, and pulled */
	struct ps_step step;
	struct keys own, watched, gradient, weights[WINDOW];
};

struct worker {
	struct process *process;
	struct ps_client *client;
	int counters, weights;
	struct lane **lanes;
	bool has_written;
};

static uint64_t *sent; /* for each lane, how many of its steps anyone has begun to push */

static uint64_t
steps_in_pass(uint32_t lane)
{
	uint32_t most = sim.params.max_steps;

	return most - ps_position(sim.seed + lane) % (most / 2 + 1);
}

static uint64_t
steps_of(uint32_t lane)
{
	return steps_in_pass(lane) * sim.params.passes;
}

uint64_t
workers_total_steps(void)
{
	uint64_t steps = 0;

	for (uint32_t lane = 0; lane < sim.params.lanes; lane++)
		steps += steps_of(lane);
	return steps;
}

static uint64_t
clock_of(uint32_t lane, uint64_t step)
{
	if (sim.params.staleness > 0)
		return step;
	return PS_PASS_CLOCK(step / steps_in_pass(lane)) + step % steps_in_pass(lane);
}

static uint64_t
steps_before(uint32_t lane, uint64_t clock)
{
	uint64_t pass = clock >> PS_PASS_SHIFT, within = clock - PS_PASS_CLOCK(pass);

	if (sim.params.staleness > 0)
		return PS_MIN(clock, steps_of(lane));
	return pass * steps_in_pass(lane) + PS_MIN(within, steps_in_pass(lane));
}

static void
add_key(struct keys *keys, uint64_t key)
{
	uint64_t position = ps_position(key);
	size_t at = 0;

	while (at < keys->count && keys->positions[at] < position)
		at++;
	if (at < keys->count && keys->positions[at] == position)
		return;
	memmove(&keys->positions[at + 1], &keys->positions[at],
	        (keys->count - at) * sizeof position);
	keys->positions[at] = position;
	keys->count++;
}

static void
choose_counters(struct keys *keys, uint32_t lane, uint32_t lanes)
{
	keys->count = 0;
	for (uint32_t i = 0; i < lanes * LANE_COUNTERS; i++)
		add_key(keys, (lane * LANE_COUNTERS + i) % (sim.params.lanes * LANE_COUNTERS));
}

static void
choose_weights(struct keys *keys, uint32_t lane, uint64_t step)
{
	uint64_t random = sim.seed + ((uint64_t)lane << 32) + step % KEY_LISTS;

	keys->count = 0;
	for (int i = 0; i < TOUCHED; i++)
		add_key(keys, ps_random(&random) % WEIGHTS);
}

static float
gradient(uint32_t lane, uint64_t step, uint64_t position, float weight)
{
	return (float)(ps_position(position + lane * 1000003 + step) % 1000) / 700 -
	       weight / (float)(2 * sim.params.lanes);
}

static void
check_counters(uint32_t reader, const struct lane *lane)
{
	uint64_t clock = lane->step.pull_clock, staleness = sim.params.staleness;

	for (size_t i = 0; i < lane->watched.count; i++) {
		uint32_t owner = (uint32_t)(ps_key(lane->watched.positions[i]) / LANE_COUNTERS);
		uint64_t least = steps_before(owner, clock - PS_MIN(clock, staleness));
		uint64_t most = staleness ? sent[owner] : least;
		double read = lane->watched.values[i];

		if (owner == reader)
			least = PS_MAX(least, lane->next);
		if (read < (double)least || read > (double)most)
			violation("at clock %#" PRIx64
			          ", lane %u read %g steps of lane %u; expected "
			          "from %" PRIu64 " to %" PRIu64,
			          clock, reader, read, owner, least, most);
	}
	sim.counts[READ_CHECKED]++;
}

static struct ps_access
access_to(int table, struct keys *keys, bool as_pulled)
{
	return (struct ps_access){ table, keys->positions, keys->count, keys->values, as_pulled };
}

static void
add_push(struct worker *w, uint32_t number, struct lane *lane, struct ps_access *push)
{
	lane->gradient = lane->weights[lane->next % WINDOW];
	for (size_t i = 0; i < lane->gradient.count; i++)
		lane->gradient.values[i] = gradient(number, lane->next, lane->gradient.positions[i],
		                                    lane->gradient.values[i]);
	push[0] = access_to(w->weights, &lane->gradient, true);
	push[1] = access_to(w->counters, &lane->own, false);
	lane->step.last = lane->next + 1 == steps_of(number);
	lane->step.push_clock = clock_of(number, lane->next);
	lane->step.next_clock = clock_of(number, lane->next + 1);
	lane->step.cursor.rows = lane->next + 1;
	sent[number] = PS_MAX(sent[number], lane->next + 1);
	net_work(w->process, (int64_t)draw((uint64_t)sim.params.step_us));
}

static int
send_step(struct worker *w, uint32_t number, struct lane *lane, struct ps_error *err)
{
	struct ps_access push[2], pull[2];
	struct ps_step *step = &lane->step;

	*step = (struct ps_step){ .push = push, .push_count = 2, .pull = pull, .pull_count = 2 };
	step->repeats = number % 3 == 0;
	step->has_push = lane->pulled > lane->next;
	/* Above staleness 0, some lanes pull one step ahead. */
	if (sim.params.staleness > 0 && number % 2 && lane->pulled == lane->next + 1 &&
	    lane->pulled < steps_of(number))
		step->has_push = false;
	step->has_pull = lane->pulled < steps_of(number);
	if (step->has_push)
		add_push(w, number, lane, push);
	choose_weights(&lane->weights[lane->pulled % WINDOW], number, lane->pulled);
	pull[0] = access_to(w->weights, &lane->weights[lane->pulled % WINDOW], false);
	pull[1] = access_to(w->counters, &lane->watched, false);
	step->pull_clock = clock_of(number, lane->pulled);
	return ps_job_step(w->client, number, step, err);
}

static int
take_lane(struct worker *w, const struct ps_event *event, struct ps_error *err)
{
	struct lane *lane = w->lanes[event->lane];

	if (!lane)
		lane = w->lanes[event->lane] = allocate(1, sizeof *lane);
	lane->next = lane->pulled = event->cursor.rows;
	if (lane->next >= steps_of(event->lane) ||
	    event->clock != clock_of(event->lane, lane->next))
		violation("lane %u is handed over at a clock that is not its row's", event->lane);
	choose_counters(&lane->own, event->lane, 1);
	choose_counters(&lane->watched, event->lane, WATCHED);
	for (size_t i = 0; i < lane->own.count; i++)
		lane->own.values[i] = 1;
	return send_step(w, event->lane, lane, err);
}

/* One synchronous step, computed plainly: all lanes read, and their pushes add up in order. */
static void
expect_step(float weights[WEIGHTS], uint64_t pass, uint64_t within)
{
	float sums[WEIGHTS] = { 0 };

	for (uint32_t lane = 0; lane < sim.params.lanes; lane++) {
		uint64_t step = pass * steps_in_pass(lane) + within;
		struct keys keys;

		choose_weights(&keys, lane, step);
		for (size_t i = 0; within < steps_in_pass(lane) && i < keys.count; i++) {
			uint64_t key = ps_key(keys.positions[i]);

			sums[key] += gradient(lane, step, keys.positions[i], weights[key]);
		}
	}
	for (size_t key = 0; key < WEIGHTS; key++)
		weights[key] += sums[key];
}

static int
read_table(struct ps_client *client, const char *name, float *values, size_t count,
           struct ps_error *err)
{
	uint64_t *keys = allocate(count, sizeof *keys);
	int table = ps_table_open(client, name, NULL, err), result = -1;

	for (size_t key = 0; key < count; key++)
		keys[key] = key;
	if (table >= 0)
		result = ps_wait(client, ps_pull(client, table, keys, count, values, err), err);
	free(keys);
	return result;
}

/* Fail if it cannot be read; what is read must be right. */
static int
check_model(struct ps_client *client, struct ps_error *err)
{
	size_t count = (size_t)sim.params.lanes * LANE_COUNTERS;
	float *counters = allocate(count, sizeof *counters), weights[WEIGHTS],
	      expected[WEIGHTS] = { 0 };
	bool failed = read_table(client, "counters", counters, count, err) < 0 ||
	              read_table(client, "weights", weights, WEIGHTS, err) < 0;

	for (uint32_t key = 0; !failed && key < count; key++)
		if (counters[key] != (float)steps_of(key / LANE_COUNTERS))
			violation("lane %u took %" PRIu64 " steps, and %g have counted",
			          key / LANE_COUNTERS, steps_of(key / LANE_COUNTERS),
			          counters[key]);
	free(counters);
	if (failed)
		return -1;
	for (uint32_t pass = 0; pass < sim.params.passes; pass++)
		for (uint32_t within = 0; within < sim.params.max_steps; within++)
			expect_step(expected, pass, within);
	for (size_t key = 0; sim.params.staleness == 0 && key < WEIGHTS; key++)
		if (weights[key] != expected[key])
			violation("weight %zu is %.9g, and %.9g when computed plainly", key,
			          weights[key], expected[key]);
	return 0;
}

/* As ps-worker does: read the tables, put the file in place, and say so. */
static int
write_model(struct worker *w, struct ps_error *err)
{
	if (check_model(w->client, err) < 0)
		return -1;
	net_work(w->process, (int64_t)draw(5 * PS_MILLISECOND));
	if (ps_job_is_superseded(w->client, true) || !w->process->alive)
		return ps_fail(err, "the job has gone on without this worker");
	trace("process %u puts the model in place", w->process->index);
	if (!sim.writer) {
		sim.writer = w->process;
		sim.written_us = sim.now_us;
	}
	w->has_written = true;
	net_work(w->process, (int64_t)draw(5 * PS_MILLISECOND));
	return ps_job_written(w->client, err);
}

static int
act_on(struct worker *w, const struct ps_event *event, struct ps_error *err)
{
	struct lane *lane = w->lanes[event->lane];

	if (event->kind == PS_EVENT_LANE)
		return take_lane(w, event, err);
	if (event->kind == PS_EVENT_WRITE && event->cursor.rows != workers_total_steps())
		violation("the job counts %" PRIu64 " rows of %" PRIu64, event->cursor.rows,
		          workers_total_steps());
	if (event->kind == PS_EVENT_WRITE)
		return write_model(w, err);
	if (event->kind != PS_EVENT_STEP_DONE)
		return 0;
	lane->next += lane->step.has_push;
	lane->pulled += lane->step.has_pull;
	if (lane->step.has_pull)
		check_counters(event->lane, lane);
	return lane->step.last ? 0 : send_step(w, event->lane, lane, err);
}

static int
define_table(struct ps_client *client, const char *name, struct ps_error *err)
{
	struct ps_table_spec spec;

	return ps_spec_parse(&spec, name, 1, "add", err) < 0
	           ? -1
	           : ps_table_stage(client, &spec, true, err);
}

static int
set_up(struct worker *w, struct ps_error *err)
{
	const struct params *params = &sim.params;
	struct ps_job_request request = { .name = "simulated",
		                          .settings = "",
		                          .inputs = 1,
		                          .outputs = 1,
		                          .writes_model = true,
		                          .lanes = params->lanes,
		                          .passes = params->passes,
		                          .staleness = params->staleness,
		                          .checkpoint_steps = params->checkpoint_steps,
		                          .resume = sim.cluster_run > 0 };
	const struct ps_job_info *info;
	struct ps_bytes all;

	if (ps_job_join(w->client, &request, err) < 0)
		return -1;
	info = ps_job_info(w->client);
	if (!info->started && (ps_job_gather(w->client, ps_bytes_of("data", 4), &all, err) < 0 ||
	                       (info->leader && (define_table(w->client, "counters", err) < 0 ||
	                                         define_table(w->client, "weights", err) < 0)) ||
	                       ps_job_start(w->client, ps_bytes_of(NULL, 0), err) < 0))
		return -1;
	w->process->joined = true;
	if (params->cache_bytes && chance(0.3))
		w->client->router.filtering.cache.limit = params->cache_bytes;
	w->counters = ps_table_open(w->client, "counters", NULL, err);
	w->weights = ps_table_open(w->client, "weights", NULL, err);
	return w->counters < 0 || w->weights < 0 ? -1 : 0;
}

void
worker_run(void *process)
{
	struct worker w = { .process = process,
		            .client = connect_client(process),
		            .lanes = allocate(sim.params.lanes, sizeof(struct lane *)) };
	struct ps_event event = { .kind = PS_EVENT_NONE };
	struct ps_error error;
	int result = set_up(&w, &error);

	while (result == 0 && event.kind != PS_EVENT_DONE)
		if ((result = ps_job_wait(w.client, 100, &event, &error)) == 0)
			result = act_on(&w, &event, &error);
	if (w.process == sim.writer && (!w.process->alive || w.client->cut_off))
		sim.writer_was_lost = w.client->session.view.job.phase == PS_PHASE_WRITING;
	if (w.has_written || ps_job_is_done(w.client))
		result = 0;
	if (result == 0 && !sim.writer)
		violation("process %u ends well, and there is no model", w.process->index);
	if (result < 0)
		client_failed(w.process, &error);
	w.process->joined = result == 0; /* one that gave up runs no lane, though it is heard */
	ps_job_leave(w.client, result < 0 ? &error : NULL);
	ps_disconnect(w.client);
	for (uint32_t lane = 0; lane < sim.params.lanes; lane++)
		free(w.lanes[lane]);
	free(w.lanes);
}

void
workers_verify(struct ps_client *client)
{
	struct ps_error error;

	if (check_model(client, &error) < 0)
		violation("the results cannot be read: %s", error.text);
}

void
workers_prepare(void)
{
	sent = allocate(sim.params.lanes, sizeof *sent);
}

void
workers_clear(void)
{
	free(sent);
}
