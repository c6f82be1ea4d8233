#include "manager/daemon/fence.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "io/local/path.h"
#include "io/output.h"
#include "manager/daemon/state-dir.h"

#define STEM ".term-"

enum {
	REMOVAL_TRIES = 10 /* its owner may still be putting files in it */
};

static bool
keep_nothing(void *context, const char *name)
{
	(void)context, (void)name;
	return false;
}

static int
remove_folder(const char *folder, struct ps_error *err)
{
	struct ps_disk *disk = ps_local_disk();

	for (int tries = 0; tries < REMOVAL_TRIES; tries++) {
		disk->prune(disk, folder, keep_nothing, NULL);
		if (rmdir(folder) == 0 || errno == ENOENT)
			return 0;
	}
	return ps_fail_errno(err, "cannot remove %s", folder);
}

int
ps_fence_create(struct ps_fence *fence, const char *state, int64_t term, struct ps_error *err)
{
	DIR *listing = opendir(state);
	char folder[PATH_MAX];
	int result = 0;

	if (!listing)
		return ps_fail_errno(err, "state directory %s", state);
	for (struct dirent *entry; result == 0 && (entry = readdir(listing));)
		if (ps_skip_prefix(entry->d_name, STEM) &&
		    strtoll(entry->d_name + strlen(STEM), NULL, 10) < term)
			result = remove_folder(ps_path_in(state, entry->d_name).text, err);
	closedir(listing);
	if (result < 0)
		return -1;
	snprintf(folder, sizeof folder, "%.4000s/" STEM "%" PRId64, state, term);
	if (mkdir(folder, 0777) < 0 && errno != EEXIST)
		return ps_fail_errno(err, "%s", folder);
	PS_SET_TEXT(fence->folder, folder);
	return 0;
}

void
ps_fence_remove(struct ps_fence *fence)
{
	struct ps_error ignored; /* the next leader tries again */

	if (fence->folder[0])
		remove_folder(fence->folder, &ignored);
	fence->folder[0] = '\0';
}

int
ps_fence_write(const struct ps_fence *fence, const char *path, struct ps_bytes data,
               struct ps_error *err)
{
	struct ps_path staged = ps_path_in(fence->folder, "new");
	char folder[PATH_MAX];

	if (!fence->folder[0])
		return ps_fail(err, "%s: the leading manager cannot use this directory", path);
	if (ps_file_replace(staged.text, data.data, data.size, true, err) < 0)
		return -1;
	PS_SET_TEXT(folder, path);
	if ((mkdir(dirname(folder), 0777) < 0 && errno != EEXIST) || rename(staged.text, path) < 0)
		return ps_fail_errno(err, "%s", path);
	ps_sync_parent(path);
	return 0;
}

void
ps_fence_prune(const struct ps_fence *fence, const char *folder, ps_keep_fn *keep, void *context)
{
	struct ps_path trash = ps_path_in(fence->folder, "old");
	DIR *listing = fence->folder[0] ? opendir(folder) : NULL;

	if (!listing)
		return;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (!keep(context, entry->d_name) &&
		    renameat(dirfd(listing), entry->d_name, AT_FDCWD, trash.text) == 0)
			unlink(trash.text);
	closedir(listing);
}
