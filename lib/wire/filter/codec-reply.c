/* A filtered reply: the parts that are not done, then the values of those that are. */
#include "wire/filter/private.h"

static size_t
put_outcomes(struct ps_buffer *out, const struct ps_part_replies *replies)
{
	struct ps_buffer indices = { 0 };
	size_t open;

	for (size_t i = 0; i < replies->count; i++)
		if (replies->items[i].outcome != PS_PART_DONE)
			ps_put_u32(&indices, (uint32_t)i);
	open = indices.size / sizeof(uint32_t);
	out->failed |= indices.failed;
	ps_indices_put(out, (const void *)indices.data, open, replies->count);
	for (size_t i = 0; i < replies->count; i++)
		if (replies->items[i].outcome != PS_PART_DONE)
			ps_put_varint(out, replies->items[i].outcome);
	ps_buffer_free(&indices);
	return open;
}

static size_t
get_outcomes(struct ps_bytes *in, struct ps_part_replies *replies)
{
	struct ps_buffer indices = { 0 };
	size_t open = ps_indices_get(in, &indices, replies->count);
	const uint32_t *index = (const void *)indices.data;

	for (size_t i = 0; i < replies->count; i++)
		replies->items[i].outcome = PS_PART_DONE;
	for (size_t i = 0; i < open; i++)
		replies->items[index[i]].outcome = (uint32_t)ps_get_varint(in, UINT32_MAX);
	ps_buffer_free(&indices);
	return open;
}

static size_t
payload_size(const struct ps_part_reply *reply)
{
	return reply->outcome == PS_PART_DONE ? reply->payload.size : 0;
}

static size_t
count_values(const struct ps_part_replies *replies)
{
	size_t size = 0;

	for (size_t i = 0; i < replies->count; i++)
		size += payload_size(&replies->items[i]);
	return size / sizeof(float);
}

void
ps_filtered_reply_put(struct ps_buffer *out, const struct ps_part_replies *replies,
                      const struct ps_filter_context *context, struct ps_cache *cache,
                      uint64_t stamp)
{
	size_t start = ps_compressed_begin(out), count = count_values(replies), open;
	struct ps_buffer values = { 0 };

	ps_put_varint(out, replies->staleness);
	open = put_outcomes(out, replies);
	if (!ps_put_space(&values, count * sizeof(float))) {
		out->failed = true;
		return;
	}
	values.size = 0;
	for (size_t i = 0; i < replies->count; i++)
		ps_put(&values, replies->items[i].payload.data, payload_size(&replies->items[i]));
	if (context->filters & PS_FILTER_GRAIN)
		ps_round_to_grain((void *)values.data, count, context->grain);
	if (context->filters & PS_FILTER_CHANGES && open == 0)
		ps_changes_put(out, &values, context, cache, stamp);
	else
		ps_items_put(out, values.data, count, sizeof(float), context->filters);
	ps_buffer_free(&values);
	ps_compressed_end(out, start, context->filters);
}

static void
put_plain(struct ps_buffer *out, const struct ps_part_replies *replies, const unsigned char *values)
{
	ps_put_u64(out, replies->staleness);
	for (const struct ps_part_reply *a = replies->items; a < replies->items + replies->count;
	     a++) {
		size_t at = ps_part_reply_begin(out, a->range);

		ps_put(out, values, payload_size(a));
		values += payload_size(a);
		ps_part_reply_end(out, at);
		ps_part_reply_set(out, at, a->outcome);
	}
}

static void
restore(struct ps_bytes *in, struct ps_part_replies *replies, struct ps_filter_context *context,
        struct ps_buffer *plain, struct ps_savings *savings)
{
	struct ps_buffer uncached = { 0 }, *values = &context->base;
	size_t open, start;

	replies->staleness = ps_get_varint(in, UINT64_MAX);
	open = get_outcomes(in, replies);
	start = in->at;
	if (context->filters & PS_FILTER_CHANGES && open == 0) {
		ps_changes_get(in, count_values(replies), context, savings);
	} else {
		values = &uncached;
		ps_items_get(in, values, count_values(replies), sizeof(float), context->filters);
		ps_saved(savings, PS_FIGURE_SAVED_BY_ZEROS, values->size, in->at - start);
	}
	if (ps_bytes_done(in))
		put_plain(plain, replies, values->data);
	ps_buffer_free(&uncached);
}

int
ps_filtered_reply_get(struct ps_bytes in, struct ps_part_replies *replies,
                      struct ps_filter_context *context, struct ps_cache *cache,
                      struct ps_buffer *plain, double figures[PS_FIGURES], struct ps_error *err)
{
	struct ps_savings savings = { figures, 0 };
	struct ps_buffer room = { 0 };
	struct ps_bytes body = ps_compressed_get(in, &room);
	size_t header = plain->size, size = in.size - in.at;

	restore(&body, replies, context, plain, &savings);
	ps_buffer_free(&room);
	if (!ps_bytes_done(&body))
		return ps_fail(err, "malformed filtered reply");
	if (context->stamp)
		ps_cache_store(cache, context->pull_key, &context->base, context->stamp);
	if (body.size >= size)
		ps_saved(&savings, PS_FIGURE_SAVED_BY_LZ4, 1 + body.size, size);
	ps_savings_close(&savings, plain->size - header, size);
	return plain->failed ? ps_fail_memory(err) : 0;
}
