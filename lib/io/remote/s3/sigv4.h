/* AWS Signature Version 4, for S3.  libcurl's own differs between its releases. */
#ifndef PS_IO_REMOTE_S3_SIGV4_H
#define PS_IO_REMOTE_S3_SIGV4_H

#include <time.h>

#include "io/remote/s3/config.h"

struct ps_sigv4_header {
	const char *name; /* in lower case */
	const char *value;
};

struct ps_sigv4_request {
	const char *method;
	const struct ps_url *url; /* escaped; its query sorted by name, each with its "=" */
	const char *payload;      /* the body's SHA-256, or "UNSIGNED-PAYLOAD" */
	time_t time;
	struct ps_sigv4_header headers[4]; /* any may lack its value, and is then left out */
};

/* Append the lines of all the headers to send, each ended by a NUL.  Without a key, there is no
 * Authorization among them. */
void ps_sigv4_put_headers(struct ps_buffer *lines, const struct ps_sigv4_request *request,
                          const struct ps_aws *aws);

#endif
