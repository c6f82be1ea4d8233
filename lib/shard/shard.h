/* A shard's core: a node that holds ranges, runs their rules and replicates them. */
#ifndef PS_SHARD_SHARD_H
#define PS_SHARD_SHARD_H

#include "base/thread-pool.h"
#include "store/file/disk.h"
#include "wire/proto/view.h"
#include "wire/transport/net.h"

struct ps_shard_config {
	const char *manager, *address;
	uint64_t token, host;
	uint32_t pid;
	uint32_t id; /* the one it would like, or PS_NOBODY */
	uint64_t memory_limit;
	struct ps_thread_pool *pool; /* borrowed */
	bool embedded;               /* in its only worker, so no lane ever has a successor */
	struct ps_disk *disk;
	int64_t (*clock)(void); /* for its counters; NULL if nobody can watch them */
	void (*put_offers)(struct ps_buffer *out); /* the custom rules that are loaded; or NULL */
};

#define PS_ISOLATED_US (60 * PS_SECOND)

struct ps_shard_health {
	bool joined, finished; /* finished: drained, or the cluster is closing */
	bool drain_stuck;      /* it is draining, and no other shard can take its ranges */
	bool is_abandoned;     /* it has long been isolated, and has nothing to keep */
	uint32_t id, ranges;
	int64_t isolated_us;            /* since it heard from the manager or a client */
	const struct ps_error *failure; /* NULL, or why it cannot go on */
};

struct ps_shard;

/* The shard becomes the net's node.  NULL when memory runs out. */
struct ps_shard *ps_shard_new(struct ps_net *net, const struct ps_shard_config *config);
void ps_shard_free(struct ps_shard *shard);
void ps_shard_drain(struct ps_shard *shard);
struct ps_shard_health ps_shard_health(const struct ps_shard *shard);

#endif
