#include "io/local/descriptor.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/number.h"
#include "base/util.h"
#include "io/local/environment.h"

int
ps_write_all(int fd, const void *data, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t wrote = write(fd, (const char *)data + done, size - done);

		if (wrote >= 0)
			done += (size_t)wrote;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			return -1;
	}
	return 0;
}

int
ps_named_descriptor(const char *path)
{
	static const char *const standard[] = { "/dev/stdin", "/dev/stdout", "/dev/stderr" };
	uint64_t number;
	const char *end = ps_parse_after(path, "/dev/fd/", &number);

	for (size_t i = 0; i < PS_COUNT(standard); i++)
		if (strcmp(path, standard[i]) == 0)
			return (int)i;
	if (!end)
		end = ps_parse_after(path, "/proc/self/fd/", &number);
	return end && !*end && number <= INT_MAX ? (int)number : -1;
}

const char *
ps_temporary_folder(void)
{
	return ps_env("TMPDIR", "/tmp");
}

int
ps_temporary_file(void)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof path, "%s/ps-spool-XXXXXX", ps_temporary_folder());
	fd = mkostemp(path, O_CLOEXEC);
	if (fd >= 0)
		unlink(path);
	return fd;
}

int
ps_file_load(const char *path, struct ps_buffer *out, struct ps_error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), status = 1;
	char chunk[16 << 10];
	ssize_t got;

	ps_buffer_clear(out);
	if (fd < 0)
		return errno == ENOENT ? 0 : ps_fail_errno(err, "%s", path);
	while (status > 0 && (got = read(fd, chunk, sizeof chunk)) != 0) {
		if (got > 0)
			ps_put(out, chunk, (size_t)got);
		else if (errno != EINTR)
			status = ps_fail_errno(err, "%s", path);
		if (out->failed)
			status = ps_fail_memory(err);
	}
	close(fd);
	return status;
}
