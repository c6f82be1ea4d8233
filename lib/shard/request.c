/* A request's life: checked, parked until each of its parts is finished, and answered. */
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "shard/core.h"

enum {
	PART_REPLY_OVERHEAD = 32,
	PARALLEL_BYTES = 128 << 10 /* in and out: about what it costs to wake a thread */
};

static void
free_request(struct ps_request *request)
{
	ps_buffer_free(&request->message);
	ps_buffer_free(&request->reply);
	free(request->parts);
	free(request);
}

static void
send_reply(struct ps_shard *shard, struct ps_request *request, enum ps_message_type type)
{
	struct ps_message_header header = ps_session_header(&shard->session, type);

	if (request->filtered && type == PS_REPLY_OK)
		ps_reply_filter(shard, request);
	header.waited_us = (uint32_t)request->waited_us;
	ps_header_patch(&request->reply, header);
	/* A shard that has failed may be short of an update: it must acknowledge nothing. */
	request->reply.failed |= shard->failure.kind != 0;
	ps_net_reply(shard->net, request->ticket, &request->reply);
	ps_shard_stats_count(shard, request);
}

static void
refuse(struct ps_shard *shard, struct ps_request *request, const struct ps_error *error)
{
	ps_error_reply(&request->reply, error);
	ps_net_reply(shard->net, request->ticket, &request->reply);
}

static bool
check_slices(struct ps_bytes *in, uint32_t range, unsigned range_bits, bool pulling,
             bool may_omit_keys)
{
	struct ps_slices slices;

	ps_slices_get(in, &slices);
	for (uint32_t i = 0; i < slices.count; i++)
		if ((slices.items[i].width == 0) != pulling ||
		    (!slices.items[i].positions && !may_omit_keys))
			return false;
	return !in->failed && ps_slices_in_range(&slices, range, range_bits);
}

/* About the bytes that the reply to a pull at this offset will take. */
static size_t
pull_reply_size(const struct ps_shard *shard, struct ps_bytes in, size_t at)
{
	const struct ps_view *view = &shard->session.view;
	struct ps_slices slices;
	size_t size = PART_REPLY_OVERHEAD;

	in.at = at;
	ps_slices_get(&in, &slices);
	for (uint32_t t = 0; t < view->table_count; t++) {
		const struct ps_slice *s = ps_slices_find(&slices, view->tables[t].id);

		size += s ? (size_t)s->count * view->tables[t].width * sizeof(float) : 0;
	}
	return size;
}

/* The most that each part of a scan is answered with. */
static size_t
page_size(const struct ps_shard *shard, const struct ps_request_args *args)
{
	const struct ps_view *view = &shard->session.view;

	for (uint32_t t = 0; args->type == PS_REQUEST_SCAN && t < view->table_count; t++)
		if (view->tables[t].id == args->table)
			return args->limit * (sizeof(uint64_t) +
			                      ps_state_width(&shard->env.specs[t]) * sizeof(float));
	return 0;
}

static void
prepare_reply(const struct ps_shard *shard, struct ps_request *request)
{
	const struct ps_part *parts = request->parts;
	size_t size = 0, page = PS_MIN(page_size(shard, &request->args), PS_MAX_MESSAGE);
	bool ascending = true;

	for (size_t i = 0; i < request->part_count; i++) {
		size += pull_reply_size(shard, request->body, parts[i].pull_at) + page;
		ascending &= i == 0 || parts[i].head.range > parts[i - 1].head.range;
	}
	if (size >= PS_MAX_MESSAGE)
		return;
	request->is_parallel = ascending && (request->message.size + size >= PARALLEL_BYTES ||
	                                     request->args.type == PS_REQUEST_VECTOR);
	/* A reply that grew part by part would be copied again and again. */
	if (ps_put_space(&request->reply, size))
		request->reply.size -= size;
}

static int
read_parts(const struct ps_shard *shard, struct ps_request *request, struct ps_error *err)
{
	unsigned bits = shard->session.view.range_bits;
	struct ps_bytes *in = &request->body;
	uint8_t type = request->header.type;

	ps_request_args_get(in, type, &request->args);
	ps_put_u64(&request->reply, 0); /* the staleness */
	do {
		struct ps_part *part;

		if (PS_RESERVE(request->parts, request->part_capacity,
		               (request->part_count | 15) + 1) < 0)
			return ps_fail_memory(err);
		part = &request->parts[request->part_count++];
		ps_part_head_get(in, type, &part->head);
		part->push_at = in->at;
		in->failed =
		    !check_slices(in, part->head.range, bits, false, type == PS_REQUEST_STEP);
		part->pull_at = in->at;
		in->failed = !check_slices(in, part->head.range, bits, true, false);
	} while (!in->failed && in->at < in->size);
	if (!in->failed)
		prepare_reply(shard, request);
	return ps_message_check(in, err);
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
	struct ps_error error;
	int plain = 1;

	if (ps_header_get(&request->body, shard->session.view.cluster, &request->header, &error) <
	    0)
		plain = -1;
	else if (request->header.type == PS_REQUEST_FILTERED)
		plain = ps_request_unfilter(shard, request, &error);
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
