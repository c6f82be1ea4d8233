/* Local paths, of files that need not exist yet. */
#ifndef PS_IO_LOCAL_PATH_H
#define PS_IO_LOCAL_PATH_H

#include <limits.h>

/* The length of the folder that starts path, with its slash. */
int ps_dirname_length(const char *path);

/* Fill in a path to that folder, and return it. */
const char *ps_dirname(const char *path, char folder[PATH_MAX]);

/* Unlike realpath, this follows a link to a file that is yet to be made.  It sets errno. */
int ps_follow_links(const char *path, char target[PATH_MAX]);

#endif
