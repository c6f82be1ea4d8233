/* A lane's clocked push and pull, in one range. */
#include <stdlib.h>

#include <ps/client.h>

#include "base/util.h"
#include "shard/core.h"
#include "shard/range/topics.h"
#include "store/rule/rule.h"

void
ps_inboxes_free(struct ps_replica *h)
{
	for (uint32_t i = 0; i < h->inbox_count; i++) {
		ps_buffer_free(&h->inboxes[i].push);
		ps_buffer_free(&h->inboxes[i].piece.slices);
		ps_buffer_free(&h->inboxes[i].pulled[0].slices);
		ps_buffer_free(&h->inboxes[i].pulled[1].slices);
	}
	free(h->inboxes);
	h->inboxes = NULL;
	h->inbox_count = h->arrived = 0;
}

/* The lane's inbox, or NULL if no such lane is running. */
static struct ps_inbox *
find_inbox(const struct ps_shard *shard, struct ps_replica *h, const struct ps_request_args *ask)
{
	if (shard->session.view.job.phase != PS_PHASE_RUNNING || ask->job != h->range.job ||
	    ask->lane >= h->range.lane_count)
		return NULL;
	if (!h->inboxes && (h->inboxes = calloc(h->range.lane_count, sizeof *h->inboxes)))
		h->inbox_count = h->range.lane_count;
	return h->inboxes ? &h->inboxes[ask->lane] : NULL;
}

static void
keep_piece(struct ps_early_push *piece, const struct ps_request_args *ask,
           const struct ps_slices *slices)
{
	piece->token = ask->token;
	piece->clock = ask->push_clock;
	piece->number = ask->piece;
	ps_buffer_clear(&piece->slices);
	ps_slices_put(&piece->slices, slices);
}

/* Give a push the piece that it names; return whether it is whole now. */
static bool
restore_piece(const struct ps_early_push *piece, const struct ps_request_args *ask,
              struct ps_slices *push)
{
	struct ps_slices kept;

	if (!ask->piece || piece->number != ask->piece || piece->token != ask->token ||
	    piece->clock != ask->push_clock || piece->slices.failed)
		return false;
	ps_slices_of(&piece->slices, &kept);
	return ps_slices_merge(push, &kept);
}

/* Give slices that name the lane's pull their keys; return whether all have them now. */
static bool
restore_keys(const struct ps_inbox *inbox, const struct ps_request_args *ask,
             struct ps_slices *push)
{
	const struct ps_pulled_keys *list = &inbox->pulled[ask->push_clock % 2];
	struct ps_slices pulled;

	ps_slices_of(&list->slices, &pulled);
	if (list->token != ask->token || list->clock != ask->push_clock)
		pulled.count = 0;
	for (struct ps_slice *s = push->items; s < push->items + push->count; s++) {
		const struct ps_slice *keys = ps_slices_find(&pulled, s->table);

		if (s->positions)
			continue;
		if (!keys || keys->count != s->count)
			return false;
		s->positions = keys->positions;
		s->hints = (const uint32_t *)keys->values;
	}
	return true;
}

static void
apply_held_step(struct ps_shard *shard, struct ps_replica *h, struct ps_aggregator *space)
{
	struct ps_update update = { .kind = PS_UPDATE_STEP, .job = h->range.job };
	struct ps_slices sum;

	if (ps_aggregate_step(space, h, &sum, &update) < 0) {
		ps_shard_out_of_memory(shard);
		return;
	}
	ps_primary_apply(shard, h, &update);
	for (uint32_t i = 0; i < update.advance_count; i++)
		h->inboxes[update.advances[i].lane].holds_push = false;
	h->arrived = 0;
}

static void
accept_push(struct ps_shard *shard, struct ps_replica *h, const struct ps_request *request,
            const struct ps_slices *push)
{
	const struct ps_request_args *ask = &request->ask;
	struct ps_inbox *inbox = &h->inboxes[ask->lane];
	struct ps_lane_advance advance = { ask->lane, ask->after };
	struct ps_update alone = { .kind = PS_UPDATE_STEP,
		                   .job = ask->job,
		                   .advance_count = 1,
		                   .advances = &advance,
		                   .slices = push };

	if (!h->range.synchronous || h->range.at_floor == 1) {
		ps_primary_apply(shard, h, &alone);
		return;
	}
	ps_buffer_clear(&inbox->push);
	ps_slices_put(&inbox->push, push);
	inbox->after = ask->after;
	inbox->holds_push = true;
	if (inbox->push.failed)
		ps_shard_out_of_memory(shard);
	else if (++h->arrived == h->range.at_floor)
		apply_held_step(shard, h, request->sum);
}

/* This is what makes a push count once, however often it is sent and by whomever. */
static bool
already_taken(const struct ps_lane_state *lane, const struct ps_inbox *inbox, uint64_t clock)
{
	return lane->ended || clock < lane->clock || (clock == lane->clock && inbox->holds_push);
}

enum ps_outcome
ps_step_push(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
             const struct ps_part_head *head, struct ps_slices *push)
{
	const struct ps_request_args *ask = &request->ask;
	struct ps_inbox *inbox = find_inbox(shard, h, ask);
	const struct ps_lane_state *lane;
	enum ps_outcome outcome;

	if (!inbox)
		return PS_PART_AGAIN;
	lane = &h->range.lanes[ask->lane];
	if (!ask->has_push && ask->piece)
		keep_piece(&inbox->piece, ask, push);
	if (!ask->has_push || already_taken(lane, inbox, ask->push_clock))
		return PS_PART_DONE;
	/* Only a deposed primary can lack a push that was acknowledged. */
	if (ask->push_clock > lane->clock)
		return PS_PART_AGAIN;
	/* A lane that leapt may end, or leap again, before the others have left the pass. */
	if (h->range.synchronous && ask->push_clock > h->range.floor)
		return PS_PART_NOT_YET;
	if (head->push_left_out ||
	    (head->lacks_piece && !restore_piece(&inbox->piece, ask, push)) ||
	    !restore_keys(inbox, ask, push))
		return PS_PART_RESEND;
	outcome = ps_slices_admit(shard, &h->range, push, false);
	if (outcome == PS_PART_DONE) {
		accept_push(shard, h, request, push);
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
	const struct ps_table_spec *spec = &shard->layout.specs[table - range->tables];
	const struct ps_slice *before;
	struct ps_slices undo;
	size_t at = 0;

	ps_slices_of(&range->undo, &undo);
	before = ps_slices_find(&undo, pull->table);
	for (size_t i = 0; before && before->width == table->state_width && i < before->count;
	     i++) {
		while (at < pull->count && pull->positions[at] < before->positions[i])
			at++;
		if (at < pull->count && pull->positions[at] == before->positions[i])
			ps_state_weights(spec, before->values + i * before->width, 1,
			                 weights + at * table->width);
	}
}

static void
read_rows(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
          struct ps_slices *pull, bool undone)
{
	const struct ps_request_args *ask = &request->ask;
	struct ps_pulled_keys *list = &h->inboxes[ask->lane].pulled[ask->pull_clock % 2];

	for (struct ps_slice *s = pull->items; s < pull->items + pull->count; s++) {
		s->width = 1; /* room for a hint */
		s->values = NULL;
	}
	list->token = ask->token;
	list->clock = ask->pull_clock;
	ps_buffer_clear(&list->slices);
	ps_slices_put(&list->slices, pull);
	ps_slices_of(&list->slices, pull);
	request->reply.failed |= list->slices.failed;
	for (const struct ps_slice *s = pull->items; s < pull->items + pull->count; s++) {
		const struct ps_range_table *table = ps_range_table(&h->range, s->table);
		float *weights;

		if (ps_rows_spec(table->rows)->rule == &ps_rule_sparse) {
			ps_topics_read(&h->range, s, undone, &request->reply);
			continue;
		}
		weights = ps_put_space(&request->reply,
		                       (size_t)s->count * table->width * sizeof *weights);
		if (weights)
			(undone ? ps_rows_pull_previous : ps_rows_pull)(
			    table->rows, s->positions, s->count, weights, (uint32_t *)s->values);
		if (weights && undone)
			undo_weights(shard, &h->range, s, weights);
	}
}

enum ps_outcome
ps_step_pull(struct ps_shard *shard, struct ps_replica *h, struct ps_request *request,
             struct ps_slices *pull)
{
	const struct ps_request_args *ask = &request->ask;
	const struct ps_range *range = &h->range;
	uint32_t staleness = shard->session.view.job.staleness;
	uint64_t lag = ask->pull_clock - PS_MIN(ask->pull_clock, range->floor);
	bool undone = range->synchronous && range->floor > ask->pull_clock;
	const struct ps_inbox *inbox = find_inbox(shard, h, ask);
	const struct ps_lane_state *lane;

	if (!inbox)
		return PS_PART_AGAIN;
	lane = &range->lanes[ask->lane];
	if (ask->has_push && !lane->ended && lane->clock <= ask->push_clock)
		return inbox->holds_push ? PS_PART_NOT_YET : PS_PART_RESEND;
	if (ask->has_pull && staleness != PS_ASYNCHRONOUS && lag > staleness)
		return PS_PART_NOT_YET;
	if (!ask->has_pull)
		return PS_PART_DONE;
	if (undone && range->undo_clock != ask->pull_clock)
		return PS_PART_BEHIND;
	read_rows(shard, h, request, pull, undone);
	request->staleness = PS_MAX(request->staleness, lag);
	request->pulled = true;
	return PS_PART_DONE;
}
