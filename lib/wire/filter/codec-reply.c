/* A filtered reply: the parts that are not done, then the values of those that are. */
#include "base/util.h"
#include "wire/filter/private.h"

static size_t
put_outcomes(struct ps_buffer *out, const struct ps_part_replies *answers)
{
	struct ps_buffer places = { 0 };
	size_t open;

	for (size_t i = 0; i < answers->count; i++)
		if (answers->items[i].outcome != PS_PART_DONE)
			ps_put_u32(&places, (uint32_t)i);
	open = places.size / sizeof(uint32_t);
	out->failed |= places.failed;
	ps_indices_put(out, (const void *)places.data, open, answers->count);
	for (size_t i = 0; i < answers->count; i++)
		if (answers->items[i].outcome != PS_PART_DONE)
			ps_put_varint(out, answers->items[i].outcome);
	ps_buffer_free(&places);
	return open;
}

static size_t
get_outcomes(struct ps_bytes *in, struct ps_part_replies *answers)
{
	struct ps_buffer places = { 0 };
	size_t open = ps_indices_get(in, &places, answers->count);
	const uint32_t *place = (const void *)places.data;

	for (size_t i = 0; i < answers->count; i++)
		answers->items[i].outcome = PS_PART_DONE;
	for (size_t i = 0; i < open; i++)
		answers->items[place[i]].outcome = (uint32_t)ps_get_varint(in, UINT32_MAX);
	ps_buffer_free(&places);
	return open;
}

static size_t
payload_size(const struct ps_part_reply *answer)
{
	return answer->outcome == PS_PART_DONE ? answer->payload.size : 0;
}

static size_t
count_values(const struct ps_part_replies *answers)
{
	size_t size = 0;

	for (size_t i = 0; i < answers->count; i++)
		size += payload_size(&answers->items[i]);
	return size / sizeof(float);
}

void
ps_filtered_reply_put(struct ps_buffer *out, const struct ps_part_replies *answers,
                      const struct ps_filter_context *exchange, struct ps_cache *cache,
                      uint64_t stamp)
{
	size_t start = ps_compressed_begin(out), count = count_values(answers), open;
	struct ps_buffer values = { 0 };

	ps_put_varint(out, answers->staleness);
	open = put_outcomes(out, answers);
	if (!ps_put_space(&values, count * sizeof(float))) {
		out->failed = true;
		return;
	}
	values.size = 0;
	for (size_t i = 0; i < answers->count; i++)
		ps_put(&values, answers->items[i].payload.data, payload_size(&answers->items[i]));
	if (exchange->filters & PS_FILTER_GRAIN)
		ps_round_to_grain((void *)values.data, count, exchange->grain);
	if (exchange->filters & PS_FILTER_CHANGES && open == 0)
		ps_changes_put(out, &values, exchange, cache, stamp);
	else
		ps_items_put(out, values.data, count, sizeof(float), exchange->filters);
	ps_buffer_free(&values);
	ps_compressed_end(out, start, exchange->filters);
}

static void
put_plain(struct ps_buffer *out, const struct ps_part_replies *answers, const unsigned char *values)
{
	ps_put_u64(out, answers->staleness);
	for (const struct ps_part_reply *a = answers->items; a < answers->items + answers->count;
	     a++) {
		size_t at = ps_part_reply_begin(out, a->range);

		ps_put(out, values, payload_size(a));
		values += payload_size(a);
		ps_part_reply_end(out, at);
		ps_part_reply_set(out, at, a->outcome);
	}
}

static void
restore(struct ps_bytes *in, struct ps_part_replies *answers, struct ps_filter_context *exchange,
        struct ps_buffer *plain, struct ps_savings *savings)
{
	struct ps_buffer passing = { 0 }, *values = &exchange->held;
	size_t open, start;

	answers->staleness = ps_get_varint(in, UINT64_MAX);
	open = get_outcomes(in, answers);
	start = in->at;
	if (exchange->filters & PS_FILTER_CHANGES && open == 0) {
		ps_changes_get(in, count_values(answers), exchange, savings);
	} else {
		values = &passing;
		ps_items_get(in, values, count_values(answers), sizeof(float), exchange->filters);
		ps_saved(savings, PS_FIGURE_SAVED_BY_ZEROS, values->size, in->at - start);
	}
	if (ps_bytes_done(in))
		put_plain(plain, answers, values->data);
	ps_buffer_free(&passing);
}

int
ps_filtered_reply_get(struct ps_bytes in, struct ps_part_replies *answers,
                      struct ps_filter_context *exchange, struct ps_cache *cache,
                      struct ps_buffer *plain, double figures[PS_FIGURES], struct ps_error *err)
{
	struct ps_savings savings = { figures, 0 };
	struct ps_buffer room = { 0 };
	struct ps_bytes body = ps_compressed_get(in, &room);
	size_t header = plain->size, size = in.size - in.at;

	restore(&body, answers, exchange, plain, &savings);
	ps_buffer_free(&room);
	if (!ps_bytes_done(&body))
		return ps_fail(err, "malformed filtered reply");
	if (exchange->stamp)
		ps_cache_store(cache, exchange->pulled, &exchange->held, exchange->stamp);
	if (body.size >= size)
		ps_saved(&savings, PS_FIGURE_SAVED_BY_LZ4, 1 + body.size, size);
	ps_savings_close(&savings, plain->size - header, size);
	return plain->failed ? ps_fail_memory(err) : 0;
}
