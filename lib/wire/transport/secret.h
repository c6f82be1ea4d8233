/* A cluster's key, and the file that holds it. */
#ifndef PS_WIRE_TRANSPORT_SECRET_H
#define PS_WIRE_TRANSPORT_SECRET_H

#include <limits.h>

#include "base/bytes.h"

enum {
	PS_SECRET_SIZE = 32
};

/* Each use has a key of its own, derived from the file's. */
struct ps_secret {
	char path[PATH_MAX];
	unsigned char for_handshakes[PS_SECRET_SIZE], for_channels[PS_SECRET_SIZE],
	    for_storage[PS_SECRET_SIZE];
};

/* Unless there is such a file, write a new key to it, for its owner alone.  With sync it
 * outlasts a power failure. */
int ps_secret_make(const char *path, bool sync, struct ps_error *err);

/* Return 1, or 0 if there is no such file.  One that any user may read is refused. */
int ps_secret_load(struct ps_secret *secret, const char *path, struct ps_error *err);
void ps_secret_wipe(struct ps_secret *secret);

#endif
