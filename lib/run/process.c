#include "run/process.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	EXEC_MS = 2000 /* a child that takes longer, as when it is stopped, is not waited for */
};

/* From a child that could not run its command.  The pointer is as good in its parent. */
struct failure {
	const char *name;
	long cause;
};

int
ps_spawner_open(struct ps_spawner *spawner, struct ps_error *err)
{
	/* A socket, because every child can peek at the same byte. */
	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, spawner->gate) < 0)
		return ps_fail_errno(err, "cannot make a pipe");
	if (pipe2(spawner->failures, O_CLOEXEC) == 0)
		return 0;
	ps_error_set(err, PS_ERROR_FAILURE, errno, "cannot make a pipe");
	close(spawner->gate[0]);
	close(spawner->gate[1]);
	return -1;
}

static int
redirect(int stream, int fd)
{
	if (fd < 0)
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	return fd < 0 ? -1 : dup2(fd, stream);
}

static int
prepare_child(const struct ps_command *command)
{
	sigset_t blocked;

	signal(SIGPIPE, SIG_DFL);
	signal(SIGXFSZ, SIG_DFL);
	if (command->is_daemon) {
		/* A SIGTERM to the whole group must not take the shards from a last checkpoint. */
		setpgid(0, 0);
		signal(SIGHUP, SIG_DFL);
		signal(SIGTTOU, SIG_IGN);
		if (redirect(STDOUT_FILENO, command->output_fd) < 0)
			return -1;
	}
	prctl(PR_SET_PDEATHSIG, SIGHUP);
	sigemptyset(&blocked);
	if (command->blocks_sigterm)
		sigaddset(&blocked, SIGTERM);
	sigprocmask(SIG_SETMASK, &blocked, NULL);
	return command->has_input ? 0 : redirect(STDIN_FILENO, -1);
}

/* The parent may have threads, so this neither allocates nor locks. */
static _Noreturn void
child_main(const struct ps_spawner *spawner, const struct ps_command *command)
{
	struct failure failure = { .name = command->argv[0] };
	char go;

	close(spawner->gate[1]);
	close(spawner->failures[0]);
	if (prepare_child(command) >= 0) {
		if (recv(spawner->gate[0], &go, 1, MSG_PEEK) != 1)
			_exit(1);
		execvp(command->argv[0], command->argv);
	}
	failure.cause = errno;
	_exit(write(spawner->failures[1], &failure, sizeof failure) < 0 ? 126 : 127);
}

pid_t
ps_spawner_fork(struct ps_spawner *spawner, const struct ps_command *command, struct ps_error *err)
{
	pid_t pid = fork();

	if (pid == 0)
		child_main(spawner, command);
	return pid < 0 ? ps_fail_errno(err, "cannot start %s", command->argv[0]) : pid;
}

int
ps_spawner_close(struct ps_spawner *spawner, int status, struct ps_error *err)
{
	struct pollfd failures = { .fd = spawner->failures[0], .events = POLLIN };
	struct failure failure;

	close(spawner->failures[1]);
	if (status == 0 && write(spawner->gate[1], "", 1) != 1)
		status = ps_fail_errno(err, "cannot start processes");
	if (status == 0 && poll(&failures, 1, EXEC_MS) > 0 &&
	    read(failures.fd, &failure, sizeof failure) == sizeof failure)
		status =
		    ps_fail(err, "cannot run %s: %s", failure.name, strerror((int)failure.cause));
	close(spawner->failures[0]);
	close(spawner->gate[0]);
	close(spawner->gate[1]);
	return status;
}

/* Read the start of /proc/PID/NAME, with a NUL after it, and return its size: 0 if it is hidden. */
static size_t
read_proc(pid_t pid, const char *name, char *text, size_t room)
{
	char path[64];
	ssize_t size = 0;
	int fd;

	snprintf(path, sizeof path, "/proc/%d/%s", (int)pid, name);
	if ((fd = open(path, O_RDONLY | O_CLOEXEC)) >= 0) {
		size = read(fd, text, room - 1);
		close(fd);
	}
	size = size > 0 ? size : 0;
	text[size] = '\0';
	return (size_t)size;
}

struct ps_process_state
ps_process_state(pid_t pid)
{
	char text[256], *name_end;

	read_proc(pid, "stat", text, sizeof text);
	/* "PID (NAME) S PARENT ...", where the name may hold anything. */
	name_end = strrchr(text, ')');
	if (!name_end || strlen(name_end) <= 4)
		return (struct ps_process_state){ 0 };
	return (struct ps_process_state){ (pid_t)strtol(name_end + 4, NULL, 10),
		                          name_end[2] == 'T' };
}

bool
ps_ancestor_word(const char *label, char word[PS_WORD_SIZE])
{
	for (pid_t pid = getppid(); pid > 0; pid = ps_process_state(pid).parent) {
		char command[4096];
		size_t size = read_proc(pid, "cmdline", command, sizeof command);
		const char *at;

		for (size_t i = 0; i < size; i++)
			if (!command[i])
				command[i] = ' ';
		if ((at = strstr(command, label))) {
			at += strlen(label);
			snprintf(word, PS_WORD_SIZE, "%.*s", (int)strcspn(at, " "), at);
			return true;
		}
	}
	return false;
}

bool
ps_wait_for_signal(int number, long timeout_ms)
{
	sigset_t wanted;

	sigemptyset(&wanted);
	sigaddset(&wanted, number);
	return sigtimedwait(&wanted, NULL, &(struct timespec){ 0, timeout_ms * 1000000 }) > 0;
}

struct ps_exit_text
ps_exit_text_of(int wait_status)
{
	struct ps_exit_text exit_text;

	if (WIFSIGNALED(wait_status))
		snprintf(exit_text.text, sizeof exit_text.text, "was killed by signal %d",
		         WTERMSIG(wait_status));
	else
		snprintf(exit_text.text, sizeof exit_text.text, "exited with status %d",
		         WEXITSTATUS(wait_status));
	return exit_text;
}

bool
ps_exit_is_explained(int wait_status)
{
	return WIFEXITED(wait_status) && (WEXITSTATUS(wait_status) == PS_ERROR_FAILURE ||
	                                  WEXITSTATUS(wait_status) == PS_ERROR_USAGE);
}
