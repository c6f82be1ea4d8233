/* A request's life: checked, parked until each of its parts is finished, and answered. */
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/util.h"
#include "shard/core.h"

enum {
	TASK_BYTES = 24 << 10, /* in and out: about what it costs to hand work to a thread */
	USUAL_PARTS = 64
};

static void
free_request(struct ps_request *request)
{
	ps_buffer_free(&request->message);
	ps_buffer_free(&request->reply);
	free(request->parts);
	free(request->slices);
	free(request);
}

/* Make a request plain, and return its type; or 0 if it names a key list that is not cached. */
static int
unfilter_request(struct ps_shard *shard, struct ps_request *request, struct ps_error *err)
{
	struct ps_buffer plain = { 0 };
	size_t body_at;
	int type;

	ps_header_put(&plain, request->header);
	body_at = plain.size;
	type = ps_filtered_request_get(request->body, &request->filter, &shard->cache, &plain, err);
	ps_buffer_free(&request->message);
	request->message = plain;
	request->body = ps_buffer_bytes(&plain);
	request->body.at = body_at;
	request->header.type = (uint8_t)type;
	request->filtered = true;
	return type;
}

static void
filter_reply(struct ps_shard *shard, struct ps_request *request)
{
	struct ps_part_replies replies = { request->staleness,
		                           calloc(request->part_count, sizeof *replies.items),
		                           request->part_count };
	struct ps_buffer filtered = { .failed = request->reply.failed || !replies.items };
	struct ps_bytes plain = ps_buffer_bytes(&request->reply);

	for (size_t i = 0; !filtered.failed && i < replies.count; i++) {
		plain.at = request->parts[i].reply_at;
		ps_part_reply_get(&plain, &replies.items[i]);
	}
	ps_header_put(&filtered, request->header);
	if (!filtered.failed)
		ps_filtered_reply_put(&filtered, &replies, &request->filter, &shard->cache,
		                      ps_random(&shard->stamps) | UINT64_C(1) << 63);
	free(replies.items);
	ps_buffer_free(&request->reply);
	request->reply = filtered;
}

static void
send_reply(struct ps_shard *shard, struct ps_request *request, enum ps_message_type type)
{
	struct ps_message_header header = ps_session_header(&shard->session, type);

	if (request->filtered && type == PS_REPLY_OK)
		filter_reply(shard, request);
	header.waited_us = (uint32_t)request->waited_us;
	ps_header_patch(&request->reply, header);
	/* A shard that has failed may be short of an update: it must acknowledge nothing. */
	request->reply.failed |= shard->failure.kind != 0;
	ps_shard_stats_count(shard, request);
	ps_net_reply(shard->net, request->ticket, &request->reply);
}

static void
refuse(struct ps_shard *shard, struct ps_request *request, const struct ps_error *error)
{
	ps_error_reply(&request->reply, error);
	ps_net_reply(shard->net, request->ticket, &request->reply);
}

/* Read a part's push or its pull, and add it to the request's slices. */
static int
read_slices(struct ps_request *request, bool of_pull, struct ps_slices *slices)
{
	bool may_omit_keys = !of_pull && request->header.type == PS_REQUEST_STEP;

	(request->args.by_reference ? ps_slices_get_references : ps_slices_get)(&request->body,
	                                                                        slices);
	if (PS_RESERVE(request->slices, request->slice_capacity,
	               PS_MAX(request->slice_count + slices->count, 2 * USUAL_PARTS + 2)) < 0)
		return -1;
	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++) {
		request->body.failed |=
		    (s->width == 0) != of_pull || (!s->positions && !may_omit_keys);
		request->slices[request->slice_count++] = *s;
		request->size += s->count * ((s->positions ? sizeof *s->positions : 0) +
		                             s->width * sizeof *s->values);
	}
	return 0;
}

/* The most bytes that the reply to a part with this pull will take, if it is only rows. */
static size_t
part_reply_size(const struct ps_shard *shard, struct ps_request *request,
                const struct ps_slices *pull)
{
	const struct ps_request_args *args = &request->args;
	const struct ps_view *view = &shard->session.view;
	size_t size = PS_PART_REPLY_HEAD;

	for (uint32_t t = 0; t < view->table_count; t++) {
		const struct ps_slice *s = ps_slices_find(pull, view->tables[t].id);

		if (s)
			*(s->destination ? &request->size : &size) +=
			    (size_t)s->count * view->tables[t].width * sizeof(float);
		if (args->type == PS_REQUEST_SCAN && view->tables[t].id == args->table)
			size +=
			    args->limit * (sizeof(uint64_t) +
			                   ps_state_width(&shard->env.specs[t]) * sizeof(float));
	}
	return ps_padded(PS_MIN(size, PS_MAX_MESSAGE));
}

static int
read_part(const struct ps_shard *shard, struct ps_request *request)
{
	struct ps_slices slices;
	struct ps_part *part;

	if (PS_RESERVE(request->parts, request->part_capacity,
	               PS_MAX(request->part_count + 1, USUAL_PARTS)) < 0)
		return -1;
	part = &request->parts[request->part_count++];
	ps_part_head_get(&request->body, request->header.type, &part->head);
	part->first_slice = request->slice_count;
	if (read_slices(request, false, &slices) < 0)
		return -1;
	part->pushes = slices.count;
	if (read_slices(request, true, &slices) < 0)
		return -1;
	part->pulls = slices.count;
	part->reply_size = part_reply_size(shard, request, &slices);
	/* What comes by reference is this process's own, and was checked when it was read. */
	request->body.failed |=
	    !request->args.by_reference &&
	    !ps_slices_in_range(request->slices + part->first_slice, part->pushes + part->pulls,
	                        part->head.range, shard->session.view.range_bits);
	return 0;
}

static int
read_parts(const struct ps_shard *shard, struct ps_request *request, struct ps_error *err)
{
	struct ps_bytes *in = &request->body;
	size_t reply_size = 0;
	bool ascending = true;

	ps_request_args_get(in, request->header.type, &request->args);
	in->failed |= request->args.by_reference && !shard->net->has_hung_up;
	if (in->failed)
		return ps_message_check(in, err);
	ps_put_u64(&request->reply, 0); /* the staleness */
	do {
		const struct ps_part *part;

		if (read_part(shard, request) < 0)
			return ps_fail_memory(err);
		part = &request->parts[request->part_count - 1];
		reply_size += part->reply_size;
		ascending &= part == request->parts || part->head.range > part[-1].head.range;
	} while (!in->failed && in->at < in->size);
	if (in->failed || reply_size >= PS_MAX_MESSAGE)
		return ps_message_check(in, err);
	if (ascending)
		request->tasks = request->header.type == PS_REQUEST_VECTOR
		                     ? request->part_count
		                     : (request->size + reply_size) / TASK_BYTES;
	ps_net_reserve_reply(shard->net, request->ticket, &request->reply, reply_size);
	return 0;
}

/* Return 1 when the reply is whole, 0 to wait. */
static int
serve(struct ps_shard *shard, struct ps_request *request, struct ps_error *err)
{
	uint8_t type = request->header.type;

	if (type == PS_REQUEST_COUNTERS) {
		ps_shard_stats_put(shard, &request->reply);
		return 1;
	}
	if (type == PS_REQUEST_REPLICATE)
		return ps_follower_receive(shard, request, err) < 0 ? -1 : 1;
	if (type < PS_REQUEST_PUSH || type > PS_REQUEST_VECTOR)
		return ps_fail(err, "this is a shard's address, not a manager's");
	if (shard->failure.kind)
		return 0;
	if (!request->parts && read_parts(shard, request, err) < 0)
		return -1;
	return ps_parts_advance(shard, request);
}

/* Return whether the request has been answered. */
static bool
advance(struct ps_shard *shard, struct ps_request *request)
{
	const struct ps_view *view = &shard->session.view;
	bool overdue = ps_request_age_us(shard, request) >= PS_SHARD_PARK_US;
	struct ps_error error;
	int served;

	if (shard->net->has_hung_up && shard->net->has_hung_up(shard->net, request->ticket)) {
		shard->net->reply(shard->net, request->ticket, NULL);
		return true;
	}
	/* Until our view is as new as the sender's, we may not know its tables or our ranges. */
	if (shard->id == PS_NOBODY || view->version < request->header.version ||
	    (request->header.cluster && request->header.cluster != view->cluster)) {
		if (overdue)
			send_reply(shard, request, PS_REPLY_LATER);
		return overdue;
	}
	served = serve(shard, request, &error);
	if (served < 0)
		refuse(shard, request, &error);
	if (served > 0)
		send_reply(shard, request, PS_REPLY_OK);
	return served != 0;
}

/* Read the header and undo any filters.  Return whether the request has been answered. */
static bool
reply_if_unreadable(struct ps_shard *shard, struct ps_request *request)
{
	uint64_t cluster = shard->session.view.cluster;
	struct ps_error error;
	int plain = 1;

	if (ps_header_get(&request->body, cluster, &request->header, &error) < 0)
		plain = -1;
	else if (request->header.type == PS_REQUEST_FILTERED)
		plain = unfilter_request(shard, request, &error);
	if (plain < 0)
		refuse(shard, request, &error);
	else
		shard->requested_us = request->arrived_us;
	if (plain == 0)
		send_reply(shard, request, PS_REPLY_LATER);
	return plain <= 0;
}

void
ps_requests_receive(struct ps_shard *shard, void *ticket, struct ps_buffer *message,
                    int64_t clock_us)
{
	struct ps_request *request = shard->failure.kind ? NULL : calloc(1, sizeof *request);

	if (!request) {
		ps_buffer_free(message);
		shard->net->reply(shard->net, ticket, NULL);
		return;
	}
	request->ticket = ticket;
	request->aggregator = &shard->aggregator;
	request->message = *message;
	request->body = ps_buffer_bytes(message);
	request->arrived_us = shard->net->now_us;
	request->clock_us = clock_us;
	ps_header_put(&request->reply, request->header);
	if (reply_if_unreadable(shard, request) || advance(shard, request)) {
		free_request(request);
		return;
	}
	*shard->parked_end = request;
	shard->parked_end = &request->next;
}

int64_t
ps_requests_tick(struct ps_shard *shard)
{
	int64_t next_us = PS_NEVER;
	bool retry_parked = shard->retry_parked;

	shard->retry_parked = false;
	/* The oldest come first, so unless something happened only the head can be due. */
	for (struct ps_request **link = &shard->parked, *request; (request = *link);) {
		bool overdue = ps_request_age_us(shard, request) >= PS_SHARD_PARK_US;
		int64_t due_us =
		    request->arrived_us + (overdue ? PS_REPLICAS_PARK_US : PS_SHARD_PARK_US);

		if (!retry_parked && !overdue)
			return PS_MIN(next_us, due_us);
		if (!advance(shard, request)) {
			next_us = PS_MIN(next_us, due_us);
			link = &request->next;
			continue;
		}
		if (!(*link = request->next))
			shard->parked_end = link;
		free_request(request);
	}
	return next_us;
}

void
ps_requests_free(struct ps_shard *shard)
{
	for (struct ps_request *request; (request = shard->parked);) {
		shard->parked = request->next;
		shard->net->reply(shard->net, request->ticket, NULL);
		free_request(request);
	}
}
