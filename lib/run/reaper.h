/*
 * Work that leaves no process behind, whoever is killed.
 *
 *	caller ---- reaper ---- work ---- all that the work starts
 *
 * The work stays in the caller's process group, and so may use its terminal.  The reaper, named
 * ps-keeper, has a session that a signal to that group misses, and adopts every orphan.
 * When the work or the caller ends, the reaper ends the rest; if it is killed, the caller does.
 */
#ifndef PS_RUN_REAPER_H
#define PS_RUN_REAPER_H

#include <stdbool.h>

#include "base/error.h"

typedef void ps_reaper_fn(void *context);

/* Hold back signals from here on.  Call it before making anything that needs cleaning up. */
void ps_reaper_prepare(bool launched);

/* Call work in a process that has SIGTERM and SIGCHLD blocked, and pass SIGTERM on to it, or
 * SIGUSR1 as SIGTERM; once no process is left, call clean_up.  Return 0 if work returned, or the
 * signal that interrupted it. */
int ps_reaper_run(ps_reaper_fn *work, ps_reaper_fn *clean_up, void *context, struct ps_error *err);

#endif
