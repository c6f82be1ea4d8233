/* Many slow calls at once, for work that waits on a server. */
#ifndef PS_IO_CREW_H
#define PS_IO_CREW_H

#include <stddef.h>

#include "base/error.h"

typedef int ps_fallible_task(void *context, size_t index, struct ps_error *err);

/* Call task for each index below count, on several threads.  After a failure no more start. */
int ps_run_concurrently(ps_fallible_task *task, void *context, size_t count, struct ps_error *err);

#endif
