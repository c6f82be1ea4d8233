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
	type =
	    ps_filtered_request_get(request->body, &request->exchange, &shard->cache, &plain, err);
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
	struct ps_part_replies answers = { request->staleness,
		                           calloc(request->part_count, sizeof *answers.items),
		                           request->part_count };
	struct ps_buffer filtered = { .failed = request->reply.failed || !answers.items };
	struct ps_bytes plain = ps_buffer_bytes(&request->reply);

	for (size_t i = 0; !filtered.failed && i < answers.count; i++) {
		plain.at = request->parts[i].answer_at;
		ps_part_reply_get(&plain, &answers.items[i]);
	}
	ps_header_put(&filtered, request->header);
	if (!filtered.failed)
		ps_filtered_reply_put(&filtered, &answers, &request->exchange, &shard->cache,
		                      ps_random(&shard->stamps) | UINT64_C(1) << 63);
	free(answers.items);
	ps_buffer_free(&request->reply);
	request->reply = filtered;
}
