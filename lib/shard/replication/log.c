/* What primaries and replicas both keep for other copies: recent updates, and a snapshot. */
#include "base/array.h"
#include "shard/core.h"

uint64_t
ps_log_start(const struct ps_replica *h)
{
	return h->range.updates - h->log_count;
}

struct ps_buffer *
ps_log_append(struct ps_replica *h)
{
	if (PS_RESERVE(h->log, h->log_capacity, h->log_count + 1) < 0)
		return NULL;
	h->log[h->log_count] = (struct ps_buffer){ 0 };
	return &h->log[h->log_count++];
}

void
ps_log_truncate(struct ps_replica *h, uint64_t updates)
{
	size_t count = h->log_count;

	if (updates < h->range.updates)
		count = updates > ps_log_start(h) ? updates - ps_log_start(h) : 0;
	if (count == 0)
		return;
	for (size_t i = 0; i < count; i++)
		ps_buffer_free(&h->log[i]);
	h->log_count -= count;
	memmove(h->log, h->log + count, h->log_count * sizeof *h->log);
}

void
ps_transfer_end(struct ps_shard *shard, struct ps_replica *h)
{
	if (h->primary)
		shard->snapshot_bytes -= h->transfer.snapshot.size;
	ps_buffer_free(&h->transfer.snapshot);
	h->transfer = (struct ps_transfer){ 0 };
}
