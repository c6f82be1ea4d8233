#include "io/local/temporary.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/local/path.h"

enum {
	PREFIX_SIZE = 24,
	DIGITS = 16 + 1 + 16
};

/* A hash, for the target's name may be as long as a name can be. */
static const char *
prefix_of(const char *target, char prefix[PREFIX_SIZE])
{
	const char *name = target + ps_dirname_length(target);

	snprintf(prefix, PREFIX_SIZE, PS_TEMPORARY_STEM "%016" PRIx64 "-",
	         ps_hash(name, strlen(name), 0));
	return name[0] ? prefix : PS_TEMPORARY_STEM;
}

void
ps_temporary_name(char name[PS_TEMPORARY_SIZE], const char *target)
{
	char prefix[PREFIX_SIZE];

	snprintf(name, PS_TEMPORARY_SIZE, "%.*s%s%016" PRIx64, ps_dirname_length(target), target,
	         prefix_of(target, prefix), ps_unique());
}

/* Where there are no locks, nothing is ever removed as stale. */
void
ps_temporary_lock(int fd)
{
	(void)flock(fd, LOCK_EX | LOCK_NB);
}

static bool
is_temporary(const char *name)
{
	const char *digits = name + strlen(PS_TEMPORARY_STEM);

	return strlen(digits) == DIGITS && strspn(digits, "0123456789abcdef-") == DIGITS;
}

/* A directory of parts holds only files. */
static void
remove_if_stale(int folder, const char *name)
{
	int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	DIR *parts = NULL;

	if (fd < 0)
		return;
	if (flock(fd, LOCK_SH | LOCK_NB) == 0) {
		parts = fdopendir(fd);
		for (struct dirent *entry; parts && (entry = readdir(parts));)
			unlinkat(fd, entry->d_name, 0);
		unlinkat(folder, name, parts ? AT_REMOVEDIR : 0);
	}
	if (parts)
		closedir(parts);
	else
		close(fd);
}

void
ps_temporary_remove_stale(const char *target)
{
	char buffer[PREFIX_SIZE], folder[PATH_MAX];
	const char *prefix = prefix_of(target, buffer);
	DIR *listing = opendir(ps_dirname(target, folder));

	if (!listing)
		return;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (ps_skip_prefix(entry->d_name, prefix) && is_temporary(entry->d_name))
			remove_if_stale(dirfd(listing), entry->d_name);
	closedir(listing);
}
