/* What the files of the shard's core share. */
#ifndef PS_SHARD_CORE_H
#define PS_SHARD_CORE_H

#include <stdatomic.h>

#include "base/thread-pool.h"
#include "shard/aggregate.h"
#include "shard/hot-keys.h"
#include "shard/range/range.h"
#include "shard/shard.h"
#include "store/file/checkpoint.h"
#include "wire/filter/codec.h"
#include "wire/proto/report.h"
#include "wire/session.h"

/* Slices that a worker has sent, kept so that its push at this clock may leave them out. */
struct ps_kept_slices {
	uint64_t token, clock;
	struct ps_buffer slices;
};

/* What a primary keeps for a lane.  None of it is replicated: the lane resends. */
struct ps_inbox {
	bool has_buffered_push; /* at staleness 0, until every lane has pushed the step */
	struct ps_lane_state after;
	struct ps_buffer
	    push; /* slices; those with no keys have the pull's, which stays as it is */
	struct ps_kept_slices early; /* tables that came before their push, and wait for it */
	uint32_t early_id;           /* a clock that is computed again may give other values */
	/* A pull's keys and hints.  Above staleness 0 a pull may overtake a push, so there are two.
	 */
	struct ps_kept_slices pulled[2];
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

	uint64_t committed;    /* every copy has this many updates, so they may be acknowledged */
	struct ps_buffer *log; /* the last updates, for copies that lack them */
	size_t log_count, log_capacity;
	uint64_t acked[PS_MAX_COPIES]; /* by index in the chain, the joiner last */
	struct ps_transfer transfer;
	bool ready;       /* as in its ps_range_report */
	int64_t epoch_us; /* when its placement last changed */

	struct ps_inbox *inboxes; /* one for each lane, made on first use */
	uint32_t inbox_count, buffered_pushes;

	uint64_t checkpoint_due; /* a checkpoint's serial: nothing changes until it is written */
	struct ps_checkpoint_piece unsynced, piece;
	bool loaded;
};

/* Another shard, as this one sends it updates. */
struct ps_peer {
	struct ps_link link;
	struct ps_shard *shard;
	uint32_t id;
	struct ps_buffer message;
	int64_t retry_us, awaited_since_us; /* the latter is PS_NEVER if it owes no reply */
};

struct ps_request {
	struct ps_request *next;
	void *ticket;
	struct ps_buffer message, reply;
	struct ps_message_header header;
	struct ps_bytes body;
	int64_t arrived_us, waited_us;
	int64_t clock_us; /* its arrival, by ps_shard_clock_us */

	bool filtered;
	struct ps_filter_context filter;

	struct ps_request_args args;
	struct ps_part *parts; /* NULL until the shard has the sender's view */
	size_t part_count, part_capacity, first_open;
	struct ps_slice *slices; /* the parts' pushes and pulls, which borrow from the message */
	size_t slice_count, slice_capacity;
	size_t size; /* of their keys and rows, but for those of the reply */
	uint64_t staleness;
	bool pushed, pulled;
	size_t tasks; /* that it is worth; 0 if a range comes in it twice */
	struct ps_aggregator *aggregator;
};

/* A request's work on one range. */
struct ps_part {
	struct ps_part_head head;
	size_t first_slice; /* of the request's */
	uint32_t pushes, pulls;
	size_t prefetched; /* keys */
	size_t reply_size; /* as expected; it may take more or less */
	enum ps_part_stage {
		PS_PART_TO_PUSH,
		PS_PART_TO_PULL,
		PS_PART_TO_COMMIT,
		PS_PART_FINISHED
	} stage;
	uint64_t updates; /* what must be committed before the reply goes */
	size_t reply_at;
};

/* Without config.clock it only counts requests. */
struct ps_shard_stats {
	int64_t started_us;
	struct ps_workload total, before_job, of_job;
	uint32_t job; /* the last that it saw running */
	bool job_runs;
	struct ps_hot_key_sketch hot_keys;
};

struct ps_shard {
	struct ps_node node;
	struct ps_net *net;
	struct ps_session session;
	struct ps_shard_config config;
	struct ps_shard_report report;
	struct ps_error failure;
	uint32_t id, generation;
	struct ps_range_env env;

	struct ps_replica **by_range; /* NULL where it has no copy */
	struct ps_replica **replicas;
	uint32_t range_count, replica_count;
	struct ps_peer **peers; /* by id */
	size_t peer_capacity, snapshot_bytes;

	struct ps_request *parked, **parked_end;
	int64_t requested_us;     /* when the last request came */
	int64_t manager_retry_us; /* after a refusal */
	struct ps_shard_stats stats;
	struct ps_manifest manifest;
	struct ps_aggregator aggregator;
	struct ps_update_space decoded;
	struct ps_cache cache;
	uint64_t stamps; /* the state of their generator */

	/* Besides its own ranges and the arena, a task changes only these three. */
	atomic_bool retry_parked;   /* something that a parked request may wait for has happened */
	atomic_bool report_changed; /* for the manager */
	atomic_bool out_of_memory;
	struct ps_shard_task *tasks;
};

static inline void
ps_shard_out_of_memory(struct ps_shard *shard)
{
	if (!atomic_exchange(&shard->out_of_memory, true))
		(void)ps_fail_memory(&shard->failure);
}

static inline bool
ps_shard_is_full(const struct ps_shard *shard)
{
	return ps_arena_bytes(shard->env.arena) > shard->config.memory_limit;
}

/* For the counters alone: nothing is decided by this clock. */
static inline int64_t
ps_shard_clock_us(const struct ps_shard *shard)
{
	return shard->config.clock ? shard->config.clock() : shard->net->now_us;
}

/* NULL if the shard has no copy of that range. */
static inline struct ps_replica *
ps_shard_replica(const struct ps_shard *shard, uint32_t range)
{
	return range < shard->range_count ? shard->by_range[range] : NULL;
}

static inline int64_t
ps_request_age_us(const struct ps_shard *shard, const struct ps_request *request)
{
	return shard->net->now_us - request->arrived_us;
}

static inline void
ps_part_slices(const struct ps_request *request, const struct ps_part *part, bool of_pull,
               struct ps_slices *slices)
{
	size_t first = part->first_slice + (of_pull ? part->pushes : 0);

	slices->count = of_pull ? part->pulls : part->pushes;
	for (uint32_t i = 0; i < slices->count; i++)
		slices->items[i] = request->slices[first + i];
}

/* request.c */
void ps_requests_receive(struct ps_shard *shard, void *ticket, struct ps_buffer *message,
                         int64_t clock_us);
int64_t ps_requests_tick(struct ps_shard *shard);
void ps_requests_free(struct ps_shard *shard);

/* dispatch.c: return whether every part is finished. */
bool ps_parts_advance(struct ps_shard *shard, struct ps_request *request);
void ps_shard_tasks_free(struct ps_shard *shard);

/* handlers.c: the outcome is final, but for PS_PART_NOT_YET. */
enum ps_outcome ps_part_push(struct ps_shard *shard, struct ps_replica *r,
                             struct ps_request *request, const struct ps_part *part);
enum ps_outcome ps_part_pull(struct ps_shard *shard, struct ps_replica *r,
                             struct ps_request *request, const struct ps_part *part);

/* step.c */
enum ps_outcome ps_step_push(struct ps_shard *shard, struct ps_replica *r,
                             struct ps_request *request, const struct ps_part_head *head,
                             struct ps_slices *push);
enum ps_outcome ps_step_pull(struct ps_shard *shard, struct ps_replica *r,
                             struct ps_request *request, struct ps_slices *pull);
void ps_step_prefetch(const struct ps_replica *r, uint32_t lane);
void ps_inboxes_free(struct ps_replica *r);

/* checkpoint.c: write or load one range of a checkpoint; return whether there was any to do. */
bool ps_shard_checkpoint_tick(struct ps_shard *shard);

/* stats.c: count a request that has been answered; put the reply to PS_REQUEST_COUNTERS. */
void ps_shard_stats_count(struct ps_shard *shard, const struct ps_request *request);
void ps_shard_stats_put(struct ps_shard *shard, struct ps_buffer *out);
void ps_shard_stats_follow_view(struct ps_shard *shard);

/* replication/replicas.c */
void ps_replicas_follow_view(struct ps_shard *shard);
void ps_replicas_free(struct ps_shard *shard);

/* replication/primary.c */
void ps_primary_apply(struct ps_shard *shard, struct ps_replica *r, const struct ps_update *update);
void ps_primary_confirm(struct ps_shard *shard, struct ps_replica *r);
void ps_chain_restart(struct ps_shard *shard, struct ps_replica *r);
uint32_t ps_chain_unreachable(const struct ps_shard *shard, const struct ps_replica *r);
int64_t ps_chains_tick(struct ps_shard *shard);
void ps_peers_free(struct ps_shard *shard);

/* replication/follower.c */
int ps_follower_receive(struct ps_shard *shard, struct ps_request *request, struct ps_error *err);

/* replication/log.c: the updates after the first ps_log_start are in the log. */
uint64_t ps_log_start(const struct ps_replica *r);
struct ps_buffer *ps_log_append(struct ps_replica *r);
void ps_log_truncate(struct ps_replica *r, uint64_t updates);
void ps_transfer_end(struct ps_shard *shard, struct ps_replica *r);

/* The records of PS_REQUEST_REPLICATE and of its reply. */
enum ps_record_kind {
	PS_RECORD_UPDATES,
	PS_RECORD_CHUNK,
	PS_RECORD_REFUSED
};

#endif
