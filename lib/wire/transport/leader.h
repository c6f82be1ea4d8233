/* Following the manager that leads a cluster in etcd.  A thread asks etcd again only when a request
 * times out, so a healthy cluster costs etcd nothing, and no caller waits for it. */
#ifndef PS_WIRE_TRANSPORT_LEADER_H
#define PS_WIRE_TRANSPORT_LEADER_H

#include "wire/transport/net.h"

/* Under the cluster's prefix: the leading manager's address. */
#define PS_LEADER_NAME "leader"

struct ps_leader;

/* Wait up to timeout_us for there to be a leader. */
int ps_leader_find(struct ps_leader **out, const char *cluster, int64_t timeout_us,
                   struct ps_error *err);
void ps_leader_free(struct ps_leader *leader);

/* Any thread may call these.  The first returns how often the address has changed. */
unsigned ps_leader_address(struct ps_leader *leader, char address[PS_ADDRESS_SIZE]);
void ps_leader_recheck(struct ps_leader *leader);

#endif
