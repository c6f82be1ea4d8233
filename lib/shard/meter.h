/* What a shard counts for whoever watches it.  Without a clock it only counts requests. */
#ifndef PS_SHARD_METER_H
#define PS_SHARD_METER_H

#include "shard/hot-keys.h"

struct ps_request;
struct ps_shard;

struct ps_shard_stats {
	int64_t (*on_tick)(struct ps_node *node); /* the shard's own */
	int64_t started_us, entered_us;
	struct ps_workload total, before_job, of_job;
	uint32_t job; /* the last that it saw running */
	bool job_runs;
	struct ps_hot_key_sketch heat;
};

/* Stand between the shard's node and its net, to see how long each call takes. */
void ps_meter_start(struct ps_shard *shard);
void ps_shard_stats_follow_view(struct ps_shard *shard);

/* Count a request that has been answered. */
void ps_shard_stats_count(struct ps_shard *shard, const struct ps_request *request);

/* Fill in the two workloads. */
void ps_meter_read(struct ps_shard *shard, struct ps_counters *counters);

/* stats.c: the reply to PS_REQUEST_COUNTERS. */
void ps_shard_stats_put(struct ps_shard *shard, struct ps_buffer *out);

#endif
