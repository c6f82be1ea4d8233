/* The replication log: the updates that some other copy may still lack. */
#include <assert.h>

#include "base/array.h"
#include "shard/core.h"

uint64_t
ps_log_start(const struct ps_replica *r)
{
	assert(r->log_count <= r->range.updates);
	return r->range.updates - r->log_count;
}

struct ps_buffer *
ps_log_append(struct ps_replica *r)
{
	if (PS_RESERVE(r->log, r->log_capacity, r->log_count + 1) < 0)
		return NULL;
	r->log[r->log_count] = (struct ps_buffer){ 0 };
	return &r->log[r->log_count++];
}

void
ps_log_truncate(struct ps_replica *r, uint64_t updates)
{
	size_t count = r->log_count;

	if (updates < r->range.updates)
		count = updates > ps_log_start(r) ? updates - ps_log_start(r) : 0;
	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++)
		ps_buffer_free(&r->log[i]);
	r->log_count -= count;
	memmove(r->log, r->log + count, r->log_count * sizeof *r->log);
}

void
ps_transfer_end(struct ps_shard *shard, struct ps_replica *r)
{
	if (r->primary)
		shard->snapshot_bytes -= r->transfer.snapshot.size;
	ps_buffer_free(&r->transfer.snapshot);
	r->transfer = (struct ps_transfer){ 0 };
}
