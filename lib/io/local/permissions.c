#include "io/local/permissions.h"

#include <fcntl.h>
#include <linux/limits.h>
#include <stdint.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "io/local/path.h"

#define ACL "system.posix_acl_access"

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
