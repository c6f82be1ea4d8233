/* Polling a cluster's status, for rates over the interval between polls. */
#ifndef PS_STAT_POLLER_H
#define PS_STAT_POLLER_H

#include "stat/snapshot.h"

/* Workers report ten times a second, so a shorter interval would be mostly noise. */
#define PS_MIN_POLL_INTERVAL_US (500 * PS_MILLISECOND)

/* Set the client, and zero the rest. */
struct ps_poller {
	struct ps_client *client;
	struct ps_stat_snapshot snapshot; /* its status is NULL before the first poll */
	struct ps_cluster_status present, baselines[2]; /* the older starts the interval */
	int64_t present_us, baseline_us;
	int64_t unanswered_us; /* since when polls have failed, or 0 */
};

/* Make a new snapshot. */
int ps_poller_poll(struct ps_poller *poller, struct ps_error *err);

/* To poll until the cluster closes: call the first once, and then the second each time.  It waits
 * only a moment for the manager, which may be starting again, and returns 0 if the last snapshot
 * stays; 1 for a new one; and -1 once it has had no answer for 10 s. */
void ps_poller_subscribe(struct ps_poller *poller);
int ps_poller_try_poll(struct ps_poller *poller, struct ps_error *err);

enum ps_poller_event {
	PS_POLLER_QUIET,
	PS_POLLER_CHANGED, /* since the last poll, a shard's state or the job's phase has */
	PS_POLLER_CLOSED
};

/* Wait until the monotonic clock is at until_us, but at most 100 ms.  Return an event, or -1. */
int ps_poller_wait(struct ps_poller *poller, int64_t until_us, struct ps_error *err);
void ps_poller_free(struct ps_poller *poller);

#endif
