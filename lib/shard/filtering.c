/* The shard's end of the filters: a request becomes plain on arrival, and its reply filtered. */
#include <stdlib.h>

#include "base/hash.h"
#include "shard/core.h"

int
ps_request_unfilter(struct ps_shard *shard, struct ps_request *request, struct ps_error *err)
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

void
ps_reply_filter(struct ps_shard *shard, struct ps_request *request)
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
