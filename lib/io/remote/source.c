/* Remote files as a source: listed, and opened as channels that seek. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "io/channel/channel.h"
#include "io/codec/codec.h"
#include "io/remote/catalogue.h"
#include "io/remote/directory.h"
#include "io/remote/service.h"

/* A reader at a file's start often wants only its head, and one that has sought may want only a
 * short piece for a shuffle.  Until it reads on, each request is small and nothing is read ahead.
 */
enum {
	FIRST_FETCH = 64 << 10,
	SEEK_FETCH = 288 << 10,
	NEXT_FETCH = 128 << 10,
	READ_AHEAD_AFTER = 512 << 10
};

struct remote {
	struct ps_channel channel;
	struct ps_object object;
	struct ps_channel *download; /* at the end of what is buffered */
	bool reads_ahead;
	uint64_t offset;
	uint64_t seek_offset;          /* where the last seek led */
	struct ps_byte_range buffered; /* so that a short step back costs no request */
	unsigned char bytes[SEEK_FETCH];
};

static ssize_t
read_fully(struct ps_channel *c, unsigned char *data, size_t size, const struct ps_cancel *cancel,
           struct ps_error *err)
{
	size_t done = 0;
	ssize_t got = 0;

	while (done < size && (got = c->read(c, data + done, size - done, cancel, err)) > 0)
		done += (size_t)got;
	return got < 0 ? -1 : (ssize_t)done;
}

static void
stop_download(struct remote *r)
{
	if (r->download)
		r->download->close(r->download);
	r->download = NULL;
	r->reads_ahead = false;
}

/* Return how many bytes were put after those that are buffered. */
static ssize_t
fetch(struct remote *r, size_t size, const struct ps_cancel *cancel, struct ps_error *err)
{
	stop_download(r);
	if (ps_download_open(&r->download, &r->object, r->offset, size, err) < 0)
		return -1;
	return read_fully(r->download, r->bytes + (r->buffered.stop - r->buffered.start), size,
	                  cancel, err);
}

static ssize_t
fetch_after_seek(struct remote *r, const struct ps_cancel *cancel, struct ps_error *err)
{
	r->seek_offset = r->buffered.start = r->buffered.stop = r->offset;
	if (r->offset > 0 && r->channel.expected)
		return fetch(r, PS_MIN(r->channel.expected, SEEK_FETCH), cancel, err);
	return fetch(r, r->offset == 0 ? FIRST_FETCH : SEEK_FETCH, cancel, err);
}

static ssize_t
fetch_next(struct remote *r, const struct ps_cancel *cancel, struct ps_error *err)
{
	size_t size = r->buffered.stop - r->buffered.start, kept = PS_MIN(size, PS_STREAM_PEEK);

	if (!r->object.info.is_unsized && r->offset == r->object.info.size)
		return 0;
	memmove(r->bytes, r->bytes + size - kept, kept);
	r->buffered.start = r->buffered.stop - kept;
	if ((r->seek_offset > 0 || r->channel.expected) &&
	    r->offset - r->seek_offset < READ_AHEAD_AFTER)
		return fetch(r, NEXT_FETCH, cancel, err);
	if (!r->reads_ahead && ps_read_ahead_wrap(&r->download, err) < 0)
		return -1;
	r->reads_ahead = true;
	return r->download->read(r->download, r->bytes + kept, sizeof r->bytes - kept, cancel, err);
}

static ssize_t
read_remote(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
            struct ps_error *err)
{
	struct remote *r = (struct remote *)c;

	if (r->offset < r->buffered.start || r->offset >= r->buffered.stop) {
		ssize_t got = r->download && r->offset == r->buffered.stop
		                  ? fetch_next(r, cancel, err)
		                  : fetch_after_seek(r, cancel, err);

		if (got < 0)
			stop_download(r);
		if (got <= 0)
			return got;
		r->buffered.stop += (uint64_t)got;
	}
	size = PS_MIN(size, r->buffered.stop - r->offset);
	memcpy(data, r->bytes + (r->offset - r->buffered.start), size);
	r->offset += size;
	return (ssize_t)size;
}

static int
read_remote_at(struct ps_channel *c, void *data, size_t size, uint64_t offset,
               const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_channel *download;
	ssize_t got;

	if (ps_download_open(&download, &((struct remote *)c)->object, offset, size, err) < 0)
		return -1;
	got = read_fully(download, data, size, cancel, err);
	download->close(download);
	return got < 0 ? -1 : (size_t)got < size ? ps_fail_changed(err) : 0;
}

static int
seek_remote(struct ps_channel *c, uint64_t offset, struct ps_error *err)
{
	(void)err;
	((struct remote *)c)->offset = offset;
	return 0;
}

static void
close_remote(struct ps_channel *c)
{
	struct remote *r = (struct remote *)c;

	stop_download(r);
	free(r->object.url);
	free(r);
}

/* The caller frees the object's URL, even on failure. */
static int
find_file(struct ps_object *object, const char *path, struct ps_error *err)
{
	int found = ps_catalogue_find(path, object, err);

	if (found != 0)
		return PS_MIN(found, 0);
	if (ps_service_find(object, path, err) < 0 || ps_object_stat(object, err) < 0)
		return -1;
	return object->info.is_directory ? ps_fail(err, "%s: Is a directory", object->url->name)
	                                 : 0;
}

static int
open_remote(struct ps_channel **out, const char *path, struct ps_error *err)
{
	struct remote *r = calloc(1, sizeof *r);

	if (!r)
		return ps_fail_memory(err);
	if (find_file(&r->object, path, err) < 0) {
		close_remote(&r->channel);
		return -1;
	}
	r->channel =
	    (struct ps_channel){ .read = read_remote,
		                 .seek = r->object.info.is_sequential ? NULL : seek_remote,
		                 .read_at = r->object.info.is_sequential ? NULL : read_remote_at,
		                 .close = close_remote,
		                 .size = r->object.info.size,
		                 .version = r->object.info.version,
		                 .is_remote = true };
	*out = &r->channel;
	return 0;
}

static int
add_file(void *context, const struct ps_object *object, struct ps_error *err)
{
	struct ps_file file = { .size = object->info.size, .version = object->info.version };
	const char *name = ps_catalogue_add(object);

	if (!name)
		return ps_fail_memory(err);
	if (ps_files_add(context, name, file, err) == 0)
		return 0;
	ps_catalogue_drop(name);
	return -1;
}

/* Compressed data, Parquet and our own formats mark their own end. */
static bool
marks_its_end(struct ps_bytes head)
{
	return ps_codec_of(head) || ps_is_parquet(head) || ps_has_magic(head);
}

/* The host stays out of the identity: workers may know one server by several names. */
static int
read_identity(struct ps_file *file, const struct ps_object *object, struct ps_error *err)
{
	const char *path = object->url->path;
	unsigned char head[PS_STREAM_PEEK];
	struct ps_channel *download;
	ssize_t got;

	if (ps_download_open(&download, object, 0, sizeof head, err) < 0)
		return -1;
	got = read_fully(download, head, sizeof head, NULL, err);
	download->close(download);
	if (got >= 0 && object->info.is_unframed && !marks_its_end(ps_bytes_of(head, (size_t)got)))
		got = ps_fail_unframed(err);
	if (got < 0)
		return ps_fail_at(err, "%s", file->path);
	file->is_compressed =
	    object->info.is_sequential || ps_codec_of(ps_bytes_of(head, (size_t)got));
	file->is_parquet = ps_is_parquet(ps_bytes_of(head, (size_t)got));
	file->head = ps_hash(head, (size_t)got, 0);
	file->identity = ps_hash(head, (size_t)got,
	                         ps_hash(path, strlen(path), file->size ^ object->info.version));
	return 0;
}

static int
identify_file(void *files, size_t index, struct ps_error *err)
{
	struct ps_file *file = (struct ps_file *)files + index;
	struct ps_object object = { 0 };
	int status =
	    find_file(&object, file->path, err) < 0 ? -1 : read_identity(file, &object, err);

	free(object.url);
	return status;
}

static int
list_remote(const char *path, struct ps_files *files, struct ps_error *err)
{
	size_t first = files->count;
	struct ps_object top;
	int status;

	if (ps_service_find(&top, path, err) < 0)
		return -1;
	status = ps_walk(&top, add_file, files, err);
	free(top.url);
	if (status < 0 || files->count == first)
		return status;
	return ps_run_concurrently(identify_file, files->items + first, files->count - first, err);
}

/* A cluster goes by many names, but its file ids tell.  Two buckets may hold equal objects. */
static bool
is_same_file(const struct ps_object *listed, struct ps_object *target)
{
	struct ps_error ignored;

	if (listed->service != target->service || strcmp(listed->url->path, target->url->path) != 0)
		return false;
	return strcmp(listed->url->host, target->url->host) == 0 ||
	       (target->service == &ps_hdfs_service && ps_object_stat(target, &ignored) == 0 &&
	        target->info.version == listed->info.version);
}

static bool
includes_remote(const struct ps_files *files, const char *path)
{
	struct ps_object target, listed;
	struct ps_error ignored;
	bool found = false;

	if (ps_service_find(&target, path, &ignored) < 0)
		return false;
	for (size_t i = 0; i < files->count && !found; i++) {
		if (ps_catalogue_find(files->items[i].path, &listed, &ignored) > 0) {
			found = is_same_file(&listed, &target);
			free(listed.url);
		}
	}
	free(target.url);
	return found;
}

const struct ps_source ps_remote_source = { list_remote, open_remote, includes_remote };
