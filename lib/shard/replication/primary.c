/*
 * A primary's half of chain replication.  It applies an update at once, and sends it to each copy
 * only when the copy before has it.  So the first survivor is never behind another, and can take
 * over with no election.
 */
#include <assert.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "shard/core.h"

#define REFUSED_PAUSE_US (2 * PS_MILLISECOND)
#define PARTITIONED_US PS_SECOND
#define UNREACHABLE_US (3 * PS_SECOND)

enum {
	CHUNK_BYTES = 1 << 20,
	SNAPSHOT_BYTES = 256 << 10 /* past this, no more are made until one has arrived */
};

static uint32_t
chain_length(const struct ps_replica *r)
{
	return r->placement.count + (r->placement.joiner != PS_NOBODY);
}

static uint32_t
chain_shard(const struct ps_replica *r, uint32_t index)
{
	return index < r->placement.count ? r->placement.copies[index] : r->placement.joiner;
}

/* Once a joiner has its snapshot, nothing is acknowledged without it. */
static uint32_t
in_sync_length(const struct ps_replica *r)
{
	return r->placement.count + r->transfer.loaded;
}

static void
advance_commit(struct ps_shard *shard, struct ps_replica *r)
{
	const struct ps_transfer *transfer = &r->transfer;
	uint64_t on_all = r->acked[0] = r->range.updates;
	bool ready;

	assert(r->primary && r->committed <= r->range.updates);
	for (uint32_t index = 1; index < in_sync_length(r); index++) {
		assert(r->acked[index] <= r->range.updates);
		on_all = PS_MIN(on_all, r->acked[index]);
	}
	if (on_all > r->committed) {
		r->committed = on_all;
		if (in_sync_length(r) > 1)
			shard->retry_parked = true;
	}
	ps_log_truncate(r, transfer->started && !transfer->loaded
	                       ? PS_MIN(transfer->updates, r->committed)
	                       : on_all);
	if (r->placement.sealed)
		ready = on_all == r->range.updates;
	else
		ready =
		    transfer->loaded && on_all == r->committed && r->committed >= transfer->updates;
	if (ready && !r->ready)
		shard->report_changed = true;
	r->ready |= ready;
}

void
ps_chain_restart(struct ps_shard *shard, struct ps_replica *r)
{
	for (uint32_t index = 0; index < PS_MAX_COPIES; index++)
		r->acked[index] = r->committed;
	r->ready = false;
	r->epoch_us = shard->net->now_us;
	advance_commit(shard, r);
}

static void
check_checkpoint_due(const struct ps_shard *shard, struct ps_replica *r, uint64_t steps_before)
{
	uint64_t every = shard->session.view.job.checkpoint_steps;

	if (every && r->range.steps / every > steps_before / every && r->range.at_min_clock > 0)
		r->checkpoint_due = r->range.steps / every * every;
}

void
ps_primary_apply(struct ps_shard *shard, struct ps_replica *r, const struct ps_update *update)
{
	uint64_t min_clock = r->range.min_clock, steps = r->range.steps;

	assert(r->primary && !r->placement.sealed && !r->checkpoint_due);
	assert(update->kind == PS_UPDATE_CONFIRM || update->kind == PS_UPDATE_STEP ||
	       !ps_range_has_push(&r->range, update->token, update->sequence));
	if (r->placement.count > 1 || r->transfer.started) {
		struct ps_buffer *entry = ps_log_append(r);

		if (entry)
			ps_update_put(entry, update);
		if (!entry || entry->failed)
			ps_shard_out_of_memory(shard);
	}
	if (ps_range_apply(&r->range, update) < 0)
		ps_shard_out_of_memory(shard);
	if (r->range.min_clock != min_clock && !shard->retry_parked)
		shard->retry_parked = true;
	check_checkpoint_due(shard, r, steps);
	advance_commit(shard, r);
}

void
ps_primary_confirm(struct ps_shard *shard, struct ps_replica *r)
{
	if (in_sync_length(r) > 1)
		ps_primary_apply(shard, r, &(struct ps_update){ .kind = PS_UPDATE_CONFIRM });
}

static void
on_ack(struct ps_shard *shard, struct ps_replica *r, uint32_t index, uint32_t kind, uint64_t amount)
{
	struct ps_transfer *transfer = &r->transfer;
	bool joiner = index == r->placement.count;

	if (kind == PS_RECORD_UPDATES && (!joiner || transfer->loaded)) {
		r->acked[index] = PS_MAX(r->acked[index], PS_MIN(amount, r->range.updates));
	} else if (kind == PS_RECORD_CHUNK && joiner && transfer->started && !transfer->loaded) {
		transfer->received = amount;
		if (amount >= transfer->snapshot.size) {
			shard->snapshot_bytes -= transfer->snapshot.size;
			ps_buffer_free(&transfer->snapshot);
			transfer->loaded = true;
			r->acked[index] = transfer->updates;
		}
	}
	advance_commit(shard, r);
}

static void
on_reply(struct ps_link *link, struct ps_bytes in)
{
	struct ps_peer *peer = link->owner;
	struct ps_shard *shard = peer->shard;
	struct ps_message_header header;
	struct ps_error ignored; /* it counts as silence, which the manager hears of */

	if (shard->failure.kind ||
	    ps_reply_get(&in, shard->session.view.cluster, &header, &ignored) < 0) {
		peer->retry_us = shard->net->now_us + PS_SHARD_PARK_US;
		return;
	}
	if (header.type == PS_REPLY_OK)
		peer->awaited_since_us = PS_NEVER;
	while (!in.failed && in.at < in.size) {
		uint32_t number = ps_get_u32(&in), epoch = ps_get_u32(&in), kind = ps_get_u32(&in);
		uint64_t amount = ps_get_u64(&in);
		struct ps_replica *r = ps_shard_replica(shard, number);

		if (kind == PS_RECORD_REFUSED)
			peer->retry_us = shard->net->now_us + REFUSED_PAUSE_US;
		if (in.failed || !r || !r->primary || r->placement.epoch != epoch)
			continue;
		for (uint32_t index = 1; index < chain_length(r); index++)
			if (chain_shard(r, index) == peer->id)
				on_ack(shard, r, index, kind, amount);
	}
}

static struct ps_peer *
find_peer(struct ps_shard *shard, uint32_t id)
{
	struct ps_peer *peer;

	if (id < shard->peer_capacity && shard->peers[id])
		return shard->peers[id];
	if (PS_RESERVE(shard->peers, shard->peer_capacity, id + 1) < 0 ||
	    !(peer = malloc(sizeof *peer))) {
		ps_shard_out_of_memory(shard);
		return NULL;
	}
	*peer = (struct ps_peer){ .shard = shard, .id = id, .awaited_since_us = PS_NEVER };
	peer->link = (struct ps_link){ .on_reply = on_reply, .owner = peer };
	PS_SET_TEXT(peer->link.address, shard->session.view.shards[id].address);
	return shard->peers[id] = peer;
}

static void
add_record(struct ps_peer *peer, const struct ps_replica *r, enum ps_record_kind kind,
           uint64_t total, uint64_t offset, struct ps_bytes data)
{
	struct ps_buffer *out = &peer->message;

	if (out->size == 0)
		ps_header_put(out, ps_session_header(&peer->shard->session, PS_REQUEST_REPLICATE));
	ps_put_u32(out, r->range.number);
	ps_put_u32(out, r->placement.epoch);
	ps_put_u64(out, kind);
	ps_put_u64(out, total);
	ps_put_u64(out, offset);
	ps_put_u64(out, data.size);
	ps_put(out, data.data, data.size);
}

static void
add_updates(struct ps_peer *peer, const struct ps_replica *r, uint32_t index)
{
	uint64_t sent = r->acked[index];

	assert(sent >= ps_log_start(r)); /* the log keeps all that a copy lacks */
	for (; sent < r->acked[index - 1] && peer->message.size < PS_FULL_MESSAGE; sent++)
		add_record(peer, r, PS_RECORD_UPDATES, r->committed, sent,
		           ps_buffer_bytes(&r->log[sent - ps_log_start(r)]));
}

static void
add_chunk(struct ps_shard *shard, struct ps_peer *peer, struct ps_replica *r)
{
	struct ps_transfer *transfer = &r->transfer;
	uint64_t size;

	if (!transfer->started) {
		if (shard->snapshot_bytes >= SNAPSHOT_BYTES)
			return;
		ps_put_u64(&transfer->snapshot, r->range.pushes);
		ps_range_save(&r->range, false, &transfer->snapshot);
		shard->snapshot_bytes += transfer->snapshot.size;
		transfer->updates = r->range.updates;
		transfer->started = true;
	}
	if (transfer->snapshot.failed) {
		ps_shard_out_of_memory(shard);
		return;
	}
	size = PS_MIN(transfer->snapshot.size - transfer->received, CHUNK_BYTES);
	add_record(peer, r, PS_RECORD_CHUNK, transfer->snapshot.size, transfer->received,
	           ps_bytes_of(transfer->snapshot.data + transfer->received, size));
}

static void
fill_messages(struct ps_shard *shard, struct ps_replica *r, int64_t *next_us)
{
	for (uint32_t index = 1; index < chain_length(r); index++) {
		bool in_sync = index < in_sync_length(r);
		struct ps_peer *peer;

		if (in_sync && r->acked[index] >= r->acked[index - 1])
			continue;
		peer = find_peer(shard, chain_shard(r, index));
		if (!peer || peer->link.busy)
			continue;
		if (peer->retry_us > shard->net->now_us)
			*next_us = PS_MIN(*next_us, peer->retry_us);
		else if (in_sync)
			add_updates(peer, r, index);
		else
			add_chunk(shard, peer, r);
	}
}

/* A shard that does not hear the manager either must not report its peer as silent. */
static void
expire_peer(struct ps_shard *shard, struct ps_peer *peer, int64_t *next_us)
{
	int64_t now_us = shard->net->now_us;

	ps_link_expire(shard->net, &peer->link, next_us);
	if (peer->awaited_since_us != PS_NEVER &&
	    now_us - shard->session.heard_us > PARTITIONED_US) {
		peer->awaited_since_us = now_us;
		peer->link.misses = 0;
	}
}

int64_t
ps_chains_tick(struct ps_shard *shard)
{
	int64_t next_us = PS_NEVER;

	for (size_t id = 0; id < shard->peer_capacity; id++)
		if (shard->peers[id])
			expire_peer(shard, shard->peers[id], &next_us);
	for (uint32_t i = 0; i < shard->replica_count && !shard->failure.kind; i++)
		if (shard->replicas[i]->primary)
			fill_messages(shard, shard->replicas[i], &next_us);
	for (size_t id = 0; id < shard->peer_capacity; id++) {
		struct ps_peer *peer = shard->peers[id];

		if (!peer || peer->link.busy)
			continue;
		if (peer->message.size == 0) {
			if (peer->retry_us <= shard->net->now_us) /* nothing more is wanted of it */
				peer->awaited_since_us = PS_NEVER;
			continue;
		}
		peer->awaited_since_us = PS_MIN(peer->awaited_since_us, shard->net->now_us);
		ps_link_send(shard->net, &peer->link, &peer->message);
		next_us = PS_MIN(next_us, peer->link.due_us);
	}
	return next_us;
}

uint32_t
ps_chain_unreachable(const struct ps_shard *shard, const struct ps_replica *r)
{
	for (uint32_t index = 1; index < chain_length(r); index++) {
		uint32_t id = chain_shard(r, index);

		/* A joiner gets its full time again, or it would be added and dropped in a loop. */
		if (id == r->placement.joiner && r->epoch_us >= shard->net->now_us - UNREACHABLE_US)
			continue;
		if (id < shard->peer_capacity && shard->peers[id] &&
		    shard->peers[id]->awaited_since_us < shard->net->now_us - UNREACHABLE_US)
			return id;
	}
	return PS_NOBODY;
}

void
ps_peers_free(struct ps_shard *shard)
{
	for (size_t id = 0; id < shard->peer_capacity; id++) {
		if (!shard->peers[id])
			continue;
		ps_link_close(shard->net, &shard->peers[id]->link);
		ps_buffer_free(&shard->peers[id]->message);
		free(shard->peers[id]);
	}
	free(shard->peers);
}
