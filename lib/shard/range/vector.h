/* What PS_REQUEST_VECTOR does to one range. */
#ifndef PS_SHARD_RANGE_VECTOR_H
#define PS_SHARD_RANGE_VECTOR_H

#include "shard/range/range.h"
#include "store/table/vector.h"

/* Set *slices to the states that the request would store, which are borrowed from *rows. */
enum ps_outcome ps_range_combine(const struct ps_range *range, const struct ps_vector_args *ask,
                                 struct ps_new_rows *rows, struct ps_slices *slices);

/* Append the payload of a request that only reads. */
enum ps_outcome ps_range_measure(const struct ps_range *range, const struct ps_vector_args *ask,
                                 struct ps_buffer *reply);

#endif
