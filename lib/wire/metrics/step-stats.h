/* Where a worker's time went, as it tells the manager. */
#ifndef PS_WIRE_METRICS_STEP_STATS_H
#define PS_WIRE_METRICS_STEP_STATS_H

#include "wire/proto/coder.h"

enum ps_activity {
	PS_READING,   /* the worker is idle, and the lane has no rows to work on */
	PS_COMPUTING, /* the worker is at work, on any of its lanes */
	PS_NETWORK,   /* it is idle, and the lane's step is under way */
	PS_WAITING,   /* likewise, but a shard holds the step until other lanes catch up */
	PS_ACTIVITIES
};

enum {
	PS_INTERVAL_SIZE = 21, /* encoded */
	PS_INTERVALS_PER_MESSAGE = 1 << 15
};

struct ps_lane_time {
	uint64_t rows, steps; /* the lane's so far, whichever workers took them */
	uint64_t spent_us[PS_ACTIVITIES];
};

/* One span of a lane's timeline. */
struct ps_interval {
	uint64_t date_us;
	uint32_t length_us, worker, lane;
	uint8_t activity;
};

/* All but the intervals count from the start of the job, so a lost report loses nothing. */
struct ps_step_stats {
	uint64_t running_us;     /* for which the worker had a lane */
	struct ps_bytes lanes;   /* a u32 lane and its ps_lane_time, for each that it has run */
	struct ps_bytes awaited; /* a u64 by shard id: microseconds idle for that shard alone */
	uint64_t first_interval; /* how many the worker has recorded before these */
	struct ps_bytes intervals;
};

const char *ps_activity_name(enum ps_activity activity);

/* Read one worker's time on a lane, and add it to that lane's *sum. */
void ps_lane_time_add(struct ps_bytes *in, struct ps_lane_time *sum);

PS_CODED(ps_interval)
PS_CODED(ps_step_stats)

#endif
