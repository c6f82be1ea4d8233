/* What each kind of request does to one range. */
#include "base/util.h"
#include "shard/core.h"
#include "shard/range/vector.h"

static void
get_slices(const struct ps_request *request, size_t at, struct ps_slices *slices)
{
	struct ps_bytes in = ps_buffer_bytes(&request->message);

	in.at = at;
	ps_slices_get(&in, slices);
}

enum ps_outcome
ps_slices_admit(const struct ps_shard *shard, const struct ps_range *range,
                const struct ps_slices *slices, bool states)
{
	bool full = ps_arena_bytes(shard->layout.pool) > shard->config.memory_limit;

	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++) {
		const struct ps_range_table *table = ps_range_table(range, s->table);

		if (!table || s->width != (states ? table->state_width : table->width))
			return PS_PART_NO_TABLE;
		if (full && !ps_rows_contain(table->rows, s->positions, s->count))
			return PS_PART_FULL;
	}
	return PS_PART_DONE;
}

static enum ps_outcome
push_unclocked(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
               const struct ps_slices *slices)
{
	const struct ps_request_args *ask = &request->ask;
	bool states = ask->type != PS_REQUEST_PUSH;
	struct ps_update update = { .kind = states ? PS_UPDATE_PUT : PS_UPDATE_PUSH,
		                    .token = ask->token,
		                    .sequence = ask->sequence,
		                    .counts = !states && ask->first_range == h->range.number,
		                    .slices = slices };
	enum ps_outcome outcome;

	if (ps_range_has_push(&h->range, ask->token, ask->sequence))
		return PS_PART_DONE;
	outcome = ps_slices_admit(shard, &h->range, slices, states);
	if (outcome == PS_PART_DONE) {
		ps_primary_apply(shard, h, &update);
		request->pushed = true;
	}
	return outcome;
}

/* The results are replicated, not the sum to do: a replica may already have dropped an operand. */
static enum ps_outcome
change_vector(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request)
{
	const struct ps_request_args *ask = &request->ask;
	struct ps_new_rows rows = { 0 };
	struct ps_slices slices;
	enum ps_outcome outcome;

	if (ps_range_has_push(&h->range, ask->token, ask->sequence))
		return PS_PART_DONE;
	outcome = ps_range_combine(&h->range, &ask->vector, &rows, &slices);
	if (outcome == PS_PART_DONE)
		outcome = push_unclocked(shard, h, request, &slices);
	ps_buffer_free(&rows.positions);
	ps_buffer_free(&rows.states);
	return outcome;
}

static bool
only_writes(const struct ps_request_args *ask)
{
	return ask->type == PS_REQUEST_PUSH || ask->type == PS_REQUEST_PUT ||
	       (ask->type == PS_REQUEST_VECTOR && ask->vector.verb != PS_VECTOR_MEASURE);
}

enum ps_outcome
ps_part_push(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
             const struct ps_part *part)
{
	struct ps_slices slices;

	get_slices(request, part->push_at, &slices);
	if (request->ask.type == PS_REQUEST_STEP)
		return ps_step_push(shard, h, request, &part->head, &slices);
	if (!only_writes(&request->ask))
		return PS_PART_DONE;
	if (request->ask.type == PS_REQUEST_VECTOR)
		return change_vector(shard, h, request);
	return push_unclocked(shard, h, request, &slices);
}

/* Whether the tables exist, and their rows would fit the reply. */
static enum ps_outcome
admit_pull(const struct ps_range *range, const struct ps_slices *slices, size_t size)
{
	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++) {
		const struct ps_range_table *table = ps_range_table(range, s->table);

		if (!table)
			return PS_PART_NO_TABLE;
		size += (size_t)s->count * table->width * sizeof(float);
	}
	return size < PS_MAX_MESSAGE ? PS_PART_DONE : PS_PART_RESEND;
}

static void
pull_unclocked(const struct ps_range *range, const struct ps_slices *slices, bool stored_only,
               struct ps_buffer *reply)
{
	for (const struct ps_slice *s = slices->items; s < slices->items + slices->count; s++) {
		const struct ps_range_table *table = ps_range_table(range, s->table);
		float *weights =
		    ps_put_space(reply, (size_t)s->count * table->width * sizeof *weights);

		if (weights && stored_only)
			ps_rows_read(table->rows, s->positions, s->count, weights);
		else if (weights)
			ps_rows_pull(table->rows, s->positions, s->count, weights, NULL);
	}
}

/* The payload is the keys, then their states. */
static enum ps_outcome
scan(const struct ps_range *range, const struct ps_request_args *ask, uint64_t first_key,
     struct ps_buffer *reply)
{
	const struct ps_range_table *table = ps_range_table(range, ask->table);
	size_t limit, state_size;
	uint64_t *keys;
	int64_t count;

	if (!table)
		return PS_PART_NO_TABLE;
	limit = PS_MIN(ask->limit, ps_rows_count(table->rows) + 1);
	state_size = table->state_width * sizeof(float);
	if (reply->size + limit * (sizeof *keys + state_size) >= PS_MAX_MESSAGE)
		return PS_PART_RESEND;
	keys = ps_put_space(reply, limit * (sizeof *keys + state_size));
	count = keys ? ps_rows_scan(
	                   table->rows,
	                   &(struct ps_scan_page){ first_key, ask->last_key, limit, ask->token },
	                   keys, (float *)(keys + limit))
	             : -1;
	if (count < 0)
		return PS_PART_AGAIN;
	memmove(keys + count, keys + limit, (size_t)count * state_size);
	reply->size -= (limit - (size_t)count) * (sizeof *keys + state_size);
	return PS_PART_DONE;
}

static enum ps_outcome
tell_standing(const struct ps_range *range, const struct ps_request_args *ask,
              struct ps_buffer *reply)
{
	struct ps_lane_state total = { 0 };

	if (ask->job != range->job || (ask->lane >= range->lane_count && ask->lane != PS_ALL_LANES))
		return PS_PART_AGAIN;
	for (uint32_t i = 0; ask->lane == PS_ALL_LANES && i < range->lane_count; i++) {
		total.cursor.rows += range->lanes[i].cursor.rows;
		total.cursor.run_steps += range->lanes[i].cursor.run_steps;
		total.cursor.loss += range->lanes[i].cursor.loss;
		total.cursor.weight += range->lanes[i].cursor.weight;
	}
	ps_lane_state_put_counted(reply,
	                          ask->lane == PS_ALL_LANES ? &total : &range->lanes[ask->lane]);
	return PS_PART_DONE;
}

enum ps_outcome
ps_part_pull(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
             const struct ps_part *part)
{
	const struct ps_request_args *ask = &request->ask;
	struct ps_slices slices;
	enum ps_outcome outcome;

	get_slices(request, part->pull_at, &slices);
	outcome = admit_pull(&h->range, &slices, request->reply.size);
	if (outcome != PS_PART_DONE || only_writes(ask))
		return outcome;
	if (ask->type == PS_REQUEST_STEP)
		return ps_step_pull(shard, h, request, &slices);
	/* No clock vouches for these reads, so the replicas must. */
	ps_primary_confirm(shard, h);
	if (ask->type == PS_REQUEST_LANE)
		return tell_standing(&h->range, ask, &request->reply);
	request->pulled = true;
	if (ask->type == PS_REQUEST_SCAN)
		return scan(&h->range, ask, part->head.first_key, &request->reply);
	if (ask->type == PS_REQUEST_VECTOR)
		return ps_range_measure(&h->range, &ask->vector, &request->reply);
	pull_unclocked(&h->range, &slices, ask->stored_only, &request->reply);
	return PS_PART_DONE;
}
