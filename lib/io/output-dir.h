/* A directory of files that appears whole or not at all. */
#ifndef PS_IO_OUTPUT_DIR_H
#define PS_IO_OUTPUT_DIR_H

#include "io/output.h"

struct ps_output_dir;

/* path, which may be a URL, must be absent or an empty directory.  But if it is local and shared,
 * it may hold other files, and a whole earlier set of these, which is replaced.  The path and the
 * names are borrowed. */
int ps_output_dir_open(struct ps_output_dir **out, const char *path, const char *const *names,
                       size_t count, bool is_shared, struct ps_error *err);

/* Borrowed, for ps_output_write alone. */
struct ps_output *ps_output_dir_file(struct ps_output_dir *d, size_t index);

int ps_output_dir_commit(struct ps_output_dir *d, struct ps_error *err);

/* Without a commit, path is as it was.  NULL is allowed. */
void ps_output_dir_free(struct ps_output_dir *d);

#endif
