#include "base/thread.h"

#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/cgroup.h"
#include "base/util.h"

sigset_t
ps_signals_block(void)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	return before;
}

void
ps_signals_restore(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

int
ps_thread_start(pthread_t *thread, void *(*run)(void *), void *argument, struct ps_error *err)
{
	sigset_t before = ps_signals_block();
	int cause = pthread_create(thread, NULL, run, argument);

	ps_signals_restore(&before);
	errno = cause;
	return cause ? ps_fail_errno(err, "cannot start a thread") : 0;
}

unsigned
ps_usable_cores(void)
{
	cpu_set_t set;
	unsigned cores =
	    sched_getaffinity(0, sizeof set, &set) == 0 ? (unsigned)CPU_COUNT(&set) : CPU_SETSIZE;

	return (unsigned)PS_MIN(cores, ps_cgroup_limits()->cores);
}

unsigned
ps_default_threads(void)
{
	const char *text = getenv("OMP_NUM_THREADS");
	long asked = text ? strtol(text, NULL, 10) : 0, cores = ps_usable_cores();

	return (unsigned)(asked > 0 && asked < cores ? asked : cores);
}

static _Atomic pid_t process_id;

static void
note_process(void)
{
	process_id = getpid();
}

static void
watch_forks(void)
{
	note_process();
	pthread_atfork(NULL, NULL, note_process);
}

pid_t
ps_process_id(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, watch_forks);
	return process_id;
}
