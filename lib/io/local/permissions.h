/* Whether a local file may be replaced, and who may use the one that takes its place. */
#ifndef PS_IO_LOCAL_PERMISSIONS_H
#define PS_IO_LOCAL_PERMISSIONS_H

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* Fail if path is read-only, or if a rename to it would.  It is no link, and need not exist.
 * The caller adds the place. */
int ps_permissions_check(const char *path, struct ps_error *err);

/* Give fd the owner, group, mode and ACL of the file at path, as far as we may.  Return whether
 * that lets the same group and others read it. */
bool ps_permissions_copy(int fd, const char *path, const struct stat *old);

#endif
