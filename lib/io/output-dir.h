/* A directory of numbered files that appears whole or not at all. */
#ifndef PS_IO_OUTPUT_DIR_H
#define PS_IO_OUTPUT_DIR_H

#include "io/output.h"

struct ps_output_dir;

/* path, which may be a URL, must be absent or an empty directory.  The files will be
 * part-00000SUFFIX and so on.  path and suffix are borrowed. */
int ps_output_dir_open(struct ps_output_dir **out, const char *path, size_t count,
                       const char *suffix, struct ps_error *err);

/* Borrowed, for ps_output_write alone. */
struct ps_output *ps_output_dir_file(struct ps_output_dir *d, size_t index);

int ps_output_dir_commit(struct ps_output_dir *d, struct ps_error *err);

/* Without a commit, path is as it was.  NULL is allowed. */
void ps_output_dir_free(struct ps_output_dir *d);

#endif
