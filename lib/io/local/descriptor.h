/* Whole reads and writes, inherited descriptors, and scratch files. */
#ifndef PS_IO_LOCAL_DESCRIPTOR_H
#define PS_IO_LOCAL_DESCRIPTOR_H

#include "base/bytes.h"

/* Write everything, or return -1 with errno set. */
int ps_write_all(int fd, const void *data, size_t size);

/* Replace the contents of *out with a local file's.  Return 1, or 0 if there is no such file. */
int ps_file_load(const char *path, struct ps_buffer *out, struct ps_error *err);

/* The descriptor that /dev/stdin, /dev/stdout, /dev/stderr or /dev/fd/N names, else -1. */
int ps_named_descriptor(const char *path);

/* $TMPDIR or its default; and a new file there that has no name, or -1 with errno set. */
const char *ps_temporary_folder(void);
int ps_temporary_file(void);

#endif
