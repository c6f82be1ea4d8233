/*
 * Taking a request's parts as far as they can go.  Ranges share nothing, so the parts of a large
 * request are dealt out in stints to the shard's threads.  No result depends on how many those are.
 */
#include <stdlib.h>

#include "base/util.h"
#include "shard/core.h"

enum {
	STALENESS_AT = 24,
	STINTS_A_THREAD = 4 /* so that a thread which starts late still finds some */
};

/* Some parts of a request, and a stand-in for it that has a reply of its own. */
struct ps_stint {
	struct ps_request request;
	struct ps_aggregator sum;
	size_t first, end;
};

static void
settle_part(struct ps_request *request, struct ps_part *part, enum ps_outcome outcome)
{
	if (part->stage != PS_PART_TO_COMMIT) {
		part->answer_at = ps_part_reply_begin(&request->reply, part->head.range);
		ps_part_reply_end(&request->reply, part->answer_at);
	}
	ps_part_reply_set(&request->reply, part->answer_at, outcome);
	part->stage = PS_PART_FINISHED;
}

static bool
takes_requests(const struct ps_replica *h)
{
	return !h->placement.sealed && !h->cut_due;
}

static enum ps_outcome
pull_part(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
          struct ps_part *part)
{
	enum ps_outcome outcome;

	part->answer_at = ps_part_reply_begin(&request->reply, part->head.range);
	outcome = ps_part_pull(shard, h, request, part);
	if (outcome != PS_PART_DONE) {
		request->reply.size = part->answer_at;
		return outcome;
	}
	ps_part_reply_end(&request->reply, part->answer_at);
	part->updates = h->range.updates;
	part->stage = PS_PART_TO_COMMIT;
	return outcome;
}

/* Take a part as far as it can go.  If it is not settled then, return what it waits for:
 * PS_PART_NOT_YET for other lanes, PS_PART_AGAIN for anything else. */
static enum ps_outcome
advance_part(struct ps_shard *shard, struct ps_request *request, struct ps_part *part)
{
	struct ps_replica *h =
	    part->head.range < shard->range_count ? shard->by_range[part->head.range] : NULL;
	enum ps_outcome outcome = h && h->primary ? PS_PART_DONE : PS_PART_AGAIN;

	if (outcome == PS_PART_DONE && part->stage == PS_PART_TO_PUSH) {
		if (!takes_requests(h))
			return PS_PART_AGAIN;
		outcome = ps_part_push(shard, h, request, part);
		if (outcome == PS_PART_DONE)
			part->stage = PS_PART_TO_PULL;
	}
	if (outcome == PS_PART_DONE && part->stage == PS_PART_TO_PULL) {
		if (!takes_requests(h))
			return PS_PART_AGAIN;
		outcome = pull_part(shard, h, request, part);
	}
	if (outcome == PS_PART_NOT_YET && request->ask.may_park)
		return outcome;
	if (outcome == PS_PART_DONE && h->stable < part->updates)
		return PS_PART_AGAIN;
	settle_part(request, part, outcome);
	return outcome;
}

static bool
is_overdue(const struct ps_shard *shard, const struct ps_request *request,
           const struct ps_part *part)
{
	return ps_request_age_us(shard, request) >=
	       (part->stage == PS_PART_TO_COMMIT ? PS_REPLICAS_PARK_US : PS_SHARD_PARK_US);
}

static void
advance_span(struct ps_shard *shard, struct ps_request *request, size_t first, size_t end)
{
	for (struct ps_part *part = request->parts + first;
	     part < request->parts + end && !shard->out_of_memory; part++) {
		enum ps_outcome wait = PS_PART_DONE;

		if (part->stage == PS_PART_TO_PULL)
			request->waited_us = ps_request_age_us(shard, request);
		if (part->stage != PS_PART_FINISHED)
			wait = advance_part(shard, request, part);
		if (part->stage != PS_PART_FINISHED && is_overdue(shard, request, part))
			settle_part(request, part, wait);
	}
}

static void
run_stint(void *context, size_t index)
{
	struct ps_shard *shard = context;
	struct ps_stint *stint = &shard->stints[index];

	advance_span(shard, &stint->request, stint->first, stint->end);
}

static bool
has_answer(const struct ps_part *part)
{
	return part->stage >= PS_PART_TO_COMMIT;
}

static void
take_back(struct ps_request *request, const struct ps_stint *stint)
{
	const struct ps_request *done = &stint->request;

	for (size_t i = stint->first; i < stint->end; i++)
		request->parts[i].answer_at += request->reply.size;
	ps_put(&request->reply, done->reply.data, done->reply.size);
	request->reply.failed |= done->reply.failed;
	request->pushed |= done->pushed;
	request->pulled |= done->pulled;
	request->staleness = PS_MAX(request->staleness, done->staleness);
	request->waited_us = PS_MAX(request->waited_us, done->waited_us);
}

static size_t
most_stints(const struct ps_shard *shard)
{
	return (size_t)ps_thread_pool_size(shard->team) * STINTS_A_THREAD;
}

/* Deal out the parts from first on, or return false. */
static bool
share_out(struct ps_shard *shard, struct ps_request *request, size_t first)
{
	size_t parts = request->part_count - first, count = PS_MIN(parts, most_stints(shard));

	for (size_t i = first; i < request->part_count; i++)
		if (has_answer(&request->parts[i]))
			return false; /* it lies in a reply that no stint can change */
	if (!shard->stints && !(shard->stints = calloc(most_stints(shard), sizeof *shard->stints)))
		return false;
	for (size_t i = 0; i < count; i++) {
		struct ps_stint *stint = &shard->stints[i];
		struct ps_buffer reply = stint->request.reply;

		ps_buffer_clear(&reply);
		stint->request = *request;
		stint->request.reply = reply;
		stint->request.sum = &stint->sum;
		stint->first = first + parts * i / count;
		stint->end = first + parts * (i + 1) / count;
	}
	ps_thread_pool_run(shard->team, run_stint, shard, count);
	for (size_t i = 0; i < count; i++)
		take_back(request, &shard->stints[i]);
	return true;
}

bool
ps_parts_advance(struct ps_shard *shard, struct ps_request *request)
{
	size_t first = request->first_open;
	const struct ps_part before = request->parts[first];

	/* If the first part still has to wait, so do the others, and that takes no threads. */
	advance_span(shard, request, first, first + 1);
	if (!shard->team || !request->is_heavy || request->parts[first].stage == before.stage ||
	    !share_out(shard, request, first + 1))
		advance_span(shard, request, first + 1, request->part_count);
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
	for (size_t i = 0; shard->stints && i < most_stints(shard); i++) {
		ps_buffer_free(&shard->stints[i].request.reply);
		ps_aggregator_free(&shard->stints[i].sum);
	}
	free(shard->stints);
}
