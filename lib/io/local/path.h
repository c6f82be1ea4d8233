/* Local paths that are about to be written: their folders, links and permissions. */
#ifndef PS_IO_LOCAL_PATH_H
#define PS_IO_LOCAL_PATH_H

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* The length of the folder that starts path, with its slash. */
int ps_dirname_length(const char *path);

/* Fill in a path to that folder, and return it. */
const char *ps_dirname(const char *path, char folder[PATH_MAX]);

/* Unlike realpath, this follows a link to a file that is yet to be made.  It sets errno. */
int ps_follow_links(const char *path, char target[PATH_MAX]);

/* fsync a file or a folder.  Return 1, or 0 if there is none. */
int ps_sync_path(const char *path, struct ps_error *err);

/* Make path's name outlast a crash, on the file systems that can. */
void ps_sync_parent(const char *path);

/* Fail if path is read-only, or if a rename to it would.  It is no link, and need not exist.
 * The caller adds the place. */
int ps_permissions_check(const char *path, struct ps_error *err);

/* Give fd the owner, group, mode and ACL of the file at path, as far as we may.  Return whether
 * that lets the same group and others read it. */
bool ps_permissions_copy(int fd, const char *path, const struct stat *old);

#endif
