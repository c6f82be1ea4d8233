/* Reading a channel ahead of its reader, on a thread of its own. */
#ifndef PS_IO_CHANNEL_READ_AHEAD_H
#define PS_IO_CHANNEL_READ_AHEAD_H

#include "io/channel/channel.h"

/* Replace *channel with one that owns it and cannot seek; on failure it is left as it was. */
int ps_read_ahead_wrap(struct ps_channel **channel, struct ps_error *err);

#endif
