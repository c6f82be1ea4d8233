/* Files that appear whole or not at all. */
#ifndef PS_IO_OUTPUT_H
#define PS_IO_OUTPUT_H

#include <stdbool.h>
#include <stddef.h>

#include "base/bytes.h"
#include "base/error.h"

struct ps_output;
struct ps_upload;

/* Write under a temporary name beside path.  "-", devices and pipes are written directly.
 * A URL is checked now, and written as upload.h says. */
int ps_output_create(struct ps_output **out, const char *path, struct ps_error *err);

/* The same for a path that a user gave.  It refuses a file that is read-only, cannot be replaced
 * or would lose its readers, and removes what a killed writer of that path left. */
int ps_output_open(struct ps_output **out, const char *path, struct ps_error *err);

/* Fail now if that would, or if the disk is full.  NULL is allowed. */
int ps_output_check(const char *path, struct ps_error *err);

int ps_output_write(struct ps_output *o, const void *data, size_t size, struct ps_error *err);

/* Flush, sync and rename into place. */
int ps_output_commit(struct ps_output *o, struct ps_error *err);

/* A commit in two stages, for files that must appear together: ps_output_sync does all that is
 * slow, and ps_output_link gives the file a name on the file system where it was opened. */
int ps_output_sync(struct ps_output *o, struct ps_error *err);
int ps_output_link(struct ps_output *o, const char *path, struct ps_error *err);

/* Write one file of an upload, which is borrowed, and is committed after ps_output_sync. */
int ps_output_from_upload(struct ps_output **out, struct ps_upload *upload, size_t index,
                          struct ps_error *err);

/* Release o; without a commit, path is as it was.  NULL is allowed. */
void ps_output_free(struct ps_output *o);

/* Create, write and commit.  Without sync the file survives its writer's death, but not the
 * machine's. */
int ps_file_replace(const char *path, const void *data, size_t size, bool sync,
                    struct ps_error *err);

#endif
