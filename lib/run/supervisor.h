/* A run from its start to its result. */
#ifndef PS_RUN_SUPERVISOR_H
#define PS_RUN_SUPERVISOR_H

#include "run/result.h"
#include "run/run.h"

/* Whatever still runs when this returns is for the reaper to end. */
void ps_supervise(const struct ps_run_options *options, struct ps_run_dir *dir,
                  struct ps_run_result *outcome);

#endif
