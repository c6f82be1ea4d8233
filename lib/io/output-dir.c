#include "io/output-dir.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "base/util.h"
#include "io/local/path.h"
#include "io/local/temporary.h"
#include "io/remote/upload.h"

enum {
	PATH_SIZE = PS_TEMPORARY_SIZE + 64
};

/* The files have no names until all are written.  They are then named in a new directory, which
 * is renamed; or in the one that exists, which may be a mount point or a working directory. */
struct ps_output_dir {
	const char *path;
	const char *const *names;
	struct ps_upload *upload; /* for a URL, it does all that */
	bool is_shared, exists;
	char target[PATH_MAX];           /* with links followed */
	char staging[PS_TEMPORARY_SIZE]; /* the directory in which they are named */
	size_t count;
	struct ps_output *files[];
};

static int
check_empty(const struct ps_output_dir *d, DIR *dir, struct ps_error *err)
{
	for (struct dirent *entry; (entry = readdir(dir));)
		if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
			return ps_fail(err, "%s: the directory is not empty", d->path);
	return 0;
}

/* A file that has one of the names, but not the others beside it, is someone else's. */
static int
check_earlier_files(const struct ps_output_dir *d, DIR *dir, struct ps_error *err)
{
	const char *found = NULL;
	size_t regular = 0;

	for (size_t i = 0; i < d->count; i++) {
		struct stat file;

		if (fstatat(dirfd(dir), d->names[i], &file, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		found = d->names[i];
		regular += S_ISREG(file.st_mode);
	}
	if (!found || regular == d->count)
		return 0;
	return ps_fail(err, "%s: it holds another %s, which would be overwritten", d->path, found);
}

static int
check_directory(struct ps_output_dir *d, struct ps_error *err)
{
	const char *path = d->path;
	char inside[PATH_SIZE];
	DIR *dir;
	int status;

	snprintf(inside, sizeof inside, "%s/", path);
	if (path[0])
		ps_temporary_remove_stale(inside);
	if (!(dir = opendir(path)))
		return errno == ENOENT && path[0] ? 0 : ps_fail_errno(err, "%s", path);
	d->exists = true;
	status = (d->is_shared ? check_earlier_files : check_empty)(d, dir, err);
	closedir(dir);
	return status;
}

static const char *
file_path(const struct ps_output_dir *d, size_t index, char path[PATH_SIZE])
{
	snprintf(path, PATH_SIZE, "%s/%s", d->staging, d->names[index]);
	return path;
}

static int
open_files(struct ps_output_dir *d, struct ps_error *err)
{
	int length = (int)strlen(d->path);
	char trimmed[PATH_MAX], path[PATH_SIZE];

	if (strcmp(d->path, "-") == 0)
		return ps_fail_usage(err, "a directory cannot be written to standard output");
	if (check_directory(d, err) < 0)
		return -1;
	while (length > 1 && d->path[length - 1] == '/')
		length--;
	snprintf(trimmed, sizeof trimmed, "%.*s", length, d->path);
	if (ps_follow_links(trimmed, d->target) < 0)
		return ps_fail_errno(err, "%s", d->path);
	if (d->exists) {
		PS_SET_TEXT(d->staging, trimmed);
	} else {
		ps_temporary_remove_stale(d->target);
		ps_temporary_name(d->staging, d->target);
	}
	if (ps_output_check(d->exists ? file_path(d, 0, path) : trimmed, err) < 0)
		return -1;
	for (size_t i = 0; i < d->count; i++)
		if (ps_output_create(&d->files[i], d->exists ? file_path(d, i, path) : trimmed,
		                     err) < 0)
			return -1;
	return 0;
}

static int
open_remote_files(struct ps_output_dir *d, struct ps_error *err)
{
	if (ps_upload_open(&d->upload, d->path, d->names, d->count, err) < 0)
		return -1;
	for (size_t i = 0; i < d->count; i++)
		if (ps_output_from_upload(&d->files[i], d->upload, i, err) < 0)
			return -1;
	return 0;
}

int
ps_output_dir_open(struct ps_output_dir **out, const char *path, const char *const *names,
                   size_t count, bool is_shared, struct ps_error *err)
{
	struct ps_output_dir *d = calloc(1, sizeof *d + count * sizeof(struct ps_output *));

	*out = NULL;
	if (!d)
		return ps_fail_memory(err);
	*d = (struct ps_output_dir){
		.path = path, .names = names, .is_shared = is_shared, .count = count
	};
	if ((ps_is_url(path) ? open_remote_files(d, err) : open_files(d, err)) < 0) {
		ps_output_dir_free(d);
		return -1;
	}
	*out = d;
	return 0;
}

struct ps_output *
ps_output_dir_file(struct ps_output_dir *d, size_t index)
{
	return d->files[index];
}

static void
remove_files(const struct ps_output_dir *d, size_t count)
{
	char path[PATH_SIZE];

	for (size_t i = 0; i < count; i++)
		unlink(file_path(d, i, path));
}

static int
link_files(struct ps_output_dir *d, struct ps_error *err)
{
	char path[PATH_SIZE];

	for (size_t i = 0; i < d->count; i++) {
		if (ps_output_link(d->files[i], file_path(d, i, path), err) < 0) {
			remove_files(d, i);
			return -1;
		}
	}
	ps_sync_parent(path);
	return 0;
}

/* If we are killed on the way, the marker keeps readers from taking some files for all. */
static int
fill_directory(struct ps_output_dir *d, struct ps_error *err)
{
	char marker[PATH_SIZE];
	int status;

	snprintf(marker, sizeof marker, "%s/" PS_INCOMPLETE "parts", d->staging);
	if (ps_file_replace(marker, "", 0, true, err) < 0)
		return -1;
	status = link_files(d, err);
	unlink(marker);
	ps_sync_parent(marker);
	return status;
}

static int
rename_directory(struct ps_output_dir *d, struct ps_error *err)
{
	int staging, status;

	if (mkdir(d->staging, 0777) < 0 || (staging = open(d->staging, O_RDONLY | O_CLOEXEC)) < 0)
		return ps_fail_errno(err, "%s", d->path);
	ps_temporary_lock(staging);
	status = link_files(d, err);
	if (status == 0 && rename(d->staging, d->target) < 0) {
		status = ps_fail_errno(err, "%s", d->path);
		remove_files(d, d->count);
	}
	if (status < 0)
		rmdir(d->staging);
	close(staging);
	ps_sync_parent(d->staging);
	return status;
}

int
ps_output_dir_commit(struct ps_output_dir *d, struct ps_error *err)
{
	sigset_t before;
	int status;

	for (size_t i = 0; i < d->count; i++)
		if (ps_output_sync(d->files[i], err) < 0)
			return -1;
	if (d->upload)
		return ps_upload_commit(d->upload, err);
	before = ps_signals_block();
	status = d->exists ? fill_directory(d, err) : rename_directory(d, err);
	ps_signals_restore(&before);
	return status;
}

void
ps_output_dir_free(struct ps_output_dir *d)
{
	if (!d)
		return;
	for (size_t i = 0; i < d->count; i++)
		ps_output_free(d->files[i]);
	ps_upload_free(d->upload);
	free(d);
}
