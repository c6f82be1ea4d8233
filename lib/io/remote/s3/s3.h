/* S3 calls, shared by its reader and its writer. */
#ifndef PS_IO_REMOTE_S3_S3_H
#define PS_IO_REMOTE_S3_S3_H

#include "io/remote/directory.h"
#include "io/remote/s3/sigv4.h"

struct ps_s3_call {
	const struct ps_url *url;
	const char *method;
	const struct ps_buffer *query;     /* escaped, sorted by name, each with its "="; or NULL */
	struct ps_sigv4_header headers[2]; /* to send; any may be zeros */
	bool accepts_gzip;
	struct ps_byte_range range;
	struct ps_request_body body;
	struct ps_retry retry;

	/* For ps_s3_send: where to put the response's XML, and a header of it.  They may be NULL.
	 */
	struct ps_buffer *xml;
	const char *wanted_header;
	char wanted_value[256];

	int status;    /* of the last response, or 0 */
	char code[64]; /* of its error, or "" */
};

/* Try once.  The caller ends *out. */
int ps_s3_send_once(struct ps_http **out, struct ps_s3_call *call, struct ps_error *err);

/* Try until there is a response. */
int ps_s3_send(struct ps_s3_call *call, struct ps_error *err);

/* Append the first entries of a directory, or all.  Return 1 if it has any, or a marker object. */
int ps_s3_list(const struct ps_url *url, bool all, struct ps_dir_entries *entries,
               struct ps_error *err);

#endif
