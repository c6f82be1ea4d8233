/* The manager's reply to PS_REQUEST_HISTORY: what has happened, and where a job's time has gone. */
#ifndef PS_WIRE_METRICS_HISTORY_H
#define PS_WIRE_METRICS_HISTORY_H

#include "wire/metrics/step-stats.h"
#include "wire/proto/view.h"

#define PS_NO_INTERVALS UINT64_MAX

enum {
	PS_MAX_HISTORY_POINTS = 1024,
	PS_HISTORY_EVENT_SIZE = 200
};

/* A join, a failure, a lane that moved, or a job's new phase. */
struct ps_history_event {
	uint64_t date_us;
	bool is_failure;
	char text[PS_HISTORY_EVENT_SIZE];
};

/* The job at one moment.  It is sent as raw bytes. */
struct ps_history_point {
	double date_us, shards_up, workers_up;
	double progress; /* from 0 to 1; NaN if a pipe hides it */
	double rows, loss, weight, steps, bytes_pushed, bytes_pulled; /* these are sums so far */
	double spent_us[PS_ACTIVITIES];
};

struct ps_history {
	uint64_t date_us, refused;
	uint32_t event_count;
	struct ps_history_event *events; /* the oldest first */

	/* The rest is of the last job that got as far as running; 0 if there is none. */
	uint32_t job;
	char name[PS_LABEL_SIZE];
	uint32_t point_count, lane_count, shard_count;
	struct ps_history_point *points;
	struct ps_lane_time *lanes;
	uint64_t running_us, *awaited_us; /* over all workers; the second by shard id */
	bool timeline_truncated;
	struct ps_buffer intervals; /* from the first that was asked for, as many as fit a reply */
};

/* The caller frees what ps_history_get fills, even if in->failed is set. */
PS_CODED(ps_history)
void ps_history_free(struct ps_history *history);

#endif
