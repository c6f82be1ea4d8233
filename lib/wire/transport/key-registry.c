#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "wire/transport/secret.h"

#define USER_FOLDER "/tmp/ps-%u%s"

static bool
is_private(const char *folder)
{
	struct stat there;

	return lstat(folder, &there) == 0 && S_ISDIR(there.st_mode) && there.st_uid == geteuid() &&
	       !(there.st_mode & 077);
}

int
ps_user_folder(const char *suffix, char *path, size_t size, struct ps_error *err)
{
	snprintf(path, size, USER_FOLDER, geteuid(), suffix);
	if (mkdir(path, 0700) < 0 && errno != EEXIST)
		return ps_fail_errno(err, "%s", path);
	return is_private(path) ? 0 : ps_fail(err, "%s: not a private folder of ours", path);
}

/* Return whether the link's folder can be trusted. */
static bool
name_link(const char *address, char link[PATH_MAX])
{
	char folder[32];

	snprintf(folder, sizeof folder, USER_FOLDER, geteuid(), "");
	snprintf(link, PATH_MAX, "%s/%s.key", folder, strrchr(address, '/') + 1);
	return is_private(folder);
}

int
ps_key_registry_set(const char *address, const char *key, struct ps_error *err)
{
	char link[PATH_MAX], old[PATH_MAX];

	if (key && ps_key_registry_find(address, old) && strcmp(old, key) == 0)
		return 0;
	if (key && ps_user_folder("", link, sizeof link, err) < 0)
		return -1;
	if (name_link(address, link))
		unlink(link);
	return key && symlink(key, link) < 0 ? ps_fail_errno(err, "%s", link) : 0;
}

bool
ps_key_registry_find(const char *address, char key[PATH_MAX])
{
	char link[PATH_MAX];

	return name_link(address, link) && realpath(link, key);
}
