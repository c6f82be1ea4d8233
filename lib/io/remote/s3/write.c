/*
 * Writing to S3.  Each file is a multipart upload, which nobody sees until it is completed.
 * Several cannot be completed at once, so meanwhile a marker warns readers off their directory.
 */
#include <md5.h>
#include <sodium.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/thread-pool.h"
#include "base/util.h"
#include "io/remote/s3/s3.h"
#include "io/remote/upload.h"

#define ID_HEADER "x-amz-meta-ps-upload"

enum {
	CHECKSUM_SIZE = sodium_base64_ENCODED_LEN(MD5_DIGEST_LENGTH, sodium_base64_VARIANT_ORIGINAL)
};

/* Object Lock needs a checksum with every PUT, and MD5 is the one that all servers know. */
static int
put_checked(struct ps_s3_call *call, struct ps_error *err)
{
	unsigned char chunk[32 << 10], digest[MD5_DIGEST_LENGTH];
	char checksum[CHECKSUM_SIZE];
	MD5_CTX md5;
	int status;

	MD5Init(&md5);
	for (uint64_t done = 0, size; done < call->body.size; done += size) {
		size = PS_MIN(sizeof chunk, call->body.size - done);
		if (pread(call->body.fd, chunk, size, (off_t)done) != (ssize_t)size)
			return ps_fail_errno(err, "cannot read a piece back from TMPDIR");
		MD5Update(&md5, chunk, size);
	}
	MD5Final(digest, &md5);
	sodium_bin2base64(checksum, sizeof checksum, digest, sizeof digest,
	                  sodium_base64_VARIANT_ORIGINAL);
	call->headers[0] = (struct ps_sigv4_header){ "content-md5", checksum };
	status = ps_s3_send(call, err);
	call->headers[0].value = NULL;
	return status;
}

static int
begin(const struct ps_upload *u, struct ps_upload_file *file, struct ps_error *err)
{
	struct ps_buffer query = { 0 }, xml = { 0 };
	struct ps_s3_call call = {
		file->url, "POST", &query, { { ID_HEADER, u->id } }, .xml = &xml
	};
	const char *id;
	int status;

	ps_put_printf(&query, "uploads=");
	status = ps_s3_send(&call, err);
	id = ps_xml_find(&xml, "/InitiateMultipartUploadResult/UploadId");
	if (status == 0 && id) {
		ps_put_printf(&file->upload_query, "uploadId=");
		ps_url_put_escaped(&file->upload_query, id, "");
	} else if (status == 0) {
		status = ps_fail(err, "the answer names no upload");
	}
	ps_buffer_free(&query);
	ps_buffer_free(&xml);
	return file->upload_query.failed ? ps_fail_memory(err) : status;
}

/* Google's storage, unlike S3, complains of an object that is gone already. */
static int
remove_object(const struct ps_url *url, bool few_tries, struct ps_error *err)
{
	struct ps_s3_call call = { url, "DELETE", .retry.few_tries = few_tries };

	return ps_s3_send(&call, err) < 0 && strcmp(call.code, "NoSuchKey") != 0 ? -1 : 0;
}

/* A refusal does no harm, since nobody sees the upload. */
static int
abort_upload(struct ps_upload_file *file, struct ps_error *err)
{
	struct ps_s3_call call = { file->url, "DELETE", &file->upload_query,
		                   .retry.few_tries = true };
	bool is_open = file->upload_query.size > 0 && !file->upload_query.failed;

	if (is_open && ps_s3_send(&call, err) < 0 && call.status == 0)
		return -1;
	ps_buffer_clear(&file->upload_query);
	ps_buffer_clear(&file->parts_xml);
	return 0;
}

static int
send_s3(const struct ps_upload *u, struct ps_upload_file *file, struct ps_request_body piece,
        struct ps_error *err)
{
	struct ps_buffer query = { 0 };
	struct ps_s3_call call = { file->url, "PUT", &query, .body = piece,
		                   .wanted_header = "ETag" };
	int status;

	if (file->pieces == 0 && begin(u, file, err) < 0)
		return -1;
	ps_put_printf(&query, "partNumber=%u&%s", file->pieces + 1,
	              ps_buffer_text(&file->upload_query));
	status = put_checked(&call, err);
	ps_buffer_free(&query);
	if (status < 0)
		return -1;
	ps_put_printf(&file->parts_xml, "%s<Part><PartNumber>%u</PartNumber><ETag>%s</ETag></Part>",
	              file->pieces == 0 ? "<CompleteMultipartUpload>" : "", file->pieces + 1,
	              call.wanted_value);
	return 0;
}

/* Keys that may only add objects would leave the marker there for good. */
static int
check_directory(struct ps_upload *u, struct ps_error *err)
{
	struct ps_url *absent = ps_url_at(u->url, "%s/.ps-%s", u->url->path, u->id);
	int status;

	u->staging = ps_url_at(u->url, "%s/" PS_INCOMPLETE "%s", u->url->path, u->id);
	status = absent && u->staging ? ps_directory_check_empty(&ps_s3_service, u->url, u->id, err)
	                              : ps_fail_memory(err);
	if (status == 0 && remove_object(absent, false, err) < 0)
		status = ps_fail_at(err, "writing a directory takes the right to delete in it");
	free(absent);
	return status;
}

/* A part can be refused where its upload was not, as under Object Lock or a KMS key. */
static int
check_s3(struct ps_upload *u, struct ps_error *err)
{
	struct ps_error ignored;
	int status = send_s3(u, &u->files[0], (struct ps_request_body){ 0 }, err);

	if (abort_upload(&u->files[0], status < 0 ? &ignored : err) < 0 || status < 0)
		return -1;
	return u->is_directory ? check_directory(u, err) : 0;
}

/* If the response to a completion is lost, the second try finds the upload gone. */
static bool
is_complete(const struct ps_upload *u, const struct ps_upload_file *file)
{
	struct ps_s3_call call = { file->url, "HEAD", .wanted_header = ID_HEADER,
		                   .retry.few_tries = true };
	struct ps_error ignored;

	return ps_s3_send(&call, &ignored) == 0 && strcmp(call.wanted_value, u->id) == 0;
}

static int
complete(void *upload, size_t index, struct ps_error *err)
{
	struct ps_upload *u = upload;
	struct ps_upload_file *file = &u->files[index];
	struct ps_buffer xml = { 0 };
	struct ps_s3_call call = { file->url,
		                   "POST",
		                   &file->upload_query,
		                   { { "content-type", "application/xml" } },
		                   .xml = &xml };
	int status;

	ps_put_printf(&file->parts_xml, "</CompleteMultipartUpload>");
	if (file->parts_xml.failed)
		return ps_fail_memory(err);
	call.body =
	    (struct ps_request_body){ .data = file->parts_xml.data, .size = file->parts_xml.size };
	file->may_be_complete = true;
	status = ps_s3_send(&call, err);
	if (status == 0 && !ps_xml_find(&xml, "/CompleteMultipartUploadResult"))
		status = ps_fail(err, "the answer does not confirm the upload");
	ps_buffer_free(&xml);
	if (status == 0 || is_complete(u, file))
		return 0;
	if (call.retry.failures > 0 && !u->is_directory)
		return ps_fail(err, "%s; the upload may have been completed", err->text);
	return -1;
}

/* Of a directory's two writers, the later sees the other's marker or files, and gives way. */
static int
publish_s3(struct ps_upload *u, struct ps_error *err)
{
	struct ps_s3_call put = { u->staging, .method = "PUT" };

	if (!u->is_directory)
		return complete(u, 0, err);
	if (put_checked(&put, err) < 0 ||
	    ps_directory_check_empty(&ps_s3_service, u->url, u->id, err) < 0 ||
	    ps_run_concurrently(complete, u, u->count, err) < 0)
		return -1;
	return remove_object(u->staging, false, err);
}

static int
discard_file(void *upload, size_t index, struct ps_error *err)
{
	struct ps_upload *u = upload;
	struct ps_upload_file *file = &u->files[index];

	if (abort_upload(file, err) < 0)
		return -1;
	return u->is_directory && file->may_be_complete ? remove_object(file->url, true, err) : 0;
}

/* The marker stays as long as any of the files may. */
static void
discard_s3(struct ps_upload *u)
{
	struct ps_error ignored;

	if (ps_run_concurrently(discard_file, u, u->count, &ignored) == 0 && u->is_directory)
		(void)remove_object(u->staging, true, &ignored);
}

const struct ps_uploader ps_s3_uploader = {
	.check = check_s3,
	.send = send_s3,
	.publish = publish_s3,
	.discard = discard_s3,
};
