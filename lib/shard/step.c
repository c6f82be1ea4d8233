/* A lane's clocked push and pull, in one range. */
#include <assert.h>
#include <stdlib.h>

#include <ps/client.h>

#include "base/util.h"
#include "shard/core.h"
#include "store/rule/rule.h"

enum {
	INBOXES_AHEAD = 8
};

void
ps_inboxes_free(struct ps_replica *r)
{
	for (uint32_t i = 0; i < r->inbox_count; i++) {
		ps_buffer_free(&r->inboxes[i].push);
		ps_buffer_free(&r->inboxes[i].early.slices);
		ps_buffer_free(&r->inboxes[i].pulled[0].slices);
		ps_buffer_free(&r->inboxes[i].pulled[1].slices);
	}
	free(r->inboxes);
	r->inboxes = NULL;
	r->inbox_count = r->buffered_pushes = 0;
}

/* With many lanes, what a range keeps for one has left the cache by its next step. */
void
ps_step_prefetch(const struct ps_replica *r, uint32_t lane)
{
	if (lane >= r->inbox_count)
		return;
	__builtin_prefetch(&r->range.lanes[lane]);
	ps_prefetch_array(&r->inboxes[lane], sizeof *r->inboxes);
}

/* The lane's inbox, or NULL if no such lane is running. */
static struct ps_inbox *
find_inbox(const struct ps_shard *shard, struct ps_replica *r, const struct ps_request_args *args)
{
	if (shard->session.view.job.phase != PS_PHASE_RUNNING || args->job != r->range.job ||
	    args->lane >= r->range.lane_count)
		return NULL;
	if (!r->inboxes && (r->inboxes = calloc(r->range.lane_count, sizeof *r->inboxes)))
		r->inbox_count = r->range.lane_count;
	assert(!r->inboxes || r->inbox_count == r->range.lane_count);
	return r->inboxes ? &r->inboxes[args->lane] : NULL;
}

/* Point the slices to their copies, or return -1. */
static int
keep_slices(struct ps_kept_slices *kept, uint64_t token, uint64_t clock, struct ps_slices *slices)
{
	kept->token = token;
	kept->clock = clock;
	return ps_slices_store(&kept->slices, slices);
}

static struct ps_kept_slices *
kept_pull(const struct ps_replica *r, struct ps_inbox *inbox, uint64_t clock)
{
	return &inbox->pulled[r->range.synchronous ? 0 : clock % 2];
}

/* Return whether they were kept for this push; if not, there are none. */
static bool
find_kept(const struct ps_kept_slices *kept, const struct ps_request_args *args,
          struct ps_slices *slices)
{
	slices->count = 0;
	if (kept->token != args->token || kept->clock != args->push_clock || kept->slices.failed)
		return false;
	ps_slices_of(&kept->slices, slices);
	return true;
}

/* Add to a push the early one that it names; return whether it is whole now. */
static bool
merge_early_push(const struct ps_inbox *inbox, const struct ps_request_args *args,
                 struct ps_slices *push)
{
	struct ps_slices early;

	return args->early_id && inbox->early_id == args->early_id &&
	       find_kept(&inbox->early, args, &early) && ps_slices_merge(push, &early);
}

/* Give slices that name the lane's pull their keys; return whether all have them now. */
static bool
restore_keys(const struct ps_slices *pulled, struct ps_slices *push)
{
	for (struct ps_slice *s = push->items; s < push->items + push->count; s++) {
		const struct ps_slice *pulled_slice = ps_slices_find(pulled, s->table);

		if (s->positions)
			continue;
		if (!pulled_slice || pulled_slice->count != s->count)
			return false;
		s->positions = pulled_slice->positions;
		s->hints = (const uint32_t *)pulled_slice->values;
	}
	return true;
}

static void
buffer_push(struct ps_shard *shard, struct ps_replica *r, const struct ps_request_args *args,
            struct ps_slices *push)
{
	struct ps_inbox *inbox = &r->inboxes[args->lane];

	for (struct ps_slice *s = push->items; s < push->items + push->count; s++)
		s->positions = s->hints ? NULL : s->positions;
	if (ps_slices_store(&inbox->push, push) < 0)
		ps_shard_out_of_memory(shard);
	inbox->after = args->after;
	inbox->has_buffered_push = true;
	r->buffered_pushes++;
}

/* Apply the step that this push completes. */
static void
apply_buffered_step(struct ps_shard *shard, struct ps_replica *r, const struct ps_request *request,
                    const struct ps_slices *last)
{
	struct ps_update update = { .kind = PS_UPDATE_STEP, .job = r->range.job };
	struct ps_slices push, pulled;

	for (uint32_t lane = 0; lane < r->inbox_count; lane++) {
		struct ps_inbox *inbox = &r->inboxes[lane];
		bool has_keys;

		if (lane + INBOXES_AHEAD < r->inbox_count) {
			__builtin_prefetch(inbox[INBOXES_AHEAD].push.data);
			__builtin_prefetch(kept_pull(r, inbox + INBOXES_AHEAD, 0)->slices.data);
		}
		if (lane == request->args.lane)
			ps_aggregator_add(request->aggregator,
			                  (struct ps_lane_advance){ lane, request->args.after },
			                  last);
		if (!inbox->has_buffered_push)
			continue;
		ps_slices_of(&inbox->push, &push);
		ps_slices_of(&kept_pull(r, inbox, 0)->slices, &pulled);
		has_keys = restore_keys(&pulled, &push);
		assert(has_keys);
		ps_aggregator_add(request->aggregator,
		                  (struct ps_lane_advance){ lane, inbox->after }, &push);
		inbox->has_buffered_push = false;
	}
	if (ps_aggregator_sum(request->aggregator, &r->range, &push, &update) < 0) {
		ps_shard_out_of_memory(shard);
		return;
	}
	assert(update.advance_count == r->buffered_pushes + 1);
	r->buffered_pushes = 0;
	ps_primary_apply(shard, r, &update);
}

static void
accept_push(struct ps_shard *shard, struct ps_replica *r, const struct ps_request *request,
            struct ps_slices *push)
{
	const struct ps_request_args *args = &request->args;
	struct ps_lane_advance advance = { args->lane, args->after };
	struct ps_update alone = { .kind = PS_UPDATE_STEP,
		                   .job = args->job,
		                   .advance_count = 1,
		                   .advances = &advance,
		                   .slices = push };

	assert(args->push_clock == r->range.lanes[args->lane].clock);
	assert(args->after.clock > args->push_clock && !r->inboxes[args->lane].has_buffered_push);
	if (!r->range.synchronous || r->range.at_min_clock == 1)
		ps_primary_apply(shard, r, &alone);
	else if (r->buffered_pushes + 1 < r->range.at_min_clock)
		buffer_push(shard, r, args, push);
	else
		apply_buffered_step(shard, r, request, push);
}

/* This is what makes a push count once, however often it is sent and by whomever. */
static bool
is_duplicate(const struct ps_lane_state *lane, const struct ps_inbox *inbox, uint64_t clock)
{
	return lane->ended || clock < lane->clock ||
	       (clock == lane->clock && inbox->has_buffered_push);
}

enum ps_outcome
ps_step_push(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
             const struct ps_part_head *head, struct ps_slices *push)
{
	const struct ps_request_args *args = &request->args;
	struct ps_inbox *inbox = find_inbox(shard, r, args);
	const struct ps_lane_state *lane;
	struct ps_slices pulled;
	enum ps_outcome outcome;

	if (!inbox)
		return PS_PART_AGAIN;
	lane = &r->range.lanes[args->lane];
	if (!args->has_push && args->early_id) {
		keep_slices(&inbox->early, args->token, args->push_clock, push);
		inbox->early_id = args->early_id;
	}
	if (!args->has_push || is_duplicate(lane, inbox, args->push_clock))
		return PS_PART_DONE;
	/* Only a deposed primary can lack a push that was acknowledged. */
	if (args->push_clock > lane->clock)
		return PS_PART_AGAIN;
	/* A lane that jumped may end, or jump again, before the others have left the pass. */
	if (r->range.synchronous && args->push_clock > r->range.min_clock)
		return PS_PART_NOT_YET;
	find_kept(kept_pull(r, inbox, args->push_clock), args, &pulled);
	if (head->omits_push || (head->omits_early && !merge_early_push(inbox, args, push)) ||
	    !restore_keys(&pulled, push))
		return PS_PART_RESEND;
	outcome = ps_range_admit(&r->range, push, false, ps_shard_is_full(shard));
	if (outcome == PS_PART_DONE) {
		accept_push(shard, r, request, push);
		request->pushed = true;
	}
	return outcome;
}

/* Put back the weights that the last step replaced. */
static void
undo_weights(const struct ps_shard *shard, const struct ps_range *range,
             const struct ps_slice *pull, float *weights)
{
	const struct ps_range_table *table = ps_range_table(range, pull->table);
	const struct ps_table_spec *spec = &shard->env.specs[table - range->tables];
	const struct ps_slice *before;
	struct ps_slices undo;
	size_t at = 0;

	ps_slices_of(&range->undo, &undo);
	before = ps_slices_find(&undo, pull->table);
	for (size_t i = 0;
	     before && before->width >= ps_rows_undo_width(table->rows) && i < before->count; i++) {
		while (at < pull->count && pull->positions[at] < before->positions[i])
			at++;
		if (at < pull->count && pull->positions[at] == before->positions[i])
			ps_state_weights(spec, before->values + i * before->width, 1,
			                 weights + at * table->width);
	}
}

static void
read_rows(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
          struct ps_slices *pull, bool undone)
{
	const struct ps_request_args *args = &request->args;
	struct ps_inbox *inbox = &r->inboxes[args->lane];

	for (struct ps_slice *s = pull->items; s < pull->items + pull->count; s++) {
		s->width = 1; /* room for a hint */
		s->values = NULL;
	}
	/* A push that follows a buffered one at its clock is a duplicate, and needs no keys. */
	if (!inbox->has_buffered_push && keep_slices(kept_pull(r, inbox, args->pull_clock),
	                                             args->token, args->pull_clock, pull) < 0)
		request->reply.failed = true;
	for (const struct ps_slice *s = pull->items; s < pull->items + pull->count; s++) {
		const struct ps_range_table *table = ps_range_table(&r->range, s->table);
		float *weights;

		if (ps_rows_spec(table->rows)->rule == &ps_rule_sparse) {
			ps_topics_read(&r->range, s, undone, &request->reply);
			continue;
		}
		weights = s->destination
		              ? s->destination
		              : ps_put_space(&request->reply,
		                             (size_t)s->count * table->width * sizeof *weights);
		if (weights)
			(undone ? ps_rows_pull_previous : ps_rows_pull)(
			    table->rows, s->positions, s->count, weights, (uint32_t *)s->values);
		if (weights && undone)
			undo_weights(shard, &r->range, s, weights);
	}
}

enum ps_outcome
ps_step_pull(struct ps_shard *shard, struct ps_replica *r, struct ps_request *request,
             struct ps_slices *pull)
{
	const struct ps_request_args *args = &request->args;
	const struct ps_range *range = &r->range;
	uint32_t staleness = shard->session.view.job.staleness;
	uint64_t lag = args->pull_clock - PS_MIN(args->pull_clock, range->min_clock);
	bool undone = range->synchronous && range->min_clock > args->pull_clock;
	const struct ps_inbox *inbox = find_inbox(shard, r, args);
	const struct ps_lane_state *lane;

	if (!inbox)
		return PS_PART_AGAIN;
	lane = &range->lanes[args->lane];
	if (args->has_push && !lane->ended && lane->clock <= args->push_clock)
		return inbox->has_buffered_push ? PS_PART_NOT_YET : PS_PART_RESEND;
	if (args->has_pull && staleness != PS_ASYNCHRONOUS && lag > staleness)
		return PS_PART_NOT_YET;
	if (!args->has_pull)
		return PS_PART_DONE;
	if (undone && range->undo_clock != args->pull_clock)
		return PS_PART_BEHIND;
	read_rows(shard, r, request, pull, undone);
	request->staleness = PS_MAX(request->staleness, lag);
	request->pulled = true;
	return PS_PART_DONE;
}
