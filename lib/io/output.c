#include "io/output.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/descriptor.h"
#include "io/escape.h"
#include "io/upload.h"

enum {
	BUFFER_SIZE = 32 << 10,
	MOST_LINKS = 40,
	NAME_ROOM = PATH_MAX + 32
};

struct ps_output {
	int fd;
	struct ps_upload *upload; /* in its place */
	size_t index;             /* among the upload's files */
	bool owns_upload;
	bool direct;               /* not a regular file, so there is nothing to rename */
	bool durable;              /* sync before and after the rename */
	char name[PATH_MAX];       /* for messages */
	char target[PATH_MAX];     /* with links followed */
	char temporary[NAME_ROOM]; /* empty while the file has no name */
	bool is_terminal;
	struct ps_escaper escaper;
	size_t used;
	char buffer[BUFFER_SIZE];
};

/* The length of the folder that starts path, with its slash. */
static int
folder_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash - path + 1) : 0;
}

static int
open_folder_of(const char *path, int flags)
{
	char folder[NAME_ROOM];

	snprintf(folder, sizeof folder, "%.*s.", folder_length(path), path);
	return open(folder, flags | O_CLOEXEC, 0666);
}

/* Unlike realpath, this follows a link to a file that is yet to be made. */
static int
follow_links(char path[PATH_MAX])
{
	char link[PATH_MAX];

	for (int i = 0; i < MOST_LINKS; i++) {
		ssize_t size = readlink(path, link, sizeof link);
		size_t kept;

		if (size <= 0)
			return 0;
		kept = link[0] == '/' ? 0 : (size_t)folder_length(path);
		if (kept + (size_t)size >= PATH_MAX) {
			errno = ENAMETOOLONG;
			return -1;
		}
		memcpy(path + kept, link, (size_t)size);
		path[kept + (size_t)size] = '\0';
	}
	errno = ELOOP;
	return -1;
}

/* The dot keeps readers of the folder away from it. */
static void
choose_temporary(struct ps_output *o)
{
	snprintf(o->temporary, sizeof o->temporary, "%.*s.ps-%016" PRIx64, folder_length(o->target),
	         o->target, ps_unique());
}

/* A file with no name vanishes even if the process is killed.  Naming it later takes /proc. */
static int
create_temporary(struct ps_output *o)
{
	int fd = -1;

	if (access("/proc/self/fd", X_OK) == 0)
		fd = open_folder_of(o->target, O_TMPFILE | O_WRONLY);
	if (fd >= 0)
		return fd;
	choose_temporary(o);
	fd = open(o->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	if (fd < 0)
		o->temporary[0] = '\0';
	return fd;
}

static int
open_descriptor(struct ps_output *o, const char *path)
{
	int inherited = strcmp(path, "-") == 0 ? STDOUT_FILENO : ps_named_descriptor(path), fd;
	struct stat old;
	bool exists = stat(path, &old) == 0;

	o->direct = inherited >= 0 || (exists && !S_ISREG(old.st_mode));
	if (inherited >= 0)
		return fcntl(inherited, F_DUPFD_CLOEXEC, 3);
	if (o->direct)
		return open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	if (!exists && (errno != ENOENT || !path[0]))
		return -1;
	PS_SET_TEXT(o->target, path);
	if (follow_links(o->target) < 0)
		return -1;
	fd = create_temporary(o);
	if (fd >= 0 && exists)
		(void)fchmod(fd, old.st_mode & 0777); /* some file systems have no modes */
	return fd;
}

int
ps_output_join(struct ps_output **out, struct ps_upload *upload, size_t index, struct ps_error *err)
{
	struct ps_output *o = *out = calloc(1, sizeof *o);

	if (!o)
		return ps_fail_memory(err);
	o->fd = -1;
	o->upload = upload;
	o->index = index;
	o->direct = true;
	return 0;
}

static int
open_remote(struct ps_output **out, const char *url, struct ps_error *err)
{
	struct ps_upload *upload;

	if (ps_upload_open(&upload, url, NULL, 1, err) < 0 ||
	    ps_output_join(out, upload, 0, err) < 0) {
		ps_upload_free(upload);
		return -1;
	}
	(*out)->owns_upload = true;
	return 0;
}

int
ps_output_open(struct ps_output **out, const char *path, struct ps_error *err)
{
	struct ps_output *o;

	*out = NULL;
	if (ps_is_url(path))
		return open_remote(out, path, err);
	o = calloc(1, sizeof *o);
	if (!o)
		return ps_fail_memory(err);
	PS_SET_TEXT(o->name, strcmp(path, "-") == 0 ? "standard output" : path);
	o->durable = true;
	o->fd = open_descriptor(o, path);
	if (o->fd < 0) {
		ps_error_set(err, PS_ERROR_FAILURE, errno, "%s", o->name);
		ps_output_free(o);
		return -1;
	}
	o->is_terminal = isatty(o->fd);
	*out = o;
	return 0;
}

static int
write_through(struct ps_output *o, const void *data, size_t size, struct ps_error *err)
{
	if (o->upload)
		return ps_upload_write(o->upload, o->index, data, size, err);
	if (o->is_terminal ? ps_write_escaped(&o->escaper, o->fd, data, size)
	                   : ps_write_all(o->fd, data, size))
		return ps_fail_errno(err, "%s", o->name);
	return 0;
}

static int
flush(struct ps_output *o, struct ps_error *err)
{
	if (write_through(o, o->buffer, o->used, err) < 0)
		return -1;
	o->used = 0;
	return 0;
}

int
ps_output_write(struct ps_output *o, const void *data, size_t size, struct ps_error *err)
{
	if (size > BUFFER_SIZE - o->used && flush(o, err) < 0)
		return -1;
	if (size >= BUFFER_SIZE)
		return write_through(o, data, size, err);
	ps_copy(o->buffer + o->used, data, size);
	o->used += size;
	return 0;
}

int
ps_output_sync(struct ps_output *o, struct ps_error *err)
{
	if (flush(o, err) < 0)
		return -1;
	if (!o->direct && o->durable && fsync(o->fd) < 0 && errno != EINVAL)
		return ps_fail_errno(err, "%s", o->name);
	return 0;
}

/* A link cannot replace a file, so it goes by way of a temporary name. */
static int
link_temporary(struct ps_output *o)
{
	char self[32];

	snprintf(self, sizeof self, "/proc/self/fd/%d", o->fd);
	choose_temporary(o);
	return linkat(AT_FDCWD, self, AT_FDCWD, o->temporary, AT_SYMLINK_FOLLOW);
}

int
ps_output_name(struct ps_output *o, const char *path, struct ps_error *err)
{
	int fd = o->fd;

	if (!o->temporary[0] && link_temporary(o) < 0)
		return ps_fail_errno(err, "%s", o->name);
	o->fd = -1;
	if (close(fd) < 0 || rename(o->temporary, path) < 0)
		return ps_fail_errno(err, "%s", o->name);
	o->temporary[0] = '\0';
	return 0;
}

void
ps_sync_folder_of(const char *path)
{
	int folder = open_folder_of(path, O_RDONLY);

	if (folder >= 0) {
		(void)fsync(folder);
		close(folder);
	}
}

int
ps_output_commit(struct ps_output *o, struct ps_error *err)
{
	if (ps_output_sync(o, err) < 0)
		return -1;
	if (o->direct)
		return o->owns_upload ? ps_upload_commit(o->upload, err) : 0;
	if (ps_output_name(o, o->target, err) < 0)
		return -1;
	if (o->durable)
		ps_sync_folder_of(o->target);
	return 0;
}

void
ps_output_free(struct ps_output *o)
{
	if (!o)
		return;
	if (o->fd >= 0)
		close(o->fd);
	if (o->temporary[0])
		unlink(o->temporary);
	if (o->owns_upload)
		ps_upload_free(o->upload);
	free(o);
}

int
ps_file_replace(const char *path, const void *data, size_t size, bool sync, struct ps_error *err)
{
	struct ps_output *o;
	int status;

	if (ps_output_open(&o, path, err) < 0)
		return -1;
	o->durable = sync;
	status = ps_output_write(o, data, size, err) < 0 ? -1 : ps_output_commit(o, err);
	ps_output_free(o);
	return status;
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
