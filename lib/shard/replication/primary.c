/*
 * A primary's half of replication.  It applies an update at once, and sends it to each copy only
 * when the copy before has it.  So the first survivor is never behind another, and can take over
 * with no election.
 */
#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"
#include "shard/core.h"

#define REFUSED_PAUSE_US (2 * PS_MILLISECOND)
#define CUT_OFF_US PS_SECOND
#define UNREACHABLE_US (3 * PS_SECOND)

enum {
	CHUNK_BYTES = 1 << 20,
	SNAPSHOT_BYTES = 256 << 10 /* past this, no more are made until one has arrived */
};

static uint32_t
chain_length(const struct ps_replica *h)
{
	return h->placement.count + (h->placement.joiner != PS_NOBODY);
}

static uint32_t
chain_shard(const struct ps_replica *h, uint32_t place)
{
	return place < h->placement.count ? h->placement.copies[place] : h->placement.joiner;
}

/* Once a joiner has its snapshot, nothing is acknowledged without it. */
static uint32_t
binding_length(const struct ps_replica *h)
{
	return h->placement.count + h->transfer.loaded;
}

static void
settle(struct ps_shard *shard, struct ps_replica *h)
{
	const struct ps_transfer *transfer = &h->transfer;
	uint64_t everywhere = h->acked[0] = h->range.updates;
	bool ready;

	for (uint32_t place = 1; place < binding_length(h); place++)
		everywhere = PS_MIN(everywhere, h->acked[place]);
	if (everywhere > h->stable) {
		h->stable = everywhere;
		if (binding_length(h) > 1)
			shard->stirred = true;
	}
	ps_log_truncate(h, transfer->started && !transfer->loaded
	                       ? PS_MIN(transfer->updates, h->stable)
	                       : everywhere);
	if (h->placement.sealed)
		ready = everywhere == h->range.updates;
	else
		ready =
		    transfer->loaded && everywhere == h->stable && h->stable >= transfer->updates;
	if (ready && !h->ready)
		shard->has_news = true;
	h->ready |= ready;
}

void
ps_chain_restart(struct ps_shard *shard, struct ps_replica *h)
{
	for (uint32_t place = 0; place < PS_MAX_COPIES; place++)
		h->acked[place] = h->stable;
	h->ready = false;
	h->epoch_us = shard->net->now_us;
	settle(shard, h);
}

static void
note_cut(const struct ps_shard *shard, struct ps_replica *h, uint64_t steps_before)
{
	uint64_t every = shard->session.view.job.checkpoint_steps;

	if (every && h->range.steps / every > steps_before / every && h->range.at_floor > 0)
		h->cut_due = h->range.steps / every * every;
}

void
ps_primary_apply(struct ps_shard *shard, struct ps_replica *h, const struct ps_update *update)
{
	uint64_t floor = h->range.floor, steps = h->range.steps;

	if (h->placement.count > 1 || h->transfer.started) {
		struct ps_buffer *entry = ps_log_append(h);

		if (entry)
			ps_update_put(entry, update);
		if (!entry || entry->failed)
			ps_shard_out_of_memory(shard);
	}
	if (ps_range_apply(&h->range, update) < 0)
		ps_shard_out_of_memory(shard);
	if (h->range.floor != floor && !shard->stirred)
		shard->stirred = true;
	note_cut(shard, h, steps);
	settle(shard, h);
}

void
ps_primary_confirm(struct ps_shard *shard, struct ps_replica *h)
{
	if (binding_length(h) > 1)
		ps_primary_apply(shard, h, &(struct ps_update){ .kind = PS_UPDATE_CONFIRM });
}

static void
take_receipt(struct ps_shard *shard, struct ps_replica *h, uint32_t place, uint32_t kind,
             uint64_t amount)
{
	struct ps_transfer *transfer = &h->transfer;
	bool joiner = place == h->placement.count;

	if (kind == PS_RECORD_UPDATES && (!joiner || transfer->loaded)) {
		h->acked[place] = PS_MAX(h->acked[place], PS_MIN(amount, h->range.updates));
	} else if (kind == PS_RECORD_CHUNK && joiner && transfer->started && !transfer->loaded) {
		transfer->received = amount;
		if (amount >= transfer->snapshot.size) {
			shard->snapshot_bytes -= transfer->snapshot.size;
			ps_buffer_free(&transfer->snapshot);
			transfer->loaded = true;
			h->acked[place] = transfer->updates;
		}
	}
	settle(shard, h);
}

static void
on_reply(struct ps_link *link, struct ps_bytes in)
{
	struct ps_peer *peer = link->owner;
	struct ps_shard *shard = peer->shard;
	struct ps_header header;
	struct ps_error ignored; /* it counts as silence, which the manager hears of */

	if (shard->failure.kind ||
	    ps_reply_get(&in, shard->session.view.cluster, &header, &ignored) < 0) {
		peer->retry_us = shard->net->now_us + PS_SHARD_PARK_US;
		return;
	}
	if (header.type == PS_REPLY_OK)
		peer->asked_us = PS_NEVER;
	while (!in.failed && in.at < in.size) {
		uint32_t number = ps_get_u32(&in), epoch = ps_get_u32(&in), kind = ps_get_u32(&in);
		uint64_t amount = ps_get_u64(&in);
		struct ps_replica *h = number < shard->range_count ? shard->by_range[number] : NULL;

		if (kind == PS_RECORD_REFUSED)
			peer->retry_us = shard->net->now_us + REFUSED_PAUSE_US;
		if (in.failed || !h || !h->primary || h->placement.epoch != epoch)
			continue;
		for (uint32_t place = 1; place < chain_length(h); place++)
			if (chain_shard(h, place) == peer->id)
				take_receipt(shard, h, place, kind, amount);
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
	*peer = (struct ps_peer){ .shard = shard, .id = id, .asked_us = PS_NEVER };
	peer->link = (struct ps_link){ .on_reply = on_reply, .owner = peer };
	PS_SET_TEXT(peer->link.address, shard->session.view.shards[id].address);
	return shard->peers[id] = peer;
}

static void
begin_record(struct ps_peer *peer, const struct ps_replica *h, enum ps_record_kind kind)
{
	if (peer->message.size == 0)
		ps_header_put(&peer->message,
		              ps_session_header(&peer->shard->session, PS_REQUEST_REPLICATE));
	ps_put_u32(&peer->message, h->range.number);
	ps_put_u32(&peer->message, h->placement.epoch);
	ps_put_u64(&peer->message, kind);
}

static void
add_updates(struct ps_peer *peer, const struct ps_replica *h, uint32_t place)
{
	struct ps_buffer *out = &peer->message;
	uint64_t sent = h->acked[place];

	for (; sent < h->acked[place - 1] && out->size < PS_FULL_MESSAGE; sent++) {
		const struct ps_buffer *entry = &h->log[sent - ps_log_start(h)];

		begin_record(peer, h, PS_RECORD_UPDATES);
		ps_put_u64(out, h->stable);
		ps_put_u64(out, sent);
		ps_put_u64(out, entry->size);
		ps_put(out, entry->data, entry->size);
	}
}

static void
add_chunk(struct ps_shard *shard, struct ps_peer *peer, struct ps_replica *h)
{
	struct ps_transfer *transfer = &h->transfer;
	uint64_t size;

	if (!transfer->started) {
		if (shard->snapshot_bytes >= SNAPSHOT_BYTES)
			return;
		ps_put_u64(&transfer->snapshot, h->range.pushes);
		ps_range_save(&h->range, false, &transfer->snapshot);
		shard->snapshot_bytes += transfer->snapshot.size;
		transfer->updates = h->range.updates;
		transfer->started = true;
	}
	if (transfer->snapshot.failed) {
		ps_shard_out_of_memory(shard);
		return;
	}
	size = PS_MIN(transfer->snapshot.size - transfer->received, CHUNK_BYTES);
	begin_record(peer, h, PS_RECORD_CHUNK);
	ps_put_u64(&peer->message, transfer->snapshot.size);
	ps_put_u64(&peer->message, transfer->received);
	ps_put_u64(&peer->message, size);
	ps_put(&peer->message, transfer->snapshot.data + transfer->received, size);
}

static void
fill_messages(struct ps_shard *shard, struct ps_replica *h, int64_t *next_us)
{
	for (uint32_t place = 1; place < chain_length(h); place++) {
		bool binding = place < binding_length(h);
		struct ps_peer *peer;

		if (binding && h->acked[place] >= h->acked[place - 1])
			continue;
		peer = find_peer(shard, chain_shard(h, place));
		if (!peer || peer->link.busy)
			continue;
		if (peer->retry_us > shard->net->now_us)
			*next_us = PS_MIN(*next_us, peer->retry_us);
		else if (binding)
			add_updates(peer, h, place);
		else
			add_chunk(shard, peer, h);
	}
}

/* A shard that does not hear the manager either must not blame its peer for the silence. */
static void
watch_peer(struct ps_shard *shard, struct ps_peer *peer, int64_t *next_us)
{
	int64_t now_us = shard->net->now_us;

	ps_link_expire(shard->net, &peer->link, next_us);
	if (peer->asked_us != PS_NEVER && now_us - shard->session.heard_us > CUT_OFF_US) {
		peer->asked_us = now_us;
		peer->link.misses = 0;
	}
}

int64_t
ps_chains_tick(struct ps_shard *shard)
{
	int64_t next_us = PS_NEVER;

	for (size_t id = 0; id < shard->peer_capacity; id++)
		if (shard->peers[id])
			watch_peer(shard, shard->peers[id], &next_us);
	for (uint32_t i = 0; i < shard->held_count && !shard->failure.kind; i++)
		if (shard->held[i]->primary)
			fill_messages(shard, shard->held[i], &next_us);
	for (size_t id = 0; id < shard->peer_capacity; id++) {
		struct ps_peer *peer = shard->peers[id];

		if (!peer || peer->link.busy)
			continue;
		if (peer->message.size == 0) {
			if (peer->retry_us <= shard->net->now_us)
				peer->asked_us = PS_NEVER; /* nothing more is wanted of it */
			continue;
		}
		peer->asked_us = PS_MIN(peer->asked_us, shard->net->now_us);
		ps_link_send(shard->net, &peer->link, &peer->message);
		next_us = PS_MIN(next_us, peer->link.due_us);
	}
	return next_us;
}

uint32_t
ps_chain_unreachable(const struct ps_shard *shard, const struct ps_replica *h)
{
	for (uint32_t place = 1; place < chain_length(h); place++) {
		uint32_t id = chain_shard(h, place);

		/* A joiner gets its full time again, or the manager would add and drop it without
		 * pause. */
		if (id == h->placement.joiner && h->epoch_us >= shard->net->now_us - UNREACHABLE_US)
			continue;
		if (id < shard->peer_capacity && shard->peers[id] &&
		    shard->peers[id]->asked_us < shard->net->now_us - UNREACHABLE_US)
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
