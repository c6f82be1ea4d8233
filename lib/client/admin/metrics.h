/* The metrics client: the shards' counters and the manager's history. */
#ifndef PS_CLIENT_ADMIN_METRICS_H
#define PS_CLIENT_ADMIN_METRICS_H

#include "client/admin/control.h"
#include "wire/metrics/counters.h"

/* Add the view, the history and the counters to a status that the manager has just given. */
int ps_cluster_add_metrics(struct ps_client *client, struct ps_cluster_status *status,
                           struct ps_error *err);

/* Fetch at most so many points, evenly spread, and the intervals from this one on; that may be
 * PS_NO_INTERVALS.  On success the caller frees *history. */
int ps_cluster_history(struct ps_client *client, uint32_t max_points, uint64_t first_interval,
                       struct ps_history *history, struct ps_error *err);

/* From now on this client only watches, and the manager sees that it hears of the closing. */
void ps_cluster_subscribe(struct ps_client *client);

/* Keep the view fresh for up to 100 ms, or less if timeout_us is, and return it; or NULL.
 * It is borrowed until the next call on the client. */
const struct ps_view *ps_cluster_poll_view(struct ps_client *client, int64_t timeout_us,
                                           struct ps_error *err);

/* The job that this client has just left as its leader; 0 if none, or if it lost the manager. */
uint32_t ps_cluster_led_job(const struct ps_client *client);

#endif
