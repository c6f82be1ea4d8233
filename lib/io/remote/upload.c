#include "io/remote/upload.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/thread-pool.h"
#include "base/util.h"
#include "io/local/descriptor.h"
#include "io/local/environment.h"

/* R2 needs pieces of equal size, but S3 takes only 10,000 of them, of 5 MiB to 5 GiB.  So they grow
 * as late as a file of 5 TiB allows. */
enum {
	PIECE_MIB = 64,
	MIN_PIECE_MIB = 5,
	MAX_PIECE_MIB = 4096,
	EQUAL_PIECES = 8000
};

static int
fail_spooling(struct ps_error *err)
{
	return ps_fail_errno(err, "cannot keep a piece in %s (set TMPDIR)", ps_temporary_folder());
}

static int
open_files(struct ps_upload *u, const char *const *names, size_t count, struct ps_error *err)
{
	while (u->count < count) {
		struct ps_upload_file *file = &u->files[u->count];

		file->url = names ? ps_url_at(u->url, "%s/%s", u->url->path, names[u->count])
		                  : ps_url_at(u->url, "%s", u->url->path);
		if (!file->url)
			return ps_fail_memory(err);
		u->count++;
		if ((file->fd = ps_temporary_file()) < 0)
			return fail_spooling(err);
	}
	return 0;
}

static int
prepare(struct ps_upload *u, const struct ps_object *target, const char *const *names, size_t count,
        struct ps_error *err)
{
	const char *path = target->url->path;
	uint64_t mib = PIECE_MIB;
	size_t size = strlen(path);

	u->uploader = target->uploader;
	if (!u->uploader)
		return ps_fail(err, "a web server can only be read; write to webhdfs:// or s3://");
	if (!names && (size == 0 || path[size - 1] == '/'))
		return ps_fail(err, "expected the name of a file");
	if (ps_env_number("PS_REMOTE_PIECE", MIN_PIECE_MIB, MAX_PIECE_MIB, &mib, err) < 0)
		return -1;
	while (size > 0 && path[size - 1] == '/')
		size--;
	if (!(u->url = ps_url_at(target->url, "%.*s", (int)size, path)))
		return ps_fail_memory(err);
	u->is_directory = names != NULL;
	u->piece_size = mib << 20;
	snprintf(u->id, sizeof u->id, "%016" PRIx64, ps_unique());
	return open_files(u, names, count, err) < 0 ? -1 : u->uploader->check(u, err);
}

int
ps_upload_open(struct ps_upload **out, const char *url, const char *const *names, size_t count,
               struct ps_error *err)
{
	struct ps_object target;
	struct ps_upload *u;

	*out = NULL;
	if (ps_service_find(&target, url, err) < 0)
		return -1;
	u = calloc(1, sizeof *u + count * sizeof *u->files);
	if ((u ? prepare(u, &target, names, count, err) : ps_fail_memory(err)) == 0) {
		*out = u;
	} else {
		ps_error_place(err, "%s", target.url->name);
		ps_upload_free(u);
	}
	free(target.url);
	return *out ? 0 : -1;
}

static int
send_piece(void *upload, size_t index, struct ps_error *err)
{
	struct ps_upload *u = upload;
	struct ps_upload_file *file = &u->files[index];
	struct ps_request_body piece = { .fd = file->fd, .size = file->waiting };

	if (file->waiting == 0 && file->pieces > 0)
		return 0;
	u->is_begun = true;
	if (u->uploader->send(u, file, piece, err) < 0 ||
	    (lseek(file->fd, 0, SEEK_SET) < 0 && fail_spooling(err) < 0))
		return ps_fail_at(err, "%s", file->url->name);
	file->pieces++;
	file->sent += file->waiting;
	file->waiting = 0;
	return 0;
}

int
ps_upload_write(struct ps_upload *u, size_t index, const void *data, size_t size,
                struct ps_error *err)
{
	struct ps_upload_file *file = &u->files[index];

	for (size_t done = 0, step; done < size; done += step) {
		uint64_t full =
		    file->pieces < EQUAL_PIECES ? u->piece_size : (uint64_t)MAX_PIECE_MIB << 20;

		step = PS_MIN(size - done, full - file->waiting);
		if (ps_write_all(file->fd, (const char *)data + done, step) < 0) {
			fail_spooling(err);
			return ps_fail_at(err, "%s", file->url->name);
		}
		file->waiting += step;
		if (file->waiting == full && send_piece(u, index, err) < 0)
			return -1;
	}
	return 0;
}

int
ps_upload_commit(struct ps_upload *u, struct ps_error *err)
{
	if (ps_run_concurrently(send_piece, u, u->count, err) < 0)
		return -1;
	if (u->uploader->publish(u, err) < 0)
		return ps_fail_at(err, "%s", u->url->name);
	u->is_committed = true;
	return 0;
}

void
ps_upload_free(struct ps_upload *u)
{
	if (!u)
		return;
	if (u->is_begun && !u->is_committed)
		u->uploader->discard(u);
	for (struct ps_upload_file *file = u->files; file < u->files + u->count; file++) {
		if (file->fd >= 0)
			close(file->fd);
		free(file->url);
		ps_buffer_free(&file->upload_query);
		ps_buffer_free(&file->parts_xml);
	}
	free(u->staging);
	free(u->url);
	free(u);
}
