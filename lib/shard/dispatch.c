/*
 * Advancing a request's parts: push, pull, then wait for the commit.  Ranges share nothing, so a
 * large request is split into tasks for the thread pool.  No result depends on its size.
 */
#include <assert.h>
#include <stdlib.h>

#include "base/util.h"
#include "shard/core.h"

enum {
	STALENESS_AT = 24,
	KEYS_AHEAD = 64,     /* whose rows are on their way from memory while a part is worked on */
	TASKS_PER_THREAD = 4 /* so that a thread which starts late still finds some */
};

/* Some parts of a request, and a copy of it whose reply is their share of the whole one. */
struct ps_shard_task {
	struct ps_request request;
	struct ps_aggregator aggregator;
	size_t first, end;
};

static void
finish_part(struct ps_request *request, struct ps_part *part, enum ps_outcome outcome)
{
	assert(part->stage != PS_PART_FINISHED);
	assert(outcome != PS_PART_DONE || part->stage == PS_PART_TO_COMMIT);
	if (part->stage != PS_PART_TO_COMMIT) {
		part->reply_at = ps_part_reply_begin(&request->reply, part->head.range);
		ps_part_reply_end(&request->reply, part->reply_at);
	}
	ps_part_reply_set(&request->reply, part->reply_at, outcome);
	part->stage = PS_PART_FINISHED;
}

static bool
takes_requests(const struct ps_replica *r)
{
	return !r->placement.sealed && !r->checkpoint_due;
}

static enum ps_outcome
pull_part(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
          struct ps_part *part)
{
	enum ps_outcome outcome;

	part->reply_at = ps_part_reply_begin(&request->reply, part->head.range);
	outcome = ps_part_pull(shard, r, request, part);
	if (outcome != PS_PART_DONE) {
		request->reply.size = part->reply_at;
		return outcome;
	}
	ps_part_reply_end(&request->reply, part->reply_at);
	part->updates = r->range.updates;
	part->stage = PS_PART_TO_COMMIT;
	return outcome;
}

/* Take a part as far as it can go.  If it is not finished then, return what it waits for:
 * PS_PART_NOT_YET for other lanes, PS_PART_AGAIN for anything else. */
static enum ps_outcome
advance_part(struct ps_shard *shard, struct ps_request *request, struct ps_part *part)
{
	struct ps_replica *r = ps_shard_replica(shard, part->head.range);
	enum ps_outcome outcome = r && r->primary ? PS_PART_DONE : PS_PART_AGAIN;

	if (outcome == PS_PART_DONE && part->stage == PS_PART_TO_PUSH) {
		if (!takes_requests(r))
			return PS_PART_AGAIN;
		outcome = ps_part_push(shard, r, request, part);
		if (outcome == PS_PART_DONE)
			part->stage = PS_PART_TO_PULL;
	}
	if (outcome == PS_PART_DONE && part->stage == PS_PART_TO_PULL) {
		if (!takes_requests(r))
			return PS_PART_AGAIN;
		outcome = pull_part(shard, r, request, part);
	}
	if (outcome == PS_PART_NOT_YET && request->args.may_park)
		return outcome;
	if (outcome == PS_PART_DONE && r->committed < part->updates)
		return PS_PART_AGAIN;
	finish_part(request, part, outcome);
	return outcome;
}

static bool
is_overdue(const struct ps_shard *shard, const struct ps_request *request,
           const struct ps_part *part)
{
	return ps_request_age_us(shard, request) >=
	       (part->stage == PS_PART_TO_COMMIT ? PS_REPLICAS_PARK_US : PS_SHARD_PARK_US);
}

/* A small part has too few keys for their cache misses to overlap, so later parts' must. */
static size_t
prefetch_part(const struct ps_shard *shard, const struct ps_request *request,
              const struct ps_part *part)
{
	const struct ps_replica *r = ps_shard_replica(shard, part->head.range);
	const struct ps_slice *s = request->slices + part->first_slice;
	size_t keys = 0;

	if (r && request->args.type == PS_REQUEST_STEP)
		ps_step_prefetch(r, request->args.lane);
	for (size_t i = 0; r && part->stage == PS_PART_TO_PUSH && i < part->pushes + part->pulls;
	     i++) {
		const struct ps_range_table *table = ps_range_table(&r->range, s[i].table);

		keys += table && s[i].positions
		            ? ps_rows_prefetch(table->rows, s[i].positions, s[i].count)
		            : 0;
	}
	return keys;
}

static void
advance_parts(struct ps_shard *shard, struct ps_request *request, size_t first, size_t end)
{
	struct ps_part *ahead = request->parts + first;
	size_t keys_ahead = 0;

	for (struct ps_part *part = request->parts + first;
	     part < request->parts + end && !shard->out_of_memory;
	     keys_ahead -= part++->prefetched) {
		enum ps_outcome wait = PS_PART_DONE;

		for (; ahead < request->parts + end && keys_ahead < KEYS_AHEAD;
		     keys_ahead += ahead++->prefetched)
			ahead->prefetched = prefetch_part(shard, request, ahead);

		if (part->stage == PS_PART_TO_PULL)
			request->waited_us = ps_request_age_us(shard, request);
		if (part->stage != PS_PART_FINISHED)
			wait = advance_part(shard, request, part);
		if (part->stage != PS_PART_FINISHED && is_overdue(shard, request, part))
			finish_part(request, part, wait);
	}
}

static void
run_task(void *context, size_t index)
{
	struct ps_shard *shard = context;
	struct ps_shard_task *task = &shard->tasks[index];

	advance_parts(shard, &task->request, task->first, task->end);
}

static void
merge_task(struct ps_request *request, struct ps_shard_task *task)
{
	struct ps_request *done = &task->request;
	unsigned char *place;

	for (size_t i = task->first; i < task->end; i++)
		request->parts[i].reply_at += request->reply.size;
	place = ps_put_space(&request->reply, done->reply.size);
	if (place && place != done->reply.data)
		memmove(place, done->reply.data, done->reply.size);
	request->reply.failed |= done->reply.failed;
	request->pushed |= done->pushed;
	request->pulled |= done->pulled;
	request->staleness = PS_MAX(request->staleness, done->staleness);
	request->waited_us = PS_MAX(request->waited_us, done->waited_us);
	ps_buffer_free(&done->reply);
}

/* Replies that took the room expected are in place already.  One that took more has moved out, and
 * would come back on top of the next. */
static void
merge_tasks(struct ps_request *request, struct ps_shard_task *tasks, size_t count)
{
	struct ps_buffer shared = { 0 };
	bool all_fit = true;

	for (size_t i = 0; i < count; i++)
		all_fit &= tasks[i].request.reply.borrowed;
	if (!all_fit) {
		shared = ps_buffer_take(&request->reply);
		ps_put(&request->reply, shared.data, shared.size);
		request->reply.failed |= shared.failed;
	}
	for (size_t i = 0; i < count; i++)
		merge_task(request, &tasks[i]);
	ps_buffer_free(&shared);
}

static size_t
max_tasks(const struct ps_shard *shard)
{
	return (size_t)ps_thread_pool_size(shard->config.pool) * TASKS_PER_THREAD;
}

static size_t
reply_size(const struct ps_request *request, size_t first, size_t end)
{
	size_t size = 0;

	for (size_t i = first; i < end; i++)
		size += request->parts[i].reply_size;
	return size;
}

/* Advance the parts from first on, or return false. */
static bool
advance_in_parallel(struct ps_shard *shard, struct ps_request *request, size_t first)
{
	size_t parts = request->part_count - first,
	       size = reply_size(request, first, request->part_count);
	size_t count = PS_MIN(PS_MIN(parts, request->tasks), max_tasks(shard));
	unsigned char *space;

	for (size_t i = first; i < request->part_count; i++)
		if (request->parts[i].stage >= PS_PART_TO_COMMIT)
			return false; /* its reply is written, where no task can change it */
	if (count < 2 ||
	    (!shard->tasks && !(shard->tasks = calloc(max_tasks(shard), sizeof *shard->tasks))) ||
	    !(space = ps_put_space(&request->reply, size)))
		return false;
	request->reply.size -= size;
	for (size_t i = 0; i < count; i++) {
		struct ps_shard_task *task = &shard->tasks[i];

		task->first = first + parts * i / count;
		task->end = first + parts * (i + 1) / count;
		task->request = *request;
		task->request.reply =
		    ps_buffer_borrow(space, 0, reply_size(request, task->first, task->end));
		task->request.aggregator = &task->aggregator;
		space += task->request.reply.capacity;
	}
	ps_thread_pool_run(shard->config.pool, run_task, shard, count);
	merge_tasks(request, shard->tasks, count);
	return true;
}

bool
ps_parts_advance(struct ps_shard *shard, struct ps_request *request)
{
	size_t first = request->first_open;
	enum ps_part_stage before = request->parts[first].stage;

	/* If the first part still has to wait, so do the others, and that takes no threads. */
	advance_parts(shard, request, first, first + 1);
	if (!shard->config.pool || request->parts[first].stage == before ||
	    !advance_in_parallel(shard, request, first + 1))
		advance_parts(shard, request, first + 1, request->part_count);
	while (first < request->part_count && request->parts[first].stage == PS_PART_FINISHED)
		first++;
	request->first_open = first;
	if (first < request->part_count)
		return false;
	if (!request->reply.failed)
		memcpy(request->reply.data + STALENESS_AT, &request->staleness,
		       sizeof request->staleness);
	return true;
}

void
ps_shard_tasks_free(struct ps_shard *shard)
{
	for (size_t i = 0; shard->tasks && i < max_tasks(shard); i++)
		ps_aggregator_free(&shard->tasks[i].aggregator);
	free(shard->tasks);
}
