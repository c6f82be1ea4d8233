/* A cluster's status, worked into the figures that are shown.  One that is not known is NaN. */
#ifndef PS_STAT_SNAPSHOT_H
#define PS_STAT_SNAPSHOT_H

#include <math.h>

#include "client/admin/control.h"
#include "wire/metrics/counters.h"

/* The median, the 90th and the 99th percentile. */
enum ps_percentile {
	PS_P50,
	PS_P90,
	PS_P99,
	PS_PERCENTILES
};

struct ps_stat_shard {
	uint32_t arriving, leaving;                /* copies of ranges, on their way */
	double pushes, pulls, bytes_in, bytes_out; /* a second */
	double latency_seconds[PS_PERCENTILES];
	double busy;    /* the share of its time */
	double awaited; /* the share of the workers' time that they were idle for it alone */
};

struct ps_stat_lane {
	uint32_t worker; /* or PS_NOBODY */
	bool ended;
	double clock, pass, rows;
	double rows_per_second, steps_per_second;
	double seconds, shares[PS_ACTIVITIES]; /* for which it ran; and how that time divides */
	double total_seconds[PS_ACTIVITIES];   /* since the job began */
};

struct ps_stat_table {
	double keys, nonzeros;
	bool is_estimate; /* the non-zeros are */
	struct ps_hot_key hot[PS_HOT_KEYS];
};

enum ps_bottleneck {
	PS_BOTTLENECK_NONE,
	PS_BOTTLENECK_INPUT,
	PS_BOTTLENECK_COMPUTING,
	PS_BOTTLENECK_NETWORK,
	PS_BOTTLENECK_SHARD,
	PS_BOTTLENECK_STRAGGLER,
	PS_BOTTLENECKS
};

struct ps_diagnosis {
	enum ps_bottleneck bound;
	uint32_t shard, worker; /* the one at fault, or PS_NOBODY */
	char text[200];
};

/* Rates, shares and percentiles are over the interval.  Once a job has ended, those of its lanes
 * and its diagnosis are over all of it. */
struct ps_stat_snapshot {
	const struct ps_cluster_status *status;
	double interval_seconds; /* NaN: the job so far */
	bool has_history;        /* the status's is of the present job */
	bool is_whole_job;       /* the lanes' figures are */

	struct ps_stat_shard *shards; /* indexed as the status's */
	struct ps_stat_lane *lanes;   /* these two as its view's */
	struct ps_stat_table *tables;

	uint32_t shards_up; /* those that are up or draining, and answered */
	uint32_t workers_up, underreplicated_ranges;
	double longest_seconds;     /* for which any lane ran */
	double pushes, rows, steps; /* each counted once */
	double rows_per_second, recent_loss, progress, seconds_left;
	double shares[PS_ACTIVITIES], staleness[PS_PERCENTILES];
	struct ps_diagnosis diagnosis;
};

/* Both statuses have the shards' counters, and `status` is borrowed.  `earlier` starts the
 * interval, and may be NULL. The caller frees the snapshot, even after a failure. */
int ps_stat_snapshot_make(struct ps_stat_snapshot *snapshot, const struct ps_cluster_status *status,
                          const struct ps_cluster_status *earlier, struct ps_error *err);
void ps_stat_snapshot_free(struct ps_stat_snapshot *snapshot);

/* NaN unless the whole is above 0. */
static inline double
ps_ratio(double part, double whole)
{
	return whole > 0 ? part / whole : NAN;
}

/* diagnosis.c */
void ps_diagnose(struct ps_stat_snapshot *snapshot);
const char *ps_bottleneck_name(enum ps_bottleneck bound);

#endif
