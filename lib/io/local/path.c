#include "io/local/path.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ACL "system.posix_acl_access"
#define MAX_LINKS 40

int
ps_dirname_length(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? (int)(slash - path + 1) : 0;
}

const char *
ps_dirname(const char *path, char folder[PATH_MAX])
{
	snprintf(folder, PATH_MAX, "%.*s.", ps_dirname_length(path), path);
	return folder;
}

int
ps_follow_links(const char *path, char target[PATH_MAX])
{
	char link[PATH_MAX];

	snprintf(target, PATH_MAX, "%s", path);
	for (int i = 0; i < MAX_LINKS; i++) {
		ssize_t size = readlink(target, link, sizeof link);
		size_t kept;

		if (size <= 0)
			return 0;
		kept = link[0] == '/' ? 0 : (size_t)ps_dirname_length(target);
		if (kept + (size_t)size >= PATH_MAX) {
			errno = ENAMETOOLONG;
			return -1;
		}
		memcpy(target + kept, link, (size_t)size);
		target[kept + (size_t)size] = '\0';
	}
	errno = ELOOP;
	return -1;
}

int
ps_sync_path(const char *path, struct ps_error *err)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC), result = 1;

	if (fd < 0)
		return errno == ENOENT ? 0 : ps_fail_errno(err, "%s", path);
	if (fsync(fd) < 0 && errno != EINVAL)
		result = ps_fail_errno(err, "%s", path);
	close(fd);
	return result;
}

void
ps_sync_parent(const char *path)
{
	struct ps_error ignored;
	char folder[PATH_MAX];

	(void)ps_sync_path(ps_dirname(path, folder), &ignored);
}

static bool
has_attribute(const char *path, uint64_t attribute)
{
	struct statx status;

	return statx(AT_FDCWD, path, 0, 0, &status) == 0 && (status.stx_attributes & attribute);
}

int
ps_permissions_check(const char *path, struct ps_error *err)
{
	char folder[PATH_MAX];
	struct stat old;

	if (has_attribute(ps_dirname(path, folder), STATX_ATTR_APPEND))
		return ps_fail(err, "its folder is append-only, so no file can be renamed there");
	if (stat(path, &old) < 0)
		return 0;
	/* Root may write anything, but was not asked to. */
	if (!(old.st_mode & 0222) || faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) < 0)
		return ps_fail(err, "it is read-only, and is left as it is");
	if (has_attribute(path, STATX_ATTR_MOUNT_ROOT))
		return ps_fail(err, "it is a mount point, which cannot be replaced whole; mount "
		                    "the folder that holds it");
	/* This cannot remove a file, but the kernel first makes the checks of a rename. */
	if (rmdir(path) < 0 && errno == EPERM)
		return ps_fail(err, "it may not be replaced: it is append-only, or another user's "
		                    "in a sticky folder");
	return 0;
}

/* A new file may have inherited one from its folder that the old file lacks. */
static bool
copy_acl(int fd, const char *path)
{
	char acl[XATTR_SIZE_MAX];
	ssize_t size = getxattr(path, ACL, acl, sizeof acl);

	if (size > 0)
		return fsetxattr(fd, ACL, acl, (size_t)size, 0) == 0;
	(void)fremovexattr(fd, ACL);
	return true;
}

bool
ps_permissions_copy(int fd, const char *path, const struct stat *old)
{
	mode_t mode = old->st_mode & 0777;
	struct stat new;
	bool has_group = fchown(fd, (uid_t)-1, old->st_gid) == 0 ||
	                 (fstat(fd, &new) == 0 && new.st_gid == old->st_gid);
	bool is_same = copy_acl(fd, path) && has_group;

	/* The group's rights would be another's, so it gets those that everyone has. */
	if (!is_same)
		mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3;
	(void)fchmod(fd, mode);                    /* some file systems have no modes */
	(void)!fchown(fd, old->st_uid, (gid_t)-1); /* only root can */
	return is_same || !((mode ^ old->st_mode) & S_IRGRP);
}
