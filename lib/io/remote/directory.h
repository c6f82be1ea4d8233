/* Remote directories: their entries, and the files that a URL stands for. */
#ifndef PS_IO_REMOTE_DIRECTORY_H
#define PS_IO_REMOTE_DIRECTORY_H

#include "io/remote/service.h"

/* Append an entry with a copy of name. */
int ps_dir_entries_add(struct ps_dir_entries *entries, const char *name, struct ps_object_info info,
                       struct ps_error *err);
void ps_dir_entries_free(struct ps_dir_entries *entries);

/* Fail if the directory holds anything that is not this upload's. */
int ps_directory_check_empty(const struct ps_service *service, const struct ps_url *url,
                             const char *upload_id, struct ps_error *err);

/* object is borrowed. */
typedef int ps_object_visitor(void *context, const struct ps_object *object, struct ps_error *err);

/* Fill in the info of something that must exist.  Errors name it. */
int ps_object_stat(struct ps_object *object, struct ps_error *err);

/* Visit the file, those below the directory, or those that match the wildcards, in the order
 * that a local directory would give. */
int ps_walk(struct ps_object *top, ps_object_visitor *visit, void *context, struct ps_error *err);

/* Whether one name matches a pattern of the shell's *, ?, [...] and {a,b}. */
bool ps_name_matches(const char *pattern, const char *name);

#endif
