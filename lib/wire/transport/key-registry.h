/* Which key file goes with a cluster on loopback TCP: a symbolic link for each address, in a
 * folder that only its user can read.  The key keeps the host's other users out. */
#ifndef PS_WIRE_TRANSPORT_KEY_REGISTRY_H
#define PS_WIRE_TRANSPORT_KEY_REGISTRY_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

#define PS_LOOPBACK_KEY "/loopback.key"

/* Make this user's private folder in /tmp, which is the same in any environment, and give its path.
 * The suffix tells one such folder from another. */
int ps_user_folder(const char *suffix, char *path, size_t size, struct ps_error *err);

/* Tell this user's programs which key goes with the address; with NULL, that none does. */
int ps_key_registry_set(const char *address, const char *key, struct ps_error *err);

/* Return whether a key goes with the address. */
bool ps_key_registry_find(const char *address, char key[PATH_MAX]);

#endif
