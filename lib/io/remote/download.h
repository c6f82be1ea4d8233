/* Reading one version of a remote file, across broken connections. */
#ifndef PS_IO_REMOTE_DOWNLOAD_H
#define PS_IO_REMOTE_DOWNLOAD_H

#include "io/remote/service.h"

/* A channel of the bytes from offset on.  It asks for first_size bytes, and then for ever more at
 * a time, so a reader that stops early has cost little.  object is borrowed. */
int ps_download_open(struct ps_channel **out, const struct ps_object *object, uint64_t offset,
                     uint64_t first_size, struct ps_error *err);

#endif
