/* The net of nodes that share one thread: a message is a buffer changing hands. */
#ifndef PS_WIRE_TRANSPORT_IN_PROCESS_H
#define PS_WIRE_TRANSPORT_IN_PROCESS_H

#include "wire/transport/net.h"

enum {
	PS_IN_PROCESS_NODES = 3
};

/* Make a net for each address.  Polling any runs all their nodes; freeing the first frees all. */
int ps_in_process_open(struct ps_net *nets[PS_IN_PROCESS_NODES],
                       const char *const addresses[PS_IN_PROCESS_NODES], struct ps_error *err);

#endif
