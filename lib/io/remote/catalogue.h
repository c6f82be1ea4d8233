/*
 * The remote files that this process has listed, by names that are safe to print.
 * The layers above pass a name around as a path; here it leads back to the URL's secrets, and to
 * the version that every pass must read.  Any thread may call these.
 */
#ifndef PS_IO_REMOTE_CATALOGUE_H
#define PS_IO_REMOTE_CATALOGUE_H

#include "io/remote/service.h"

/* Add a copy of object, and return its name, which lasts until it is dropped as often.
 * NULL if memory runs out. */
const char *ps_catalogue_add(const struct ps_object *object);
void ps_catalogue_drop(const char *name);

/* Return 1 with a copy whose URL the caller frees, or 0 if there is no such name. */
int ps_catalogue_find(const char *name, struct ps_object *object, struct ps_error *err);

/* How to print any URL or name.  The result lasts at least as long as the argument. */
const char *ps_catalogue_name(const char *text);

#endif
