#include "stat/poller.h"

#include "base/util.h"
#include "client/admin/metrics.h"

#define GIVE_UP_US (10 * PS_SECOND)

enum {
	PATIENCE_MS = 400
};

static void
retire_present(struct ps_poller *w, int64_t now_us)
{
	struct ps_cluster_status *marks = w->marks;

	if (marks[1].shards) {
		ps_cluster_status_free(&w->present);
	} else {
		marks[1] = w->present;
		w->marked_us = w->present_us;
	}
	if (marks[1].shards && now_us - w->marked_us >= PS_MIN_POLL_INTERVAL_US) {
		ps_cluster_status_free(&marks[0]);
		marks[0] = marks[1];
		marks[1] = (struct ps_cluster_status){ 0 };
	}
}

int
ps_poller_poll(struct ps_poller *w, struct ps_error *err)
{
	int64_t now_us = ps_now_us();
	struct ps_cluster_status status;

	if (ps_cluster_status(w->client, true, &status, err) < 0)
		return -1;
	ps_stat_snapshot_free(&w->snapshot);
	retire_present(w, now_us);
	w->present = status;
	w->present_us = now_us;
	if (ps_stat_snapshot_make(&w->snapshot, &w->present, w->marks[0].shards ? w->marks : NULL,
	                          err) == 0)
		return 0;
	ps_stat_snapshot_free(&w->snapshot);
	return -1;
}

void
ps_poller_subscribe(struct ps_poller *w)
{
	ps_cluster_subscribe(w->client);
	ps_client_set_timeout(w->client, PATIENCE_MS);
}

int
ps_poller_try_poll(struct ps_poller *w, struct ps_error *err)
{
	int64_t since_us = w->unanswered_us ? w->unanswered_us : ps_now_us();

	w->unanswered_us = ps_poller_poll(w, err) < 0 ? since_us : 0;
	if (!w->unanswered_us)
		return 1;
	/* A scene that is gone was given up for want of memory. */
	if (w->present.shards && !w->snapshot.status)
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
ps_poller_wait(struct ps_poller *w, int64_t until_us, struct ps_error *err)
{
	int64_t left_us = w->unanswered_us ? PS_SECOND : until_us - ps_now_us();
	const struct ps_view *view = ps_cluster_poll_view(w->client, PS_MAX(left_us, 0), err);

	if (!view)
		return -1;
	if (view->closing)
		return PS_POLLER_CLOSED;
	return differs(view, &w->present.view) ? PS_POLLER_CHANGED : PS_POLLER_QUIET;
}

void
ps_poller_free(struct ps_poller *watch)
{
	ps_stat_snapshot_free(&watch->snapshot);
	ps_cluster_status_free(&watch->present);
	ps_cluster_status_free(&watch->marks[0]);
	ps_cluster_status_free(&watch->marks[1]);
}
