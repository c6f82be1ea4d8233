/* A shard's reply to PS_REQUEST_COUNTERS. */
#ifndef PS_WIRE_METRICS_COUNTERS_H
#define PS_WIRE_METRICS_COUNTERS_H

#include "wire/proto/request.h"

enum {
	PS_HOT_KEYS = 8,
	PS_BUCKETS = 240 /* the last takes all that 32 bits cannot hold */
};

/* Counts of values.  Those below 16 have a bucket each; above, a doubling has eight. */
struct ps_histogram {
	uint64_t sum, counts[PS_BUCKETS];
};

size_t ps_bucket_of(uint64_t value);
void ps_histogram_count(struct ps_histogram *h, uint64_t value);
void ps_histogram_add(struct ps_histogram *h, const struct ps_histogram *other);
void ps_histogram_subtract(struct ps_histogram *h, const struct ps_histogram *earlier);

/* How many values lie in the buckets before this one. */
uint64_t ps_histogram_below(const struct ps_histogram *h, size_t bucket);

/* The top of the first bucket by which this share of the values is reached; NaN if it has none. */
double ps_histogram_quantile(const struct ps_histogram *h, double share);

/* What one shard did over some time.  It is sent as raw bytes. */
struct ps_workload {
	uint64_t elapsed_us, busy_us, pushes, pulls, bytes_in, bytes_out;
	struct ps_histogram latency_us, staleness;
};

struct ps_hot_key {
	uint64_t key;
	double share; /* of the shard's requests to its table; 0: no key */
};

/* A table, over the ranges that the shard is the primary of. */
struct ps_table_count {
	uint32_t id;
	uint64_t keys;
	uint64_t sampled, nonzeros; /* rows looked at, and their weights that are not 0 */
	struct ps_hot_key hot[PS_HOT_KEYS];
};

/* Each push is counted by one range alone, and by every copy of that. */
struct ps_range_count {
	uint32_t range;
	uint64_t pushes;
};

struct ps_counters {
	uint64_t keys, memory, refused;
	uint64_t lag_updates, lag_us;  /* what its replicas lack, and for how long they have */
	struct ps_workload total, job; /* job: while the last one ran; without one, the total */
	uint32_t range_count, table_count;
	struct ps_range_count *ranges;
	struct ps_table_count *tables;

	/* From its copy of range 0, if it has one. */
	uint32_t job_number, lane_count;
	uint64_t updates;
	struct ps_lane_state *lanes;
};

void ps_workload_subtract(struct ps_workload *later, const struct ps_workload *earlier);

/* Put a key in its place in a list that has the hottest first, if it is hot enough. */
void ps_hot_keys_offer(struct ps_hot_key hot[PS_HOT_KEYS], struct ps_hot_key key);

/* The caller frees what ps_counters_get fills, even if in->failed is set. */
PS_CODED(ps_counters)
void ps_counters_free(struct ps_counters *counters);

#endif
