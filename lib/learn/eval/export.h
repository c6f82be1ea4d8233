/* Writing a model with only what predictions need. */
#ifndef PS_LEARN_EVAL_EXPORT_H
#define PS_LEARN_EVAL_EXPORT_H

#include <ps/client.h>

/* Copy a model file, or for NULL the client's model, to path, without holding it.  After a failure
 * path is as it was. */
int ps_export(const char *model, struct ps_client *client, const char *path, struct ps_error *err);

#endif
