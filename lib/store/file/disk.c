#include "store/file/disk.h"

#include <dirent.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/local/path.h"
#include "io/output.h"

enum {
	MAGIC_SIZE = 8
};

static int
write_file(struct ps_disk *disk, const char *path, struct ps_bytes data, bool sync,
           struct ps_error *err)
{
	char copy[PATH_MAX];
	const char *folder;

	(void)disk;
	PS_SET_TEXT(copy, path);
	folder = dirname(copy);
	if (mkdir(folder, 0777) < 0 && errno != EEXIST)
		return ps_fail_errno(err, "%s", folder);
	return ps_file_replace(path, data.data, data.size, sync, err);
}

static int
sync_file(struct ps_disk *disk, const char *path, struct ps_error *err)
{
	int found = ps_sync_path(path, err);
	char copy[PATH_MAX];

	(void)disk;
	PS_SET_TEXT(copy, path);
	return found <= 0 ? found : ps_sync_path(dirname(copy), err);
}

static int
read_file(struct ps_disk *disk, const char *path, struct ps_buffer *out, struct ps_error *err)
{
	(void)disk;
	return ps_file_load(path, out, err);
}

static void
prune_folder(struct ps_disk *disk, const char *folder, ps_keep_fn *keep, void *context)
{
	DIR *listing = opendir(folder);

	(void)disk;
	if (!listing)
		return;
	for (struct dirent *entry; (entry = readdir(listing));)
		if (!keep(context, entry->d_name))
			unlinkat(dirfd(listing), entry->d_name, 0);
	closedir(listing);
}

struct ps_disk *
ps_local_disk(void)
{
	static struct ps_disk disk = { write_file, sync_file, read_file, prune_folder };

	return &disk;
}

void
ps_envelope_begin(const struct ps_envelope *envelope, struct ps_buffer *out)
{
	ps_buffer_clear(out);
	ps_put(out, envelope->magic, MAGIC_SIZE);
	ps_put_u32(out, envelope->version);
	ps_put_padding(out);
}

uint64_t
ps_envelope_end(struct ps_buffer *out)
{
	uint64_t checksum = ps_hash(out->data, out->size, 0);

	ps_put_u64(out, checksum);
	return checksum;
}

int
ps_envelope_open(const struct ps_envelope *envelope, const char *path, const struct ps_buffer *file,
                 struct ps_bytes *body, struct ps_error *err)
{
	uint64_t checksum;
	const void *magic;
	uint32_t version;

	*body = ps_bytes_of(file->data, file->size - PS_MIN(file->size, sizeof checksum));
	magic = ps_get_array(body, 1, MAGIC_SIZE);
	version = ps_get_u32(body);
	ps_get_padding(body);
	if (body->failed || memcmp(magic, envelope->magic, MAGIC_SIZE) != 0)
		return ps_fail(err, "%s: damaged: it does not start as %s does", path,
		               envelope->what);
	memcpy(&checksum, body->data + body->size, sizeof checksum);
	if (checksum != ps_hash(body->data, body->size, 0))
		return ps_fail(err, "%s: damaged: the checksum does not match", path);
	if (version == 0 || version > envelope->version)
		return ps_fail(err, "%s: %s of version %u; this program reads up to version %u",
		               path, envelope->what, version, envelope->version);
	return 0;
}
