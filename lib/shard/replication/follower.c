/* The half of replication that runs on a range's other copies, and on its joiner. */
#include <assert.h>

#include "base/util.h"
#include "shard/core.h"

struct record {
	uint32_t range, epoch;
	uint64_t kind;
	uint64_t total;  /* updates: how many are committed; a chunk: the snapshot's size */
	uint64_t offset; /* how many updates, or bytes, come before this */
	struct ps_bytes data;
};

static void
get_record(struct ps_bytes *in, struct record *record)
{
	uint64_t size;

	record->range = ps_get_u32(in);
	record->epoch = ps_get_u32(in);
	record->kind = ps_get_u64(in);
	record->total = ps_get_u64(in);
	record->offset = ps_get_u64(in);
	size = ps_get_u64(in);
	record->data = ps_bytes_of(ps_get_array(in, size, 1), size);
	in->failed |= size % 8 != 0;
}

/* Refusing other epochs is what keeps a deposed primary from acknowledging anything. */
static bool
from_current_primary(const struct ps_replica *r, const struct record *record)
{
	return record->epoch == r->placement.epoch && !r->primary;
}

static bool
is_valid_update(const struct ps_shard *shard, const struct ps_bytes *data,
                const struct record *record)
{
	const struct ps_slices *slices = &shard->decoded.slices;

	for (uint32_t i = 0; i < slices->count; i++)
		if (!slices->items[i].positions)
			return false;
	return ps_bytes_done(data) &&
	       ps_slices_in_range(slices->items, slices->count, record->range,
	                          shard->session.view.range_bits);
}

static int
apply_update(struct ps_shard *shard, struct ps_replica *r, struct record *record)
{
	struct ps_update update;
	struct ps_buffer *entry;

	assert(!r->primary && record->epoch == r->placement.epoch);
	assert(r->committed <= r->range.updates);
	if (record->offset == r->range.updates) {
		ps_update_get(&record->data, &shard->decoded, &update);
		if (!is_valid_update(shard, &record->data, record))
			return -1;
		/* Kept in case this copy becomes the primary, and a later one lacks it. */
		entry = ps_log_append(r);
		if (entry)
			ps_put(entry, record->data.data, record->data.size);
		if (ps_range_apply(&r->range, &update) < 0 || !entry || entry->failed)
			ps_shard_out_of_memory(shard);
	}
	r->committed = PS_MAX(r->committed, PS_MIN(record->total, r->range.updates));
	ps_log_truncate(r, r->committed);
	return 0;
}

static int
receive_chunk(struct ps_shard *shard, struct ps_replica *r, const struct record *record)
{
	struct ps_transfer *transfer = &r->transfer;
	struct ps_bytes in;
	uint64_t pushes;

	if (transfer->loaded || record->offset != transfer->received)
		return 0;
	ps_put(&transfer->snapshot, record->data.data, record->data.size);
	transfer->received += record->data.size;
	if (transfer->received < record->total && !transfer->snapshot.failed)
		return 0;
	in = ps_buffer_bytes(&transfer->snapshot);
	pushes = ps_get_u64(&in);
	ps_log_truncate(r, UINT64_MAX);
	if (transfer->snapshot.failed || ps_range_load(&r->range, &shard->env, &in) < 0)
		return ps_fail(&shard->failure, "range %u: %s", r->range.number,
		               in.failed ? "its copy arrived damaged" : "out of memory");
	ps_buffer_free(&transfer->snapshot);
	transfer->loaded = true;
	r->range.pushes = pushes;
	r->committed = r->range.updates;
	return 0;
}

static int
receive_record(struct ps_shard *shard, struct record *record, struct ps_buffer *reply)
{
	struct ps_replica *r = ps_shard_replica(shard, record->range);
	bool chunk = record->kind == PS_RECORD_CHUNK;
	bool wanted = r && from_current_primary(r, record);
	bool joiner = wanted && r->placement.joiner == shard->id;

	wanted = wanted && (chunk ? joiner : !joiner || r->transfer.loaded);
	if (wanted &&
	    (chunk ? receive_chunk(shard, r, record) : apply_update(shard, r, record)) < 0)
		return -1;
	ps_put_u32(reply, record->range);
	ps_put_u32(reply, record->epoch);
	ps_put_u32(reply, wanted ? (uint32_t)record->kind : PS_RECORD_REFUSED);
	ps_put_u64(reply, !wanted ? 0 : chunk ? r->transfer.received : r->range.updates);
	return 0;
}

int
ps_follower_receive(struct ps_shard *shard, struct ps_request *request, struct ps_error *err)
{
	struct ps_bytes *in = &request->body;
	struct record record;

	while (!in->failed && in->at < in->size && !shard->failure.kind) {
		get_record(in, &record);
		if (in->failed || record.kind > PS_RECORD_CHUNK ||
		    receive_record(shard, &record, &request->reply) < 0)
			in->failed = true;
	}
	return ps_message_check(in, err);
}
