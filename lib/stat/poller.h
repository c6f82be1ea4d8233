/* Looking at a cluster again and again. */
#ifndef PS_STAT_POLLER_H
#define PS_STAT_POLLER_H

#include "stat/snapshot.h"

/* Workers report ten times a second, so a shorter interval would be mostly noise. */
#define PS_MIN_POLL_INTERVAL_US (500 * PS_MILLISECOND)

/* Set the client, and zero the rest. */
struct ps_poller {
	struct ps_client *client;
	struct ps_stat_snapshot snapshot;           /* its status is NULL before the first look */
	struct ps_cluster_status present, marks[2]; /* the older mark starts the interval */
	int64_t present_us, marked_us;
	int64_t unanswered_us; /* since when looks have failed, or 0 */
};

/* Make a new scene. */
int ps_poller_poll(struct ps_poller *watch, struct ps_error *err);

/* For a watch that goes on: call the first once, and then the second for each look.  It waits only
 * a moment for the manager, which may be starting again, and returns 0 if the last scene stays; 1
 * for a new one; and -1 once it has had no answer for 10 s. */
void ps_poller_subscribe(struct ps_poller *watch);
int ps_poller_try_poll(struct ps_poller *watch, struct ps_error *err);

enum ps_poller_event {
	PS_POLLER_QUIET,
	PS_POLLER_CHANGED, /* since the last look, a shard's state or the job's phase has */
	PS_POLLER_CLOSED
};

/* Wait until the monotonic clock is at until_us, but at most 100 ms.  Return the news, or -1. */
int ps_poller_wait(struct ps_poller *watch, int64_t until_us, struct ps_error *err);
void ps_poller_free(struct ps_poller *watch);

#endif
