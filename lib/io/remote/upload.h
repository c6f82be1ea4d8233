/*
 * A remote file, or a directory of them, that appears whole or not at all.
 * Each file's bytes wait in $TMPDIR until they make a piece, so a piece can be sent again.
 */
#ifndef PS_IO_REMOTE_UPLOAD_H
#define PS_IO_REMOTE_UPLOAD_H

#include "io/remote/service.h"

enum {
	PS_PERMISSION_SIZE = sizeof "1777"
};

struct ps_upload_file {
	struct ps_url *url; /* where it is to appear */
	int fd;
	uint64_t waiting, sent; /* bytes */
	unsigned pieces;        /* that were sent */

	/* For S3: the query that names the upload, and the XML that lists its parts. */
	struct ps_buffer upload_query, parts_xml;
	bool may_be_complete;
};

struct ps_upload {
	const struct ps_uploader *uploader;
	struct ps_url *url;     /* with no slash at its end */
	struct ps_url *staging; /* HDFS writes there first; S3 puts a directory's marker there */
	bool is_directory, is_committed;
	atomic_bool is_begun;                /* the server may hold some of it */
	char id[17];                         /* no other upload's */
	char permission[PS_PERMISSION_SIZE]; /* in octal, of what it replaces; or "" */
	uint64_t piece_size;
	size_t count;
	struct ps_upload_file files[];
};

/* A service's half of the work. */
struct ps_uploader {
	/* Fail now if the upload would be refused later.  It sets staging, and may set
	 * permission and piece_size. */
	int (*check)(struct ps_upload *u, struct ps_error *err);

	/* Add a piece to a file, out of readers' sight.  Several files may be sent at once. */
	int (*send)(const struct ps_upload *u, struct ps_upload_file *file,
	            struct ps_request_body piece, struct ps_error *err);

	int (*publish)(struct ps_upload *u, struct ps_error *err);

	/* Remove what an upload that was not published has left, as far as the server allows. */
	void (*discard)(struct ps_upload *u);
};

extern const struct ps_uploader ps_hdfs_uploader, ps_s3_uploader;

/* One file if names is NULL; else a directory, absent or empty, of count files. */
int ps_upload_open(struct ps_upload **out, const char *url, const char *const *names, size_t count,
                   struct ps_error *err);
int ps_upload_write(struct ps_upload *u, size_t index, const void *data, size_t size,
                    struct ps_error *err);
int ps_upload_commit(struct ps_upload *u, struct ps_error *err);

/* Without a commit, the URL is as it was.  NULL is allowed. */
void ps_upload_free(struct ps_upload *u);

#endif
