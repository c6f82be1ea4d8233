/* A whole cluster in the client's own thread: the same cores, over in-process calls. */
#ifndef PS_CLIENT_EMBEDDED_H
#define PS_CLIENT_EMBEDDED_H

#include "client/client.h"

int ps_embedded_open(struct ps_client **out, struct ps_error *err);

#endif
