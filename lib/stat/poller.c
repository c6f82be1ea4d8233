#include "stat/poller.h"

#include "base/util.h"
#include "client/admin/control.h"

#define GIVE_UP_US (10 * PS_SECOND)

enum {
	TIMEOUT_MS = 400
};

static void
rotate_baselines(struct ps_poller *poller, int64_t now_us)
{
	struct ps_cluster_status *baselines = poller->baselines;

	if (baselines[1].shards) {
		ps_cluster_status_free(&poller->present);
	} else {
		baselines[1] = poller->present;
		poller->baseline_us = poller->present_us;
	}
	if (baselines[1].shards && now_us - poller->baseline_us >= PS_MIN_POLL_INTERVAL_US) {
		ps_cluster_status_free(&baselines[0]);
		baselines[0] = baselines[1];
		baselines[1] = (struct ps_cluster_status){ 0 };
	}
}

int
ps_poller_poll(struct ps_poller *poller, struct ps_error *err)
{
	int64_t now_us = ps_now_us();
	struct ps_cluster_status status;

	if (ps_cluster_status(poller->client, true, &status, err) < 0)
		return -1;
	ps_stat_snapshot_free(&poller->snapshot);
	rotate_baselines(poller, now_us);
	poller->present = status;
	poller->present_us = now_us;
	if (ps_stat_snapshot_make(&poller->snapshot, &poller->present,
	                          poller->baselines[0].shards ? poller->baselines : NULL, err) == 0)
		return 0;
	ps_stat_snapshot_free(&poller->snapshot);
	return -1;
}

void
ps_poller_subscribe(struct ps_poller *poller)
{
	ps_cluster_subscribe(poller->client);
	ps_client_set_timeout(poller->client, TIMEOUT_MS);
}

int
ps_poller_try_poll(struct ps_poller *poller, struct ps_error *err)
{
	int64_t since_us = poller->unanswered_us ? poller->unanswered_us : ps_now_us();

	poller->unanswered_us = ps_poller_poll(poller, err) < 0 ? since_us : 0;
	if (!poller->unanswered_us)
		return 1;
	/* A snapshot that is gone was given up for want of memory. */
	if (poller->present.shards && !poller->snapshot.status)
		return -1;
	return ps_now_us() - since_us < GIVE_UP_US ? 0 : -1;
}

static bool
differs(const struct ps_view *a, const struct ps_view *b)
{
	if (a->shard_count != b->shard_count || a->job.phase != b->job.phase)
		return true;
	for (uint32_t id = 0; id < a->shard_count; id++)
		if (a->shards[id].state != b->shards[id].state)
			return true;
	return false;
}

int
ps_poller_wait(struct ps_poller *poller, int64_t until_us, struct ps_error *err)
{
	int64_t left_us = poller->unanswered_us ? PS_SECOND : until_us - ps_now_us();
	const struct ps_view *view = ps_cluster_poll_view(poller->client, PS_MAX(left_us, 0), err);

	if (!view)
		return -1;
	if (view->closing)
		return PS_POLLER_CLOSED;
	return differs(view, &poller->present.view) ? PS_POLLER_CHANGED : PS_POLLER_QUIET;
}

void
ps_poller_free(struct ps_poller *poller)
{
	ps_stat_snapshot_free(&poller->snapshot);
	ps_cluster_status_free(&poller->present);
	ps_cluster_status_free(&poller->baselines[0]);
	ps_cluster_status_free(&poller->baselines[1]);
}
