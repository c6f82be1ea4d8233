/* What each kind of request does to one range. */
#include "base/util.h"
#include "shard/core.h"

static enum ps_outcome
push_unclocked(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
               const struct ps_slices *slices)
{
	const struct ps_request_args *args = &request->args;
	bool states = args->type != PS_REQUEST_PUSH;
	struct ps_update update = { .kind = states ? PS_UPDATE_PUT : PS_UPDATE_PUSH,
		                    .token = args->token,
		                    .sequence = args->sequence,
		                    .counts = !states && args->first_range == r->range.number,
		                    .slices = slices };
	enum ps_outcome outcome;

	if (ps_range_has_push(&r->range, args->token, args->sequence))
		return PS_PART_DONE;
	outcome = ps_range_admit(&r->range, slices, states, ps_shard_is_full(shard));
	if (outcome == PS_PART_DONE) {
		ps_primary_apply(shard, r, &update);
		request->pushed = true;
	}
	return outcome;
}

/* The results are replicated, not the operation: a replica may already have dropped an operand. */
static enum ps_outcome
change_vector(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request)
{
	const struct ps_request_args *args = &request->args;
	struct ps_new_rows rows = { 0 };
	struct ps_slices slices;
	enum ps_outcome outcome;

	if (ps_range_has_push(&r->range, args->token, args->sequence))
		return PS_PART_DONE;
	outcome = ps_range_combine(&r->range, &args->vector, &rows, &slices);
	if (outcome == PS_PART_DONE)
		outcome = push_unclocked(shard, r, request, &slices);
	ps_buffer_free(&rows.positions);
	ps_buffer_free(&rows.states);
	return outcome;
}

static bool
only_writes(const struct ps_request_args *args)
{
	return args->type == PS_REQUEST_PUSH || args->type == PS_REQUEST_PUT ||
	       (args->type == PS_REQUEST_VECTOR && args->vector.op != PS_VECTOR_MEASURE);
}

enum ps_outcome
ps_part_push(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
             const struct ps_part *part)
{
	struct ps_slices slices;

	ps_part_slices(request, part, false, &slices);
	if (request->args.type == PS_REQUEST_STEP)
		return ps_step_push(shard, r, request, &part->head, &slices);
	if (!only_writes(&request->args))
		return PS_PART_DONE;
	if (request->args.type == PS_REQUEST_VECTOR)
		return change_vector(shard, r, request);
	return push_unclocked(shard, r, request, &slices);
}

/* Whether the tables exist, and their rows would fit the reply. */
static enum ps_outcome
check_pull(const struct ps_range *range, const struct ps_slices *slices, size_t size)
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
scan(const struct ps_range *range, const struct ps_request_args *args, uint64_t first_key,
     struct ps_buffer *reply)
{
	const struct ps_range_table *table = ps_range_table(range, args->table);
	size_t limit, state_size;
	uint64_t *keys;
	int64_t count;

	if (!table)
		return PS_PART_NO_TABLE;
	limit = PS_MIN(args->limit, ps_rows_count(table->rows) + 1);
	state_size = table->state_width * sizeof(float);
	if (reply->size + limit * (sizeof *keys + state_size) >= PS_MAX_MESSAGE)
		return PS_PART_RESEND;
	keys = ps_put_space(reply, limit * (sizeof *keys + state_size));
	count = keys ? ps_rows_scan(
	                   table->rows,
	                   &(struct ps_scan_page){ first_key, args->last_key, limit, args->token },
	                   keys, (float *)(keys + limit))
	             : -1;
	if (count < 0)
		return PS_PART_AGAIN;
	memmove(keys + count, keys + limit, (size_t)count * state_size);
	reply->size -= (limit - (size_t)count) * (sizeof *keys + state_size);
	return PS_PART_DONE;
}

static enum ps_outcome
read_lane_state(const struct ps_range *range, const struct ps_request_args *args,
                struct ps_buffer *reply)
{
	struct ps_lane_state total = { 0 };

	if (args->job != range->job ||
	    (args->lane >= range->lane_count && args->lane != PS_ALL_LANES))
		return PS_PART_AGAIN;
	for (uint32_t i = 0; args->lane == PS_ALL_LANES && i < range->lane_count; i++) {
		total.cursor.rows += range->lanes[i].cursor.rows;
		total.cursor.run_steps += range->lanes[i].cursor.run_steps;
		total.cursor.loss += range->lanes[i].cursor.loss;
		total.cursor.weight += range->lanes[i].cursor.weight;
	}
	ps_lane_state_code_counted((struct ps_coder){ .out = reply },
	                           args->lane == PS_ALL_LANES ? &total : &range->lanes[args->lane]);
	return PS_PART_DONE;
}

enum ps_outcome
ps_part_pull(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
             const struct ps_part *part)
{
	const struct ps_request_args *args = &request->args;
	struct ps_slices slices;
	enum ps_outcome outcome;

	ps_part_slices(request, part, true, &slices);
	outcome = check_pull(&r->range, &slices, request->reply.size);
	if (outcome != PS_PART_DONE || only_writes(args))
		return outcome;
	if (args->type == PS_REQUEST_STEP)
		return ps_step_pull(shard, r, request, &slices);
	/* No clock shows that these reads are fresh, so the replicas must confirm the primary. */
	ps_primary_confirm(shard, r);
	if (args->type == PS_REQUEST_LANE)
		return read_lane_state(&r->range, args, &request->reply);
	request->pulled = true;
	if (args->type == PS_REQUEST_SCAN)
		return scan(&r->range, args, part->head.first_key, &request->reply);
	if (args->type == PS_REQUEST_VECTOR)
		return ps_range_measure(&r->range, &args->vector, &request->reply);
	pull_unclocked(&r->range, &slices, args->stored_only, &request->reply);
	return PS_PART_DONE;
}
