/* Finding the remote files that a URL stands for. */
#ifndef PS_IO_REMOTE_WALK_H
#define PS_IO_REMOTE_WALK_H

#include "io/remote/service.h"

/* object is borrowed. */
typedef int ps_object_visitor(void *context, const struct ps_object *object, struct ps_error *err);

/* Fill in the facts of something that must exist.  Errors name it. */
int ps_object_stat(struct ps_object *object, struct ps_error *err);

/* Visit the file, those below the directory, or those that match the wildcards, in the order
 * that a local directory would give. */
int ps_walk(struct ps_object *top, ps_object_visitor *visit, void *context, struct ps_error *err);

/* Whether one name matches a pattern of the shell's *, ?, [...] and {a,b}. */
bool ps_name_matches(const char *pattern, const char *name);

#endif
