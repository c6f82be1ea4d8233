/* This machine's files, directories and pipes. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/channel/file-list.h"
#include "io/codec/codec.h"
#include "io/local/descriptor.h"

enum {
	PIPE_SIZE = 1 << 20
};

struct local {
	struct ps_channel channel;
	int fd;
	struct stat status; /* when it was opened */
	off_t offset;       /* other processes may move an inherited file's */
	bool has_read;
};

static const char *
kind_of(const struct local *local)
{
	return S_ISREG(local->status.st_mode) ? "file" : "pipe";
}

static int
fail_shared(const struct local *local, struct ps_error *err)
{
	return ps_fail(err,
	               "another process is reading this %s too, and each would get only some of "
	               "its bytes; name a file, or give each a pipe of its own",
	               kind_of(local));
}

static uint64_t
version_of(const struct stat *status)
{
	int64_t time[] = { status->st_mtim.tv_sec, status->st_mtim.tv_nsec };

	return ps_hash(time, sizeof time, 0) | 1;
}

/* A write sets the time before it changes a byte, so this check comes after a read. */
static bool
has_changed(const struct local *local)
{
	struct stat now;

	return S_ISREG(local->status.st_mode) && fstat(local->fd, &now) == 0 &&
	       (now.st_size != local->status.st_size || version_of(&now) != local->channel.version);
}

static ssize_t
read_some_at(struct local *local, void *data, size_t size, uint64_t offset, struct ps_error *err)
{
	ssize_t got;

	while ((got = pread(local->fd, data, size, (off_t)offset)) < 0)
		if (errno != EINTR)
			return ps_fail_errno(err, "cannot read");
	return has_changed(local) ? ps_fail_changed(err) : got;
}

static ssize_t
read_file(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
          struct ps_error *err)
{
	struct local *local = (struct local *)c;
	ssize_t got = ps_cancel_check(cancel, err) < 0
	                  ? -1
	                  : read_some_at(local, data, size, (uint64_t)local->offset, err);

	local->offset += PS_MAX(got, 0);
	return got;
}

static int
read_file_at(struct ps_channel *c, void *data, size_t size, uint64_t offset,
             const struct ps_cancel *cancel, struct ps_error *err)
{
	(void)cancel;
	for (size_t done = 0; done < size;) {
		ssize_t got = read_some_at((struct local *)c, (char *)data + done, size - done,
		                           offset + done, err);

		if (got <= 0)
			return got < 0 ? -1 : ps_fail_changed(err);
		done += (size_t)got;
	}
	return 0;
}

/* A pipe, or a file that was redirected, whose offset other processes may share. */
static ssize_t
read_shared(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
            struct ps_error *err)
{
	struct local *local = (struct local *)c;
	ssize_t got = ps_cancel_read(cancel, local->fd, data, size, err);

	if (got >= 0 && has_changed(local))
		return ps_fail_changed(err);
	if (got >= 0 && S_ISREG(local->status.st_mode) &&
	    lseek(local->fd, 0, SEEK_CUR) != (local->offset += got))
		return fail_shared(local, err);
	if (got == 0 && !local->has_read)
		return ps_fail(err, "empty: no rows, and not a byte, came from the %s",
		               kind_of(local));
	local->has_read = true;
	return got;
}

static bool
wait_for_pipe(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel)
{
	return ps_cancel_wait(cancel, ((struct local *)c)->fd, until_us);
}

static int
seek_file(struct ps_channel *c, uint64_t offset, struct ps_error *err)
{
	(void)err;
	((struct local *)c)->offset = (off_t)offset;
	return 0;
}

static void
close_local(struct ps_channel *c)
{
	close(((struct local *)c)->fd);
	free(c);
}

/* An inherited descriptor is read as a pipe even if it is a file: only we can open its name. */
static int
inherited_descriptor(const char *path)
{
	return strcmp(path, "-") == 0 ? STDIN_FILENO : ps_named_descriptor(path);
}

/* Every reader of a pipe marks it with a lock, and then looks for another's.  Unlike flock, these
 * locks tell apart processes that inherited one descriptor. */
static bool
has_other_reader(const struct local *local)
{
	struct flock ours = { .l_type = F_RDLCK }, theirs = { .l_type = F_WRLCK };

	return (S_ISFIFO(local->status.st_mode) || S_ISSOCK(local->status.st_mode)) &&
	       fcntl(local->fd, F_SETLK, &ours) == 0 && fcntl(local->fd, F_GETLK, &theirs) == 0 &&
	       theirs.l_type != F_UNLCK;
}

static int
open_local(struct ps_channel **out, const char *path, struct ps_error *err)
{
	int inherited = inherited_descriptor(path);
	/* Without O_NONBLOCK, opening a FIFO waits for a writer, and that cannot be cancelled. */
	int fd = inherited >= 0 ? fcntl(inherited, F_DUPFD_CLOEXEC, 3)
	                        : open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	struct local *local;

	if (fd < 0)
		return ps_fail_errno(err, "%s", ps_local_name(path));
	local = calloc(1, sizeof *local);
	if (!local) {
		close(fd);
		return ps_fail_memory(err);
	}
	local->fd = fd;
	local->channel = (struct ps_channel){ .read = read_shared, .close = close_local };
	if (fstat(fd, &local->status) < 0 || !S_ISREG(local->status.st_mode))
		local->channel.wait = wait_for_pipe;
	if (has_other_reader(local)) {
		(void)fail_shared(local, err);
		close_local(&local->channel);
		return ps_fail_at(err, "%s", ps_local_name(path));
	}
	local->channel.version = version_of(&local->status);
	if (inherited < 0 && !local->channel.wait) {
		local->channel.read = read_file;
		local->channel.read_at = read_file_at;
		local->channel.seek = seek_file;
		local->channel.size = (uint64_t)local->status.st_size;
	} else {
		local->offset = lseek(fd, 0, SEEK_CUR);
		/* This lets the writer run ahead, if it is allowed. */
		(void)fcntl(fd, F_SETPIPE_SZ, PIPE_SIZE);
	}
	*out = &local->channel;
	return 0;
}

static uint64_t
stamp_of(const struct stat *status, const struct ps_file *file)
{
	uint64_t fields[] = { status->st_ino, (uint64_t)status->st_ctim.tv_sec,
		              (uint64_t)status->st_ctim.tv_nsec, file->version };

	return ps_hash(fields, sizeof fields, file->identity) | 1;
}

static int
list_file(const char *path, struct ps_files *files, struct ps_error *err)
{
	char full[PATH_MAX], head[PS_STREAM_PEEK];
	struct ps_file file = { 0 };
	struct ps_channel *c;
	struct stat status;
	ssize_t got;

	if (!realpath(path, full)) /* a file in memory has no other name */
		PS_SET_TEXT(full, path);
	if (open_local(&c, path, err) < 0)
		return -1;
	file.size = c->size;
	file.version = c->version;
	status = ((struct local *)c)->status;
	got = c->read(c, head, sizeof head, NULL, err);
	c->close(c);
	if (got < 0)
		return ps_fail_at(err, "%s", path);
	file.is_compressed = ps_codec_of(ps_bytes_of(head, (size_t)got)) != NULL;
	file.is_parquet = ps_is_parquet(ps_bytes_of(head, (size_t)got));
	file.identity = ps_hash(head, (size_t)got, ps_hash(full, strlen(full), file.size));
	file.head = ps_hash(head, (size_t)got, 0);
	file.stamp = stamp_of(&status, &file);
	return ps_files_add(files, path, file, err);
}

static int
is_visible(const struct dirent *entry)
{
	return !ps_name_is_hidden(entry->d_name) || ps_skip_prefix(entry->d_name, PS_INCOMPLETE) ||
	       strcmp(entry->d_name, PS_DELTA_LOG) == 0;
}

static int
compare_names(const struct dirent **a, const struct dirent **b)
{
	return strcmp((*a)->d_name, (*b)->d_name);
}

static int
list_directory(const char *path, struct ps_files *files, struct ps_error *err)
{
	const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
	struct dirent **entries;
	int count = scandir(path, &entries, is_visible, compare_names), status = 0;

	if (count < 0)
		return ps_fail_errno(err, "%s", path);
	for (int i = 0; i < count; i++) {
		char *child = NULL;

		if (status == 0 && strcmp(entries[i]->d_name, PS_DELTA_LOG) == 0)
			status = ps_fail(err, "%s: " PS_DELTA_ADVICE, path);
		if (status == 0 && ps_skip_prefix(entries[i]->d_name, PS_INCOMPLETE))
			status = ps_fail(
			    err, "%s: incomplete: its writer is still at work, or was killed",
			    path);
		if (status == 0 && asprintf(&child, "%s%s%s", path, slash, entries[i]->d_name) < 0)
			status = ps_fail_memory(err);
		if (status == 0) {
			status = ps_local_source.list(child, files, err);
			free(child);
		}
		free(entries[i]);
	}
	free(entries);
	return status;
}

static int
list_local(const char *path, struct ps_files *files, struct ps_error *err)
{
	struct stat status = { .st_mode = S_IFIFO };
	int inherited = inherited_descriptor(path);

	/* Checked now: later a descriptor of our own could have taken its number. */
	if (inherited >= 0 && fcntl(inherited, F_GETFD) < 0)
		return ps_fail_errno(err, "%s", ps_local_name(path));
	if (inherited < 0 && stat(path, &status) < 0)
		return ps_fail_errno(err, "%s", path);
	if (S_ISDIR(status.st_mode))
		return list_directory(path, files, err);
	if (S_ISREG(status.st_mode))
		return list_file(path, files, err);
	return ps_files_add(files, path, (struct ps_file){ .is_pipe = true }, err);
}

static bool
includes_local(const struct ps_files *files, const char *path)
{
	struct stat target, file;

	if ((strcmp(path, "-") == 0 ? fstat(STDOUT_FILENO, &target) : stat(path, &target)) < 0 ||
	    !S_ISREG(target.st_mode))
		return false;
	for (size_t i = 0; i < files->count; i++) {
		const char *other = files->items[i].path;
		int inherited = inherited_descriptor(other);

		if ((inherited >= 0 ? fstat(inherited, &file) : stat(other, &file)) == 0 &&
		    file.st_dev == target.st_dev && file.st_ino == target.st_ino)
			return true;
	}
	return false;
}

const struct ps_source ps_local_source = { list_local, open_local, includes_local };
