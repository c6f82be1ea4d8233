#include "wire/transport/secret.h"

#include <fcntl.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/local/path.h"
#include "io/output.h"

#define SPACES " \t\r\n"

enum {
	DIGITS = 2 * PS_SECRET_SIZE,
	LONGEST_FILE = 256
};

static int
start_library(struct ps_error *err)
{
	return sodium_init() < 0 ? ps_fail(err, "libsodium cannot start") : 0;
}

static int
write_new_key(int fd)
{
	unsigned char key[PS_SECRET_SIZE];
	char line[DIGITS + 1];
	int result;

	crypto_kdf_keygen(key);
	sodium_bin2hex(line, sizeof line, key, sizeof key);
	line[DIGITS] = '\n';
	result = ps_write_all(fd, line, sizeof line);
	sodium_memzero(key, sizeof key);
	sodium_memzero(line, sizeof line);
	return result;
}

/* The file appears whole; and of two that make it at once, both end up with the first one's. */
int
ps_secret_make(const char *path, bool sync, struct ps_error *err)
{
	char temporary[PATH_MAX + 8];
	int fd, result = 0;

	if (access(path, F_OK) == 0)
		return 0;
	if (start_library(err) < 0)
		return -1;
	snprintf(temporary, sizeof temporary, "%s.XXXXXX", path);
	fd = mkostemp(temporary, O_CLOEXEC);
	if (fd < 0)
		return ps_fail_errno(err, "cannot make the key file %s", path);
	if (write_new_key(fd) < 0 || (sync && fsync(fd) < 0 && errno != EINVAL) ||
	    (link(temporary, path) < 0 && errno != EEXIST && rename(temporary, path) < 0))
		result = ps_fail_errno(err, "cannot make the key file %s", path);
	close(fd);
	unlink(temporary);
	if (sync)
		ps_sync_parent(path);
	return result;
}

static int
derive(struct ps_secret *secret, const char *text, size_t size, struct ps_error *err)
{
	unsigned char *uses[] = { secret->for_handshakes, secret->for_channels,
		                  secret->for_storage };
	unsigned char key[PS_SECRET_SIZE];
	size_t found = 0;
	bool good = size < LONGEST_FILE &&
	            sodium_hex2bin(key, sizeof key, text, size, SPACES, &found, NULL) == 0 &&
	            found == sizeof key;

	for (size_t i = 0; good && i < PS_COUNT(uses); i++)
		crypto_kdf_derive_from_key(uses[i], PS_SECRET_SIZE, i + 1, "ps-key-1", key);
	sodium_memzero(key, sizeof key);
	if (!good)
		return ps_fail(err, "key file %s: expected %d hexadecimal digits, and no more",
		               secret->path, DIGITS);
	return 1;
}

static int
read_key(struct ps_secret *secret, int fd, struct ps_error *err)
{
	char text[LONGEST_FILE];
	struct stat file;
	ssize_t size;
	int result;

	if (fstat(fd, &file) < 0)
		return ps_fail_errno(err, "key file %s", secret->path);
	if (!S_ISREG(file.st_mode))
		return ps_fail(err, "key file %s: not a regular file", secret->path);
	if (file.st_mode & (S_IROTH | S_IWOTH | S_IWGRP))
		return ps_fail(err, "key file %s: mode %03o lets other users at it; make it 600",
		               secret->path, file.st_mode & 0777);
	size = read(fd, text, sizeof text);
	result = size < 0 ? ps_fail_errno(err, "key file %s", secret->path)
	                  : derive(secret, text, (size_t)size, err);
	sodium_memzero(text, sizeof text);
	return result;
}

int
ps_secret_load(struct ps_secret *secret, const char *path, struct ps_error *err)
{
	int fd, result;

	if (start_library(err) < 0)
		return -1;
	PS_SET_TEXT(secret->path, path);
	fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	if (fd < 0)
		return errno == ENOENT ? 0 : ps_fail_errno(err, "key file %s", path);
	result = read_key(secret, fd, err);
	close(fd);
	return result;
}

void
ps_secret_wipe(struct ps_secret *secret)
{
	sodium_memzero(secret, sizeof *secret);
}
