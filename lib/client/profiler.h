/*
 * Dividing each lane's time among the activities of wire/metrics/step-stats.h.  It needs no help
 * from the learner: a worker computes unless it sleeps for want of a message, and a lane that has
 * no step under way while it sleeps can only be short of rows.
 */
#ifndef PS_CLIENT_PROFILER_H
#define PS_CLIENT_PROFILER_H

#include <ps/client.h>

#include "client/rpc/op.h"
#include "wire/metrics/step-stats.h"

struct ps_stint;

/* Zero it to start.  When memory runs out it only tells less. */
struct ps_profiler {
	struct ps_stint *stints; /* one for each lane that this worker has run */
	size_t stint_count, stint_capacity;
	uint64_t running_us, *awaited_us;
	size_t awaited_count, awaited_capacity;

	int64_t charged_us, reported_us; /* by the client's clock */
	int64_t asleep_us;               /* by the net's */
	bool asleep;
	uint32_t awaited; /* the one shard that it sleeps for, or PS_NOBODY */

	struct ps_buffer intervals; /* those that the manager may not have */
	uint64_t first_interval;
};

/* The op is borrowed until ps_profiler_leave. */
void ps_profiler_start_lane(struct ps_client *c, uint32_t lane, struct ps_op *op);
void ps_profiler_stop_lane(struct ps_client *c, uint32_t lane);

/* The lane was found at this cursor, or is about to push its way there. */
void ps_profiler_count(struct ps_client *c, uint32_t lane, const struct ps_cursor *reached);

/* Around each turn of the net. */
void ps_profiler_before_poll(struct ps_client *c, bool may_sleep);
void ps_profiler_after_poll(struct ps_client *c);

/* Append the timesheet. */
void ps_profiler_report(struct ps_client *c, struct ps_buffer *out);

/* The worker is about to leave its job. */
void ps_profiler_leave(struct ps_client *c);

#endif
