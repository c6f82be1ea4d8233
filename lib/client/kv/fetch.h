/* Reading rows of a model that the shards hold, while it may be learning. */
#ifndef PS_CLIENT_KV_FETCH_H
#define PS_CLIENT_KV_FETCH_H

#include "client/job.h"

/* Read rows of distinct tables in one round trip, and wait.  An absent row is zeros, as it is in a
 * model file. */
int ps_fetch(struct ps_client *client, const struct ps_access *accesses, size_t count,
             struct ps_error *err);

#endif
