/* A replica's and a joiner's half of replication. */
#include "base/util.h"
#include "shard/core.h"

struct record {
	uint32_t range, epoch;
	uint64_t kind;
	uint64_t whole; /* updates: how many are stable; a chunk: the snapshot's size */
	uint64_t place; /* how many updates, or bytes, come before this */
	struct ps_bytes data;
};

static void
get_record(struct ps_bytes *in, struct record *record)
{
	uint64_t size;

	record->range = ps_get_u32(in);
	record->epoch = ps_get_u32(in);
	record->kind = ps_get_u64(in);
	record->whole = ps_get_u64(in);
	record->place = ps_get_u64(in);
	size = ps_get_u64(in);
	record->data = ps_bytes_of(ps_get_array(in, size, 1), size);
	in->failed |= size % 8 != 0;
}

/* Refusing other epochs is what keeps a deposed primary from acknowledging anything. */
static bool
from_present_primary(const struct ps_replica *h, const struct record *record)
{
	return record->epoch == h->placement.epoch && !h->primary;
}

static bool
whole_update(const struct ps_shard *shard, const struct ps_bytes *data, const struct record *record)
{
	const struct ps_slices *slices = &shard->decoded.slices;

	for (uint32_t i = 0; i < slices->count; i++)
		if (!slices->items[i].positions)
			return false;
	return ps_bytes_done(data) &&
	       ps_slices_in_range(slices, record->range, shard->session.view.range_bits);
}

static int
take_update(struct ps_shard *shard, struct ps_replica *h, struct record *record)
{
	struct ps_update update;
	struct ps_buffer *entry;

	if (record->place == h->range.updates) {
		ps_update_get(&record->data, &shard->decoded, &update);
		if (!whole_update(shard, &record->data, record))
			return -1;
		/* Kept in case this copy becomes the primary, and a later one lacks it. */
		entry = ps_log_append(h);
		if (entry)
			ps_put(entry, record->data.data, record->data.size);
		if (!entry || entry->failed || ps_range_apply(&h->range, &update) < 0)
			ps_shard_out_of_memory(shard);
	}
	h->stable = PS_MAX(h->stable, PS_MIN(record->whole, h->range.updates));
	ps_log_truncate(h, h->stable);
	return 0;
}

static int
take_chunk(struct ps_shard *shard, struct ps_replica *h, const struct record *record)
{
	struct ps_transfer *transfer = &h->transfer;
	struct ps_bytes in;
	uint64_t pushes;

	if (transfer->loaded || record->place != transfer->received)
		return 0;
	ps_put(&transfer->snapshot, record->data.data, record->data.size);
	transfer->received += record->data.size;
	if (transfer->received < record->whole && !transfer->snapshot.failed)
		return 0;
	in = ps_buffer_bytes(&transfer->snapshot);
	pushes = ps_get_u64(&in);
	if (transfer->snapshot.failed || ps_range_load(&h->range, &shard->layout, &in) < 0)
		return ps_fail(&shard->failure, "range %u: %s", h->range.number,
		               in.failed ? "its copy arrived damaged" : "out of memory");
	ps_buffer_free(&transfer->snapshot);
	transfer->loaded = true;
	h->range.pushes = pushes;
	h->stable = h->range.updates;
	return 0;
}

static int
take_record(struct ps_shard *shard, struct record *record, struct ps_buffer *reply)
{
	struct ps_replica *h =
	    record->range < shard->range_count ? shard->by_range[record->range] : NULL;
	bool chunk = record->kind == PS_RECORD_CHUNK;
	bool wanted = h && from_present_primary(h, record);
	bool joiner = wanted && h->placement.joiner == shard->id;

	wanted = wanted && (chunk ? joiner : !joiner || h->transfer.loaded);
	if (wanted && (chunk ? take_chunk(shard, h, record) : take_update(shard, h, record)) < 0)
		return -1;
	ps_put_u32(reply, record->range);
	ps_put_u32(reply, record->epoch);
	ps_put_u32(reply, wanted ? (uint32_t)record->kind : PS_RECORD_REFUSED);
	ps_put_u64(reply, !wanted ? 0 : chunk ? h->transfer.received : h->range.updates);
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
		    take_record(shard, &record, &request->reply) < 0)
			in->failed = true;
	}
	return ps_message_check(in, err);
}
