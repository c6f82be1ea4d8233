#include "wire/transport/fd-limits.h"

#include <sys/resource.h>
#include <sys/socket.h>

enum {
	FILES_A_LINE = 3, /* its connection, and one each to say that it can be read or written */
	OTHER_FILES = 64,
	EARLY_FILES = 256 /* a server's socket is among these */
};

/* If more files are wanted than the process allows itself, allow all that it may.  Return how
 * many it can then have open. */
static rlim_t
allow_files(rlim_t wanted)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files) < 0)
		return RLIM_INFINITY;
	if (files.rlim_cur < wanted &&
	    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max }) == 0)
		return files.rlim_max;
	return files.rlim_cur;
}

int
ps_capacity_for_line(size_t open_lines, struct ps_error *err)
{
	rlim_t wanted = OTHER_FILES + FILES_A_LINE * open_lines, allowed = allow_files(2 * wanted);

	if (allowed < wanted)
		return ps_fail(err,
		               "this cluster needs more than %llu open files in a process; "
		               "raise ulimit -n, or use fewer shards",
		               (unsigned long long)allowed);
	return 0;
}

/* nanomsg lets only 10 connections wait on a Unix socket and 100 on TCP, and hides the descriptor.
 * When hundreds come at once, the retries of those turned away would starve the server. */
static void
lengthen_backlog(void)
{
	for (int fd = 0; fd < EARLY_FILES; fd++) {
		int listens = 0;
		socklen_t size = sizeof listens;

		if (getsockopt(fd, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size) == 0 && listens)
			listen(fd, SOMAXCONN);
	}
}

void
ps_capacity_for_clients(void)
{
	allow_files(RLIM_INFINITY);
	lengthen_backlog();
}
