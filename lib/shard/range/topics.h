/*
 * A range's part in a topic model.  Lanes push only their tokens' topics, and the range works out
 * the counts from those.  So the two always agree, whichever worker's push came first.
 */
#ifndef PS_SHARD_RANGE_TOPICS_H
#define PS_SHARD_RANGE_TOPICS_H

#include "shard/range/range.h"

/* Bring the counts up to date with pages that are about to replace those stored.
 * Return -1 when memory runs out. */
int ps_topics_recount(const struct ps_range *range, const struct ps_slice *pages);

/* Append the sparse rows of a pull's words; with undone, as they were before the last step. */
void ps_topics_read(const struct ps_range *range, const struct ps_slice *pull, bool undone,
                    struct ps_buffer *out);

#endif
