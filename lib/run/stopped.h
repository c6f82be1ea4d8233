/* Ending a process that stays stopped, as by SIGSTOP, when the run could only wait for it. */
#ifndef PS_RUN_STOPPED_H
#define PS_RUN_STOPPED_H

#include "run/children.h"

/* Count more time against the member, or against this descendant of it (0 for none), if either is
 * stopped.  Return whether one has been so for too long, and has now been killed. */
bool ps_kill_if_stopped(struct ps_child *member, pid_t descendant, int64_t elapsed_us);

#endif
