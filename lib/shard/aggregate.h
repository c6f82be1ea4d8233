/* Adding the lanes' pushes of one step.  The order is fixed, so the sum's bits are too. */
#ifndef PS_SHARD_AGGREGATE_H
#define PS_SHARD_AGGREGATE_H

#include "base/map.h"
#include "shard/range/range.h"

/* Zero it to start; it keeps its memory from one step to the next. */
struct ps_aggregator {
	struct ps_buffer advances, slices; /* of the pushes so far */
	struct ps_buffer lists, merged[2], ranks, is_started;
	struct ps_map seen;
	struct ps_buffer positions, hints, values; /* of the sum */
};

/* Add each lane's push, in lane order.  Its keys and values are borrowed until the sum is made. */
void ps_aggregator_add(struct ps_aggregator *a, struct ps_lane_advance advance,
                       const struct ps_slices *push);

/* Make them one update, which borrows from `sum` and the aggregator until its next use.  Return -1
 * when memory runs out. */
int ps_aggregator_sum(struct ps_aggregator *a, const struct ps_range *range, struct ps_slices *sum,
                      struct ps_update *update);
void ps_aggregator_free(struct ps_aggregator *a);

#endif
