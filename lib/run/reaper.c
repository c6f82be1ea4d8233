#include "run/reaper.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "run/process.h"
#include "run/sweep.h"

/* How the caller, or the kernel on its death, tells the keeper to end everything. */
#define SIGNAL_END SIGUSR2

/* SIGINT counts even when ignored, as in a script's background jobs.  SIGHUP does not: nohup. */
static sigset_t
interrupts(void)
{
	struct sigaction hangup;
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
		sigaddset(&set, SIGHUP);
	return set;
}

static sigset_t
watched_signals(void)
{
	sigset_t set = interrupts();

	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGTERM);
	sigaddset(&set, SIGUSR1);
	return set;
}

void
ps_reaper_prepare(bool launched)
{
	sigset_t set = watched_signals();

	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	/* A launcher sends it to every process, and they inherit this.  We still get it, blocked.
	 */
	if (launched)
		signal(SIGUSR1, SIG_IGN);
}

/* Wait for the child, passing SIGTERM on.  Return 0 with its status, or any other signal. */
static int
relay(pid_t child, const sigset_t *signals, int *status)
{
	for (;;) {
		int number = sigwaitinfo(signals, NULL);
		pid_t ended;

		if (number == SIGTERM || number == SIGUSR1)
			kill(child, SIGTERM);
		else if (number > 0 && number != SIGCHLD)
			return number;
		while ((ended = waitpid(-1, status, WNOHANG)) > 0)
			if (ended == child)
				return 0;
	}
}

static _Noreturn void
be_work(ps_reaper_fn *work, void *context)
{
	sigset_t set = interrupts();

	/* Ctrl-C ends it with its children, before it can report their deaths. */
	sigprocmask(SIG_UNBLOCK, &set, NULL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	work(context);
	_exit(0);
}

/* Exit with 0 if the work returned, else with the signal that stopped it, or with 255. */
static _Noreturn void
be_keeper(pid_t caller, ps_reaper_fn *work, ps_reaper_fn *tidy, void *context)
{
	sigset_t signals = watched_signals();
	int status, outcome = 255;
	pid_t child;

	sigaddset(&signals, SIGNAL_END);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	prctl(PR_SET_PDEATHSIG, SIGNAL_END);
	child = getppid() == caller ? fork() : -1;
	if (child == 0)
		be_work(work, context);
	setsid();
	prctl(PR_SET_NAME, "ps-keeper"); /* it outlives a killall of the caller's name */
	if (child > 0) {
		outcome = relay(child, &signals, &status);
		if (outcome)
			kill(child, SIGKILL);
		else if (WIFSIGNALED(status))
			outcome = WTERMSIG(status);
		else if (WEXITSTATUS(status))
			outcome = 255;
	}
	ps_sweep_descendants();
	tidy(context);
	_exit(outcome);
}

int
ps_reaper_run(ps_reaper_fn *work, ps_reaper_fn *tidy, void *context, struct ps_error *err)
{
	sigset_t signals = watched_signals();
	pid_t caller = getpid(), keeper;
	int status, interrupt = 0, number;

	prctl(PR_SET_CHILD_SUBREAPER, 1);
	keeper = fork();
	if (keeper == 0)
		be_keeper(caller, work, tidy, context);
	if (keeper < 0) {
		ps_error_set(err, PS_ERROR_FAILURE, errno, "cannot start a process");
		tidy(context);
		return -1;
	}
	while ((number = relay(keeper, &signals, &status)) != 0) {
		interrupt = number;
		kill(keeper, SIGNAL_END);
	}
	if (WIFSIGNALED(status)) {
		ps_sweep_descendants();
		tidy(context);
	}
	if (interrupt || status == 0)
		return interrupt;
	if (WIFSIGNALED(status))
		return ps_fail(err, "its keeper process %s", ps_exit_text_of(status).text);
	if (WEXITSTATUS(status) == 255)
		return ps_fail(err, "its supervising process failed");
	return ps_fail(err, "its supervising process was ended by signal %d", WEXITSTATUS(status));
}
