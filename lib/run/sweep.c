#include "run/sweep.h"

#include <dirent.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/array.h"
#include "base/time.h"
#include "run/process.h"

#define HANGUP_GRACE (500 * PS_MILLISECOND)
#define GIVE_UP (10 * PS_SECOND) /* on a process that is another user's, or stuck in the kernel */

/* Those that have had their SIGHUP: a second could cut their cleaning short. */
struct warned {
	pid_t *pids;
	size_t count, capacity;
};

static void
warn_once(struct warned *warned, pid_t pid)
{
	for (size_t i = 0; i < warned->count; i++)
		if (warned->pids[i] == pid)
			return;
	if (PS_RESERVE(warned->pids, warned->capacity, warned->count + 1) == 0)
		warned->pids[warned->count++] = pid;
	kill(pid, SIGHUP);
	kill(pid, SIGCONT);
}

/* Children only, since nobody can reuse their numbers; theirs become ours as they die. */
static void
signal_children(struct warned *warned, bool force)
{
	DIR *proc = opendir("/proc");
	pid_t self = getpid();

	if (!proc)
		return;
	for (struct dirent *entry; (entry = readdir(proc));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || ps_process_state(pid).parent != self)
			continue;
		if (force)
			kill(pid, SIGKILL);
		else
			warn_once(warned, pid);
	}
	closedir(proc);
}

static bool
children_remain(void)
{
	pid_t pid;

	do
		pid = waitpid(-1, NULL, WNOHANG);
	while (pid > 0);
	return pid == 0;
}

void
ps_sweep_descendants(void)
{
	const struct timespec round = { .tv_nsec = 20000000 };
	struct warned warned = { 0 };
	int64_t start = ps_now_us();
	sigset_t child_ended;

	sigemptyset(&child_ended);
	sigaddset(&child_ended, SIGCHLD);
	while (children_remain() && ps_now_us() - start < GIVE_UP) {
		signal_children(&warned, ps_now_us() - start >= HANGUP_GRACE);
		sigtimedwait(&child_ended, NULL, &round);
	}
	free(warned.pids);
}
