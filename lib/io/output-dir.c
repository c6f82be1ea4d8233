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
	PATH_ROOM = PS_TEMPORARY_SIZE + 64
};

/* The files have no names until all are written.  They are then named in a new directory, which
 * is renamed; or in the one that exists, which may be a mount point or somebody's working one. */
struct ps_output_dir {
	const char *path, *suffix;
	struct ps_upload *upload; /* for a URL, it does all that */
	bool exists;
	char target[PATH_MAX];         /* with links followed */
	char stage[PS_TEMPORARY_SIZE]; /* the directory in which they are named */
	size_t count;
	struct ps_output *files[];
};

/* Fail unless there is an empty directory, or nothing. */
static int
check_vacant(const char *path, bool *exists, struct ps_error *err)
{
	char inside[PATH_ROOM];
	struct dirent *entry;
	bool empty = true;
	DIR *dir;

	snprintf(inside, sizeof inside, "%s/", path);
	if (path[0])
		ps_temporary_remove_stale(inside);
	if (!(dir = opendir(path)))
		return errno == ENOENT && path[0] ? 0 : ps_fail_errno(err, "%s", path);
	while (empty && (entry = readdir(dir)))
		empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
	closedir(dir);
	*exists = true;
	return empty ? 0 : ps_fail(err, "%s: the directory is not empty", path);
}

static const char *
file_path(const struct ps_output_dir *f, size_t index, char path[PATH_ROOM])
{
	snprintf(path, PATH_ROOM, "%s/" PS_PART_NAME, f->stage, index, f->suffix);
	return path;
}

static int
open_files(struct ps_output_dir *f, struct ps_error *err)
{
	int length = (int)strlen(f->path);
	char bare[PATH_MAX], path[PATH_ROOM];

	while (length > 1 && f->path[length - 1] == '/')
		length--;
	snprintf(bare, sizeof bare, "%.*s", length, f->path);
	if (ps_follow_links(bare, f->target) < 0)
		return ps_fail_errno(err, "%s", f->path);
	if (f->exists) {
		PS_SET_TEXT(f->stage, bare);
	} else {
		ps_temporary_remove_stale(f->target);
		ps_temporary_name(f->stage, f->target);
	}
	if (ps_output_check(f->exists ? file_path(f, 0, path) : bare, err) < 0)
		return -1;
	for (size_t i = 0; i < f->count; i++)
		if (ps_output_create(&f->files[i], f->exists ? file_path(f, i, path) : bare, err) <
		    0)
			return -1;
	return 0;
}

static int
open_remote_files(struct ps_output_dir *f, struct ps_error *err)
{
	if (ps_upload_open(&f->upload, f->path, f->suffix, f->count, err) < 0)
		return -1;
	for (size_t i = 0; i < f->count; i++)
		if (ps_output_from_upload(&f->files[i], f->upload, i, err) < 0)
			return -1;
	return 0;
}

int
ps_output_dir_open(struct ps_output_dir **out, const char *path, size_t count, const char *suffix,
                   struct ps_error *err)
{
	bool exists = false;
	struct ps_output_dir *f;

	*out = NULL;
	if (!ps_is_url(path) && check_vacant(path, &exists, err) < 0)
		return -1;
	f = calloc(1, sizeof *f + count * sizeof(struct ps_output *));
	if (!f)
		return ps_fail_memory(err);
	*f = (struct ps_output_dir){
		.path = path, .suffix = suffix, .exists = exists, .count = count
	};
	if ((ps_is_url(path) ? open_remote_files(f, err) : open_files(f, err)) < 0) {
		ps_output_dir_free(f);
		return -1;
	}
	*out = f;
	return 0;
}

struct ps_output *
ps_output_dir_file(struct ps_output_dir *f, size_t index)
{
	return f->files[index];
}

static void
remove_files(const struct ps_output_dir *f, size_t count)
{
	char path[PATH_ROOM];

	for (size_t i = 0; i < count; i++)
		unlink(file_path(f, i, path));
}

static int
name_files(struct ps_output_dir *f, struct ps_error *err)
{
	char path[PATH_ROOM];

	for (size_t i = 0; i < f->count; i++) {
		if (ps_output_link(f->files[i], file_path(f, i, path), err) < 0) {
			remove_files(f, i);
			return -1;
		}
	}
	ps_sync_parent(path);
	return 0;
}

/* If we are killed on the way, the mark keeps readers from taking some of the files for all. */
static int
fill_directory(struct ps_output_dir *f, struct ps_error *err)
{
	char mark[PATH_ROOM];
	int status;

	snprintf(mark, sizeof mark, "%s/" PS_INCOMPLETE "parts", f->stage);
	if (ps_file_replace(mark, "", 0, true, err) < 0)
		return -1;
	status = name_files(f, err);
	unlink(mark);
	ps_sync_parent(mark);
	return status;
}

static int
rename_directory(struct ps_output_dir *f, struct ps_error *err)
{
	int stage, status;

	if (mkdir(f->stage, 0777) < 0 || (stage = open(f->stage, O_RDONLY | O_CLOEXEC)) < 0)
		return ps_fail_errno(err, "%s", f->path);
	ps_temporary_lock(stage);
	status = name_files(f, err);
	if (status == 0 && rename(f->stage, f->target) < 0) {
		status = ps_fail_errno(err, "%s", f->path);
		remove_files(f, f->count);
	}
	if (status < 0)
		rmdir(f->stage);
	close(stage);
	ps_sync_parent(f->stage);
	return status;
}

int
ps_output_dir_commit(struct ps_output_dir *f, struct ps_error *err)
{
	sigset_t before;
	int status;

	for (size_t i = 0; i < f->count; i++)
		if (ps_output_sync(f->files[i], err) < 0)
			return -1;
	if (f->upload)
		return ps_upload_commit(f->upload, err);
	before = ps_signals_block();
	status = f->exists ? fill_directory(f, err) : rename_directory(f, err);
	ps_signals_restore(&before);
	return status;
}

void
ps_output_dir_free(struct ps_output_dir *f)
{
	if (!f)
		return;
	for (size_t i = 0; i < f->count; i++)
		ps_output_free(f->files[i]);
	ps_upload_free(f->upload);
	free(f);
}
