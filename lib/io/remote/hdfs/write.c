/*
 * Writing to HDFS: under a hidden name beside the target, which one rename then replaces.
 * Each piece is a file of its own until CONCAT joins it to the first.  APPEND would need a
 * replacement for any DataNode that is down, and fails on erasure-coded files.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/local/path.h"
#include "io/remote/hdfs/hdfs.h"

/* The staging URL, with tail after it. */
static struct ps_url *
hidden_url(const struct ps_upload *u, const char *tail)
{
	return ps_url_at(u->url, "%s%s", u->staging->path, tail);
}

static void
remove_quietly(const struct ps_url *url)
{
	struct ps_hdfs_call call = { url, "DELETE", "DELETE&recursive=true",
		                     .retry.few_tries = true };
	struct ps_error ignored;

	if (url)
		(void)ps_hdfs_send(NULL, &call, &ignored);
}

static void
discard_hdfs(struct ps_upload *u)
{
	remove_quietly(u->staging);
}

/* Return 1 if there is something to replace, or 0 if not. */
static int
check_target(const struct ps_upload *u, struct ps_hdfs_status *old, struct ps_error *err)
{
	int found = ps_hdfs_stat(u->url, old, NULL, err);

	if (found <= 0)
		return found;
	if (old->info.is_directory != u->is_directory)
		return ps_fail(err, "%s a directory", u->is_directory ? "Not" : "Is");
	if (u->is_directory && ps_directory_check_empty(&ps_hdfs_service, u->url, u->id, err) < 0)
		return -1;
	return 1;
}

/* What was private stays so, from its first byte on. */
static void
keep_permission(struct ps_hdfs_call *call, const struct ps_upload *u, bool is_directory)
{
	if (u->permission[0] && u->is_directory == is_directory) {
		call->name = "permission";
		call->value = u->permission;
	}
}

static int
make_directory(const struct ps_upload *u, const struct ps_url *url, struct ps_error *err)
{
	struct ps_hdfs_call call = { url, "PUT", .operation = "MKDIRS" };

	keep_permission(&call, u, true);
	return url ? ps_hdfs_send(NULL, &call, err) : ps_fail_memory(err);
}

/* A DataNode may answer 201 though it could not close the file, as when a quota is reached. */
static int
check_size(const struct ps_url *url, uint64_t size, struct ps_error *err)
{
	struct ps_hdfs_status now = { 0 };

	if (ps_hdfs_stat(url, &now, NULL, err) < 0)
		return -1;
	if (now.info.size != size)
		return ps_fail_transient(err,
		                         "HDFS holds %" PRIu64 " bytes, where %" PRIu64
		                         " were sent; is it full, or over a quota?",
		                         now.info.size, size);
	return 0;
}

/* Never with overwrite: a DataNode that was given up on may still carry out its request. */
static int
create(const struct ps_upload *u, const struct ps_url *url, struct ps_request_body body,
       struct ps_error *err)
{
	struct ps_hdfs_call call = { url, "PUT", "CREATE&overwrite=false", .body = body,
		                     .needs_datanode = true };
	struct ps_http *h;
	int status;

	keep_permission(&call, u, false);
	do {
		struct ps_hdfs_call remove = { url, "DELETE", .operation = "DELETE" };

		if (call.retry.failures > 0 && ps_hdfs_send(NULL, &remove, err) < 0)
			return -1;
		status = ps_hdfs_send_once(&h, &call, err);
		ps_http_end(&h);
		if (strcmp(call.exception, "FileAlreadyExistsException") == 0)
			status = PS_AGAIN;
		call.retry.few_tries = status == 0; /* a quota is not transient */
		if (status == 0)
			status = check_size(url, body.size, err);
	} while (ps_retry(&call.retry, &status, err));
	return status;
}

/* The response may be lost, and then the second try fails, so it is the result that counts. */
static int
concatenate(const struct ps_url *url, const struct ps_url *piece, uint64_t total,
            struct ps_retry retry, struct ps_error *err)
{
	struct ps_hdfs_call call = {
		url, "POST", "CONCAT", "sources", piece->path, .retry = retry
	};
	int status = ps_hdfs_send(NULL, &call, err);
	struct ps_error ignored;

	return check_size(url, total, status < 0 ? &ignored : err) < 0 ? -1 : 0;
}

/* Where pieces cannot be joined, as in an encryption zone, each file is one piece. */
static int
probe_concat(struct ps_upload *u, const struct ps_url *directory, struct ps_error *err)
{
	struct ps_url *first = ps_url_at(directory, "%s/1", directory->path);
	struct ps_url *second = ps_url_at(directory, "%s/2", directory->path);
	struct ps_request_body byte = { .data = "", .size = 1 };
	int status = first && second ? create(u, first, byte, err) : ps_fail_memory(err);
	struct ps_error ignored;

	if (status == 0)
		status = create(u, second, byte, err);
	if (status == 0 &&
	    concatenate(first, second, 2, (struct ps_retry){ .few_tries = true }, &ignored) < 0)
		u->piece_size = UINT64_MAX;
	free(first);
	free(second);
	return status;
}

/* The target's own name is used too, since it may be too long. */
static int
probe_write(struct ps_upload *u, struct ps_error *err)
{
	struct ps_url *probe = hidden_url(u, ".trial");
	struct ps_url *directory =
	    probe ? ps_url_at(probe, "%s%s", probe->path, strrchr(u->url->path, '/')) : NULL;
	int status = make_directory(u, directory, err) < 0 ? -1 : probe_concat(u, directory, err);

	remove_quietly(probe);
	free(directory);
	free(probe);
	return status;
}

/* A rename onto itself changes nothing, but takes the same rights as any other, which a sticky bit
 * may withhold. */
static int
check_hdfs(struct ps_upload *u, struct ps_error *err)
{
	const char *path = u->url->path;
	struct ps_hdfs_call rename = { u->url, "PUT", "RENAME", "destination", .value = path };
	struct ps_hdfs_status old = { 0 };
	int exists;

	if (!path[0])
		return ps_fail(err, "expected a directory below the root");
	u->staging = ps_url_at(u->url, "%.*s.ps-%s", ps_dirname_length(path), path, u->id);
	if (!u->staging)
		return ps_fail_memory(err);
	exists = check_target(u, &old, err);
	if (exists < 0 || (exists && ps_hdfs_send(NULL, &rename, err) < 0))
		return -1;
	PS_SET_TEXT(u->permission, old.permission);
	return probe_write(u, err);
}

/* CONCAT wants both files in one directory. */
static int
send_next(const struct ps_upload *u, const struct ps_upload_file *file, const struct ps_url *url,
          struct ps_request_body piece, struct ps_error *err)
{
	struct ps_url *next = ps_url_at(url, "%.*s.ps-%s.%td.%u", ps_dirname_length(url->path),
	                                url->path, u->id, file - u->files, file->pieces);
	int status = next ? create(u, next, piece, err) : ps_fail_memory(err);

	if (status == 0)
		status =
		    concatenate(url, next, file->sent + piece.size, (struct ps_retry){ 0 }, err);
	if (status < 0)
		remove_quietly(next);
	free(next);
	return status;
}

static int
send_hdfs(const struct ps_upload *u, struct ps_upload_file *file, struct ps_request_body piece,
          struct ps_error *err)
{
	struct ps_url *url = hidden_url(u, file->url->path + strlen(u->url->path));
	int status;

	if (!url)
		return ps_fail_memory(err);
	if (file->pieces > 0)
		status = send_next(u, file, url, piece, err);
	else if (u->is_directory && make_directory(u, u->staging, err) < 0)
		status = -1;
	else
		status = create(u, url, piece, err);
	free(url);
	return status;
}

/* Return 1, or 0 if the server declines without a reason.  The response may be lost, and then the
 * second try fails, so a refusal is checked.  So is a success: HttpFS moves into a directory. */
static int
move(const struct ps_url *from, const struct ps_url *to, struct ps_error *err)
{
	struct ps_hdfs_call call = { from, "PUT", "RENAME&renameoptions=OVERWRITE", "destination",
		                     .value = to->path };
	struct ps_hdfs_status moved, there = { 0 };
	int found = ps_hdfs_stat(from, &moved, NULL, err), status;
	bool is_granted, is_there;
	struct ps_error rename_error;
	json_t *reply;

	if (found <= 0)
		return found < 0 ? -1 : ps_fail(err, "%s has been removed", from->path);
	status = ps_hdfs_send(&reply, &call, &rename_error);
	is_granted = status == 0 && !json_is_false(json_object_get(reply, "boolean"));
	json_decref(reply);
	found = ps_hdfs_stat(to, &there, NULL, err);
	is_there =
	    found > 0 && there.file_id == moved.file_id && there.info.size == moved.info.size;
	if (is_granted)
		return is_there || !there.info.is_directory;
	if (is_there && (found = ps_hdfs_stat(from, &there, NULL, err)) == 0)
		return 1;
	if (found < 0)
		return ps_fail(err, "%s; the rename may have been done", err->text);
	if (status < 0)
		*err = rename_error;
	return status;
}

static int
fail_declined(const struct ps_upload *u, struct ps_error *err)
{
	return ps_fail(err, "the NameNode declines to rename %s", u->staging->path);
}

/* Return whether it is known to be gone from there. */
static bool
restore(const struct ps_upload *u, const struct ps_url *old)
{
	struct ps_hdfs_status left;
	struct ps_error ignored;
	int found = ps_hdfs_stat(old, &left, NULL, &ignored);

	return found == 0 || (found > 0 && move(old, u->url, &ignored) > 0);
}

/* HttpFS cannot rename onto what exists, so the old file is moved aside first. */
static int
replace_in_steps(const struct ps_upload *u, struct ps_error *err)
{
	struct ps_url *old = hidden_url(u, ".old");
	int status;

	if (!old)
		return ps_fail_memory(err);
	if ((status = move(u->url, old, err)) > 0)
		status = move(u->staging, u->url, err);
	if (status == 0)
		status = fail_declined(u, err);
	if (status > 0)
		remove_quietly(old);
	else if (!restore(u, old))
		(void)ps_fail(err, "%s; look for the old file at %s", err->text, old->path);
	free(old);
	return status;
}

/* HttpFS would rename into an empty directory.  Removing it fails if it has been filled since. */
static int
publish_hdfs(struct ps_upload *u, struct ps_error *err)
{
	struct ps_hdfs_call remove = { u->url, "DELETE", .operation = "DELETE&recursive=false" };
	struct ps_hdfs_status old;
	int exists = check_target(u, &old, err), status;

	if (exists < 0 || (exists && u->is_directory && ps_hdfs_send(NULL, &remove, err) < 0))
		return -1;
	status = move(u->staging, u->url, err);
	if (status == 0 && exists && !u->is_directory)
		status = replace_in_steps(u, err);
	if (status == 0)
		return fail_declined(u, err);
	return status < 0 ? -1 : 0;
}

const struct ps_uploader ps_hdfs_uploader = {
	.check = check_hdfs,
	.send = send_hdfs,
	.publish = publish_hdfs,
	.discard = discard_hdfs,
};
