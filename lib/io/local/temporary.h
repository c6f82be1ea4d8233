/* The temporary names that files have beside their targets.  A writer holds a lock on its own, so
 * one that was left by a killed process can be recognised, and removed. */
#ifndef PS_IO_LOCAL_TEMPORARY_H
#define PS_IO_LOCAL_TEMPORARY_H

#include <limits.h>

#define PS_TEMPORARY_STEM ".ps-" /* the dot keeps readers of the folder away */
#define PS_TEMPORARY_SIZE (PATH_MAX + 48)

void ps_temporary_name(char name[PS_TEMPORARY_SIZE], const char *target);

/* It lasts while fd, or a copy of it, is open. */
void ps_temporary_lock(int fd);

/* Remove the stale temporaries of target; of any in that folder, if it ends with a slash. */
void ps_temporary_remove_stale(const char *target);

#endif
