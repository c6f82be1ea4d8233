/* Listing and opening input by its path, which may be a URL. */
#ifndef PS_IO_SOURCE_H
#define PS_IO_SOURCE_H

#include "io/channel/file-list.h"
#include "io/stream.h"

/* Append the file at path, or those below it in sorted order. */
int ps_files_list(struct ps_files *files, const char *path, struct ps_error *err);

void ps_files_free(struct ps_files *files);

/* Open a file that is no pipe, and fail if it is not as it was when listed. */
int ps_file_open(struct ps_channel **out, const struct ps_file *file, struct ps_error *err);

/* Whether writing to path, or to standard output for "-", would change one of the files. */
bool ps_files_include(const struct ps_files *files, const char *path);

/* How messages name a path: without the secrets that a URL may hold. */
const char *ps_path_name(const char *path);

/* Fail, as bad usage, if the option's path is a URL.  NULL is allowed. */
int ps_path_require_local(const char *option, const char *path, struct ps_error *err);

int ps_channel_open(struct ps_channel **out, const char *path, struct ps_error *err);

#endif
