/* A thread that tells the manager that this process lives, however busy the rest of it is. */
#ifndef PS_WIRE_HEARTBEAT_H
#define PS_WIRE_HEARTBEAT_H

#include "wire/transport/contact.h"

struct ps_heartbeat;

int ps_heartbeat_start(struct ps_heartbeat **out, const struct ps_contact *contact, uint64_t token,
                       struct ps_error *err);

/* NULL is allowed. */
void ps_heartbeat_stop(struct ps_heartbeat *heartbeat);

#endif
