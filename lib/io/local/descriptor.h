/* Helpers for file descriptors. */
#ifndef PS_IO_LOCAL_DESCRIPTOR_H
#define PS_IO_LOCAL_DESCRIPTOR_H

#include <stddef.h>

/* Write everything, or return -1 with errno set. */
int ps_write_all(int fd, const void *data, size_t size);

/* The descriptor that /dev/stdin, /dev/stdout, /dev/stderr or /dev/fd/N names, else -1. */
int ps_named_descriptor(const char *path);

/* $TMPDIR or its default; and a new file there that has no name, or -1 with errno set. */
const char *ps_temporary_folder(void);
int ps_temporary_file(void);

#endif
