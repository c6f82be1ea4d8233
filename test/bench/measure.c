/* usage: measure FILE COMMAND [ARG...]
 *
 * Run a command until all its descendants have ended, and write to FILE the wall-clock seconds,
 * the CPU seconds, those of the busiest thread, and the sum of each process's peak resident memory.
 * getrusage knows only the largest peak, and sampling misses the last moments, so each process is
 * traced and its peak is read as it exits.  Tracing stops a process only at a fork, an exec, a
 * signal and its exit. */
#include <err.h>
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const long TRACE_OPTIONS = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE |
                                  PTRACE_O_TRACEEXIT | PTRACE_O_EXITKILL;

static double
wall_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double
children_cpu_seconds(void)
{
	struct rusage usage;

	getrusage(RUSAGE_CHILDREN, &usage);
	return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
	       (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

/* A process's peak, for its first thread; 0 for the others, which share its memory. */
static long
peak_kib(pid_t thread)
{
	char text[256];
	long process = 0, peak = 0;
	FILE *status;

	snprintf(text, sizeof text, "/proc/%d/status", (int)thread);
	if (!(status = fopen(text, "r")))
		err(1, "%s", text);
	while (fgets(text, sizeof text, status)) {
		if (strncmp(text, "Tgid:", 5) == 0)
			process = strtol(text + 5, NULL, 10);
		if (strncmp(text, "VmHWM:", 6) == 0)
			peak = strtol(text + 6, NULL, 10);
	}
	fclose(status);
	return process == thread ? peak : 0;
}

static double
thread_cpu_seconds(pid_t thread)
{
	char text[256];
	FILE *statistics;

	snprintf(text, sizeof text, "/proc/%d/schedstat", (int)thread);
	if (!(statistics = fopen(text, "r")) || !fgets(text, sizeof text, statistics))
		err(1, "the CPU time of thread %d", (int)thread);
	fclose(statistics);
	return strtod(text, NULL) / 1e9;
}

struct usage {
	long total_kib;
	double busiest_seconds;
};

static void
count_exit(struct usage *usage, pid_t thread)
{
	double seconds = thread_cpu_seconds(thread);

	usage->total_kib += peak_kib(thread);
	if (seconds > usage->busiest_seconds)
		usage->busiest_seconds = seconds;
}

static pid_t
start_traced(char *command[])
{
	int gate[2];
	char byte;
	pid_t child;

	/* As a subreaper we inherit orphans, and with them their CPU time. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe(gate) < 0 || (child = fork()) < 0)
		err(1, "starting %s", command[0]);
	if (child == 0) {
		close(gate[1]);
		if (read(gate[0], &byte, 1) != 1)
			_exit(1);
		close(gate[0]);
		execvp(command[0], command);
		warn("%s", command[0]);
		_exit(127);
	}
	if (ptrace(PTRACE_SEIZE, child, NULL, TRACE_OPTIONS) < 0 || write(gate[1], "", 1) != 1)
		err(1, "tracing %s", command[0]);
	close(gate[0]);
	close(gate[1]);
	return child;
}

/* Let a thread go on as it would untraced: pass its signal on, and leave it stopped if told to. */
static void
resume(pid_t thread, int event, long signal_number)
{
	if (event == PTRACE_EVENT_STOP && signal_number != SIGTRAP)
		ptrace(PTRACE_LISTEN, thread, NULL, 0L);
	else
		ptrace(PTRACE_CONT, thread, NULL, event ? 0L : signal_number);
}

/* Return the command's status as a shell gives it, once no descendant is left. */
static int
follow(pid_t command, struct usage *usage)
{
	int status, result = 1;
	pid_t thread;

	while ((thread = waitpid(-1, &status, __WALL)) > 0) {
		if (WIFSTOPPED(status)) {
			if (status >> 16 == PTRACE_EVENT_EXIT)
				count_exit(usage, thread);
			resume(thread, status >> 16, WSTOPSIG(status));
		} else if (thread == command) {
			result = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
		}
	}
	if (errno != ECHILD)
		err(1, "waitpid");
	return result;
}

int
main(int argc, char *argv[])
{
	struct usage usage = { 0 };

	if (argc < 3)
		errx(2, "usage: measure FILE COMMAND [ARG...]");

	double start = wall_seconds();
	int status = follow(start_traced(argv + 2), &usage);
	double seconds = wall_seconds() - start;
	FILE *figures = fopen(argv[1], "w");

	if (!figures)
		err(1, "%s", argv[1]);
	fprintf(
	    figures, "seconds\t%.4f\ncpu_seconds\t%.4f\npeak_mib\t%.2f\nbusiest_seconds\t%.4f\n",
	    seconds, children_cpu_seconds(), (double)usage.total_kib / 1024, usage.busiest_seconds);
	if (fclose(figures) != 0)
		err(1, "%s", argv[1]);
	return status;
}
