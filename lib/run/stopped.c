#include "run/stopped.h"

#include <signal.h>

#include "base/time.h"
#include "run/process.h"

/* Less than a client waits for a manager, so that a new one comes in time. */
#define STOPPED_US (5 * PS_SECOND)

/* The manager's word for a pid may be out of date, or from another namespace. */
static bool
descends_from(pid_t pid, pid_t ancestor)
{
	while (pid > 1 && pid != ancestor)
		pid = ps_process_state(pid).parent;
	return pid == ancestor;
}

bool
ps_kill_if_stopped(struct ps_child *member, pid_t descendant, int64_t elapsed_us)
{
	pid_t pid = member->pid;

	if (!pid)
		return false;
	if (descendant && ps_process_state(descendant).is_stopped && descends_from(descendant, pid))
		pid = descendant;
	member->stopped_us = ps_process_state(pid).is_stopped ? member->stopped_us + elapsed_us : 0;
	if (member->stopped_us < STOPPED_US)
		return false;
	member->stopped_us = 0;
	return kill(pid, SIGKILL) == 0;
}
