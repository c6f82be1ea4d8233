/* A ps-run that is one task of a launch, in touch with the others. */
#ifndef PS_CLIENT_ADMIN_TASK_H
#define PS_CLIENT_ADMIN_TASK_H

#include <ps/client.h>

#include "wire/proto/task.h"

/* Give the manager this task's report.  *news changes only on success. */
int ps_cluster_task(struct ps_client *client, const struct ps_task_report *report,
                    struct ps_task_reply *news, struct ps_error *err);

#endif
