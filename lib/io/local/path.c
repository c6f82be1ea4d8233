#include "io/local/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
	MOST_LINKS = 40
};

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
	for (int i = 0; i < MOST_LINKS; i++) {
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
