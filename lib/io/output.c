#include "io/output.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"
#include "io/escape.h"
#include "io/local/descriptor.h"
#include "io/local/path.h"
#include "io/local/temporary.h"
#include "io/remote/upload.h"

enum {
	BUFFER_SIZE = 32 << 10,
	WRITEBACK_SIZE = 4 << 20
};

struct ps_output {
	int fd;
	struct ps_upload *upload; /* in its place */
	size_t index;             /* among the upload's files */
	bool owns_upload;
	bool direct;                       /* not a regular file, so there is nothing to rename */
	bool durable;                      /* sync before and after the rename */
	char name[PATH_MAX];               /* for messages */
	char target[PATH_MAX];             /* with links followed */
	char temporary[PS_TEMPORARY_SIZE]; /* empty while the file has no name */
	bool is_terminal;
	bool changes_readers;
	struct ps_escaper escaper;
	off_t written;
	size_t used;
	char buffer[BUFFER_SIZE];
};

/* A file with no name vanishes even if the process is killed.  Naming it later takes /proc. */
static int
create_temporary(struct ps_output *o, mode_t mode)
{
	char folder[PATH_MAX];
	int fd = -1;

	if (access("/proc/self/fd", X_OK) == 0)
		fd = open(ps_dirname(o->target, folder), O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);
	if (fd >= 0)
		return fd;
	ps_temporary_name(o->temporary, o->target);
	fd = open(o->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
	if (fd < 0)
		o->temporary[0] = '\0';
	return fd;
}

static int
open_replacement(struct ps_output *o, const struct stat *old, struct ps_error *err)
{
	o->fd = create_temporary(o, old ? 0600 : 0666);
	if (o->fd < 0)
		return ps_fail_errno(err, "%s%s", o->name,
		                     old ? ": cannot write its replacement in the same folder"
		                         : "");
	ps_temporary_lock(o->fd);
	o->changes_readers = old && !ps_permissions_copy(o->fd, o->target, old);
	return 0;
}

static int
open_descriptor(struct ps_output *o, const char *path, struct ps_error *err)
{
	int inherited = strcmp(path, "-") == 0 ? STDOUT_FILENO : ps_named_descriptor(path);
	struct stat old;
	bool exists = stat(path, &old) == 0;

	o->direct = inherited >= 0 || (exists && !S_ISREG(old.st_mode));
	if (inherited >= 0 && (fcntl(inherited, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return ps_fail(err, "%s: it is not open for writing", o->name);
	if (inherited >= 0)
		o->fd = fcntl(inherited, F_DUPFD_CLOEXEC, 3);
	else if (o->direct)
		o->fd = open(path, O_WRONLY | O_NOCTTY | O_CLOEXEC);
	else if ((exists || (errno == ENOENT && path[0])) && ps_follow_links(path, o->target) == 0)
		return open_replacement(o, exists ? &old : NULL, err);
	return o->fd < 0 ? ps_fail_errno(err, "%s", o->name) : 0;
}

int
ps_output_from_upload(struct ps_output **out, struct ps_upload *upload, size_t index,
                      struct ps_error *err)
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
	    ps_output_from_upload(out, upload, 0, err) < 0) {
		ps_upload_free(upload);
		return -1;
	}
	(*out)->owns_upload = true;
	return 0;
}

int
ps_output_create(struct ps_output **out, const char *path, struct ps_error *err)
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
	o->fd = -1;
	if (open_descriptor(o, path, err) < 0) {
		ps_output_free(o);
		return -1;
	}
	o->is_terminal = isatty(o->fd);
	*out = o;
	return 0;
}

static int
check_replacement(const struct ps_output *o, struct ps_error *err)
{
	if (o->direct)
		return 0;
	if (ps_permissions_check(o->target, err) < 0)
		return ps_fail_at(err, "%s", o->name);
	if (o->changes_readers)
		return ps_fail(
		    err,
		    "%s: this user cannot give a new file its group or ACL, so its readers "
		    "would change; remove it first, or run as a member of the group",
		    o->name);
	return 0;
}

int
ps_output_open(struct ps_output **out, const char *path, struct ps_error *err)
{
	if (ps_output_create(out, path, err) < 0)
		return -1;
	if (check_replacement(*out, err) < 0) {
		ps_output_free(*out);
		*out = NULL;
		return -1;
	}
	if (!(*out)->direct)
		ps_temporary_remove_stale((*out)->target);
	return 0;
}

int
ps_output_check(const char *path, struct ps_error *err)
{
	struct ps_output *o;
	struct stat file;
	int status;

	if (!path)
		return 0;
	/* A FIFO's reader would take the close after this check for the end. */
	if (ps_named_descriptor(path) < 0 && stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
		return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0
		           ? ps_fail_errno(err, "%s", path)
		           : 0;
	if (ps_output_create(&o, path, err) < 0)
		return -1;
	status = check_replacement(o, err);
	/* A full disk still has room for an empty file. */
	if (status == 0 && !o->direct && ps_write_all(o->fd, "", 1) < 0)
		status = ps_fail_errno(err, "%s", path);
	ps_output_free(o);
	return status;
}

/* The disk works while the rest is made, which leaves little for the sync.  That still waits for
 * all of it, and reports any error. */
static void
start_writeback(struct ps_output *o, size_t size)
{
	off_t from = o->written / WRITEBACK_SIZE * WRITEBACK_SIZE, to;

	o->written += (off_t)size;
	to = o->written / WRITEBACK_SIZE * WRITEBACK_SIZE;
	if (to > from)
		sync_file_range(o->fd, from, to - from, SYNC_FILE_RANGE_WRITE);
}

static int
write_through(struct ps_output *o, const void *data, size_t size, struct ps_error *err)
{
	if (o->upload)
		return ps_upload_write(o->upload, o->index, data, size, err);
	if (o->is_terminal ? ps_write_escaped(&o->escaper, o->fd, data, size)
	                   : ps_write_all(o->fd, data, size))
		return ps_fail_errno(err, "%s", o->name);
	if (!o->direct && o->durable)
		start_writeback(o, size);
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

/* A link cannot replace a file, so that goes by way of a temporary name. */
static int
link_or_rename(struct ps_output *o, const char *path)
{
	char self[32];

	if (!o->temporary[0]) {
		snprintf(self, sizeof self, "/proc/self/fd/%d", o->fd);
		if (linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
			return 0;
		ps_temporary_name(o->temporary, o->target);
		if (linkat(AT_FDCWD, self, AT_FDCWD, o->temporary, AT_SYMLINK_FOLLOW) < 0)
			return -1;
	}
	/* ext4 writes a file to disk before a rename replaces another with it.  After an exchange
	 * the old file has the temporary name, and is removed with it. */
	if (!o->durable && renameat2(AT_FDCWD, o->temporary, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
		return 0;
	if (rename(o->temporary, path) < 0)
		return -1;
	o->temporary[0] = '\0';
	return 0;
}

int
ps_output_link(struct ps_output *o, const char *path, struct ps_error *err)
{
	sigset_t before = ps_signals_block();
	/* NFS reports a failed write at any close, and the lock must last until the rename. */
	int copy = fcntl(o->fd, F_DUPFD_CLOEXEC, 3), status = 0;

	if (copy < 0 || close(copy) < 0 || link_or_rename(o, path) < 0)
		status = ps_fail_errno(err, "%s", o->name);
	ps_signals_restore(&before);
	return status;
}

int
ps_output_commit(struct ps_output *o, struct ps_error *err)
{
	if (ps_output_sync(o, err) < 0)
		return -1;
	if (o->direct)
		return o->owns_upload ? ps_upload_commit(o->upload, err) : 0;
	if (ps_output_link(o, o->target, err) < 0)
		return -1;
	if (o->durable)
		ps_sync_parent(o->target);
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

	if (ps_output_create(&o, path, err) < 0)
		return -1;
	o->durable = sync;
	status = ps_output_write(o, data, size, err) < 0 ? -1 : ps_output_commit(o, err);
	ps_output_free(o);
	return status;
}
