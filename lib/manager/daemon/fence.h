/*
 * Keeping a deposed manager away from the checkpoints.  A leader changes them only by renaming into
 * or out of a folder of its own, and its successor first of all removes that folder.  A check of
 * the lease would not do, for a process can be frozen between the check and the write.
 */
#ifndef PS_MANAGER_DAEMON_FENCE_H
#define PS_MANAGER_DAEMON_FENCE_H

#include <limits.h>

#include "store/file/disk.h"

/* Zero it to start. */
struct ps_fence {
	char folder[PATH_MAX];
};

/* Make this term's folder in the state directory, and remove those of earlier terms. */
int ps_fence_create(struct ps_fence *fence, const char *state, int64_t term, struct ps_error *err);
void ps_fence_remove(struct ps_fence *fence);

/* As those of a struct ps_disk.  They change nothing unless the fence was created. */
int ps_fence_write(const struct ps_fence *fence, const char *path, struct ps_bytes data,
                   struct ps_error *err);
void ps_fence_prune(const struct ps_fence *fence, const char *folder, ps_keep_fn *keep,
                    void *context);

#endif
