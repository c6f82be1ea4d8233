/* A cluster's key, the file that holds it, and how that is found. */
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

/* key-registry.c: which key file goes with a cluster on loopback TCP, as a symbolic link for each
 * address, in a folder that only its user can read.  The key keeps the host's other users out. */

#define PS_LOOPBACK_KEY "/loopback.key"

/* Make this user's private folder in /tmp, which is the same in any environment, and give its path.
 * The suffix tells one such folder from another. */
int ps_user_folder(const char *suffix, char *path, size_t size, struct ps_error *err);

/* Tell this user's programs which key goes with the address; with NULL, that none does. */
int ps_key_registry_set(const char *address, const char *key, struct ps_error *err);

/* Return whether a key goes with the address. */
bool ps_key_registry_find(const char *address, char key[PATH_MAX]);

#endif
