/* What the files of the shard's core share. */
#ifndef PS_SHARD_CORE_H
#define PS_SHARD_CORE_H

#include <stdatomic.h>

#include "base/sort.h"
#include "base/thread-pool.h"
#include "shard/meter.h"
#include "shard/range/range.h"
#include "shard/shard.h"
#include "store/file/checkpoint.h"
#include "wire/filter/codec.h"
#include "wire/proto/report.h"
#include "wire/session.h"

/* The keys of a lane's pull, kept so that its push need not send or find them again. */
struct ps_pulled_keys {
	uint64_t token, clock;
	struct ps_buffer slices; /* their values are the hints */
};

/* Some tables of a push, which came ahead of it and count for nothing without it. */
struct ps_early_push {
	uint64_t token, clock;
	uint32_t number; /* a clock that is computed again may give other values */
	struct ps_buffer slices;
};

/* What a primary keeps for a lane.  None of it is replicated: the lane resends. */
struct ps_inbox {
	bool holds_push; /* at staleness 0, until every lane has pushed the step */
	struct ps_lane_state after;
	struct ps_buffer push;
	struct ps_early_push piece;
	struct ps_pulled_keys
	    pulled[2]; /* by the clock's parity: the next pull may overtake a push */
};

/* A snapshot on its way to a joiner, at either end. */
struct ps_transfer {
	struct ps_buffer snapshot;
	uint64_t received; /* at the primary */
	uint64_t updates;  /* how many it includes */
	bool started, loaded;
};

/* This shard's copy of a range. */
struct ps_replica {
	struct ps_range range;
	struct ps_placement placement;
	bool primary;

	uint64_t stable;       /* every copy has this many updates, so they may be acknowledged */
	struct ps_buffer *log; /* the last updates, for copies that lack them */
	size_t log_count, log_capacity;
	uint64_t acked[PS_MAX_COPIES]; /* by place in the chain, the joiner last */
	struct ps_transfer transfer;
	bool ready;
	int64_t epoch_us; /* when its placement last changed */

	struct ps_inbox *inboxes; /* one for each lane, made on first use */
	uint32_t inbox_count, arrived;

	uint64_t cut_due; /* a checkpoint's serial: nothing changes until it is written */
	struct ps_piece unsynced, piece;
	bool loaded;
};

struct ps_peer {
	struct ps_link link;
	struct ps_shard *shard;
	uint32_t id;
	struct ps_buffer message;
	int64_t retry_us, asked_us; /* asked_us: since when it owes an answer, or PS_NEVER */
};

/* Memory for summing a step. */
struct ps_aggregator {
	struct ps_slice *slices;
	struct ps_lane_advance *advances;
	struct ps_sort_item *items;
	uint64_t *positions;
	float *values;
	size_t slice_capacity, advance_capacity, item_capacity, position_capacity, value_capacity;
};

struct ps_request {
	struct ps_request *next;
	void *ticket;
	struct ps_buffer message, reply;
	struct ps_header header;
	struct ps_bytes body;
	int64_t arrived_us, waited_us;
	int64_t taken_us; /* by the meter's clock */

	bool filtered;
	struct ps_filter_context exchange;

	struct ps_request_args ask;
	struct ps_part *parts; /* NULL until the shard has the sender's view */
	size_t part_count, part_capacity, first_open;
	uint64_t staleness;
	bool pushed, pulled;
	bool is_heavy; /* worth several threads, and no range comes in it twice */
	struct ps_aggregator *sum;
};

struct ps_part {
	struct ps_part_head head;
	size_t push_at, pull_at; /* in the request's message */
	enum {
		PS_PART_TO_PUSH,
		PS_PART_TO_PULL,
		PS_PART_TO_COMMIT,
		PS_PART_FINISHED
	} stage;
	uint64_t updates; /* what must be stable before the answer goes */
	size_t answer_at;
};

struct ps_shard {
	struct ps_node node;
	struct ps_net *net;
	struct ps_session session;
	struct ps_shard_config config;
	struct ps_shard_report report;
	struct ps_error failure;
	uint32_t id, generation;
	struct ps_range_env layout;

	struct ps_replica **by_range; /* NULL where it has no copy */
	struct ps_replica **held;
	uint32_t range_count, held_count;
	struct ps_peer **peers; /* by id */
	size_t peer_capacity, snapshot_bytes;

	struct ps_request *parked, **parked_end;
	int64_t asked_us;
	int64_t ask_again_us; /* the manager, after a refusal */
	struct ps_shard_stats meter;
	struct ps_manifest manifest;
	struct ps_aggregator sum;
	struct ps_update_space decoded;
	struct ps_cache cache;
	uint64_t stamps; /* the state of their generator */

	/* Beside its own ranges and the pool, a stint changes only these three. */
	atomic_bool stirred;  /* something that a parked request may wait for has happened */
	atomic_bool has_news; /* for the manager */
	atomic_bool out_of_memory;
	struct ps_thread_pool *team;
	struct ps_stint *stints;
};

static inline void
ps_shard_out_of_memory(struct ps_shard *shard)
{
	if (!atomic_exchange(&shard->out_of_memory, true))
		(void)ps_fail_memory(&shard->failure);
}

/* replicas.c */
void ps_replicas_follow_view(struct ps_shard *shard);
void ps_replicas_free(struct ps_shard *shard);

/* request.c */
void ps_requests_receive(struct ps_node *node, void *ticket, struct ps_buffer *message);
int64_t ps_requests_tick(struct ps_shard *shard);
void ps_requests_free(struct ps_shard *shard);

static inline int64_t
ps_request_age_us(const struct ps_shard *shard, const struct ps_request *request)
{
	return shard->net->now_us - request->arrived_us;
}

/* dispatch.c: return whether every part is settled. */
bool ps_parts_advance(struct ps_shard *shard, struct ps_request *request);
void ps_shard_tasks_free(struct ps_shard *shard);

/* filtering.c: make a request plain, and return its type; or 0 if it names a key list that is
 * not kept here. */
int ps_request_unfilter(struct ps_shard *shard, struct ps_request *request, struct ps_error *err);
void ps_reply_filter(struct ps_shard *shard, struct ps_request *request);

/* handlers.c: take a part as far as it can go; what it returns is final but for PS_PART_NOT_YET. */
enum ps_outcome ps_part_push(struct ps_shard *shard, struct ps_replica *h,
                             struct ps_request *request, const struct ps_part *part);
enum ps_outcome ps_part_pull(struct ps_shard *shard, struct ps_replica *h,
                             struct ps_request *request, const struct ps_part *part);
enum ps_outcome ps_slices_admit(const struct ps_shard *shard, const struct ps_range *range,
                                const struct ps_slices *slices, bool states);

/* step.c */
enum ps_outcome ps_step_push(struct ps_shard *shard, struct ps_replica *h,
                             struct ps_request *request, const struct ps_part_head *head,
                             struct ps_slices *push);
enum ps_outcome ps_step_pull(struct ps_shard *shard, struct ps_replica *h,
                             struct ps_request *request, struct ps_slices *pull);
void ps_inboxes_free(struct ps_replica *h);

/* aggregate.c: the held pushes of a step as one update, added in lane order. */
int ps_aggregate_step(struct ps_aggregator *space, const struct ps_replica *h,
                      struct ps_slices *sum, struct ps_update *update);
void ps_aggregator_free(struct ps_aggregator *space);

/* primary.c */
void ps_primary_apply(struct ps_shard *shard, struct ps_replica *h, const struct ps_update *update);
void ps_primary_confirm(struct ps_shard *shard, struct ps_replica *h);
void ps_chain_restart(struct ps_shard *shard, struct ps_replica *h);
uint32_t ps_chain_unreachable(const struct ps_shard *shard, const struct ps_replica *h);
int64_t ps_chains_tick(struct ps_shard *shard);
void ps_peers_free(struct ps_shard *shard);

/* follower.c */
int ps_follower_receive(struct ps_shard *shard, struct ps_request *request, struct ps_error *err);

/* log.c: the updates after the first ps_log_start are in the log. */
uint64_t ps_log_start(const struct ps_replica *h);
struct ps_buffer *ps_log_append(struct ps_replica *h);
void ps_log_truncate(struct ps_replica *h, uint64_t updates);
void ps_transfer_end(struct ps_shard *shard, struct ps_replica *h);

/* The records of PS_REQUEST_REPLICATE and of its reply. */
enum ps_record_kind {
	PS_RECORD_UPDATES,
	PS_RECORD_CHUNK,
	PS_RECORD_REFUSED
};

/* checkpoint.c: write or load one range of a checkpoint; return whether there was any to do. */
bool ps_shard_checkpoint_tick(struct ps_shard *shard);

#endif
