/* Lifting the limits that stand between a process and many connections. */
#ifndef PS_WIRE_TRANSPORT_FD_LIMITS_H
#define PS_WIRE_TRANSPORT_FD_LIMITS_H

#include <stddef.h>

#include "base/error.h"

/* Before a client opens one more line.  Without a descriptor for its connection, nanomsg would
 * try for ever and say nothing. */
int ps_capacity_for_line(size_t open_lines, struct ps_error *err);

/* After a server has begun to listen. */
void ps_capacity_for_clients(void);

#endif
