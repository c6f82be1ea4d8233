/* One HTTP request and its response.  Calls return PS_AGAIN for a transient failure. */
#ifndef PS_IO_REMOTE_HTTP_CLIENT_H
#define PS_IO_REMOTE_HTTP_CLIENT_H

#include <sys/socket.h>

#include "base/bytes.h"
#include "io/remote/http/retry.h"

/* Bytes to send: those at data or, if that is NULL, those of the file fd. */
struct ps_request_body {
	const void *data;
	int fd;
	uint64_t offset, size;
};

/* The bytes from start up to stop. */
struct ps_byte_range {
	uint64_t start, stop;
};

struct ps_http_request {
	const char *method, *url;
	const char *headers[10];     /* any may be NULL */
	struct ps_byte_range range;  /* or zeros */
	struct ps_request_body body; /* for PUT and POST */
	bool negotiate, netrc;
	bool path_as_is;                       /* "/../" in the path is part of a name */
	const char *ca_file;                   /* a file of certificates, or NULL */
	const char *certificate, *private_key; /* files for TLS client authentication, or NULL */
	bool no_proxy;
	unsigned timeout_seconds; /* of silence; 0 for the default */
	const struct ps_cancel *cancel;
};

struct ps_http;

/* Send the request and wait for the response to begin, whatever its status. */
int ps_http_start(struct ps_http **out, const struct ps_http_request *request,
                  struct ps_error *err);

/* While *h is a redirect, replace it with the response from where it points.  On failure *h is
 * ended and NULL. */
int ps_http_follow(struct ps_http **h, const struct ps_http_request *request, struct ps_error *err);

/* End *h, if it is not NULL, and make it NULL.  The connection is kept for a later request. */
void ps_http_end(struct ps_http **h);

int ps_http_status(const struct ps_http *h);

/* Borrow a header's value, which is "" if there is none. */
const char *ps_http_header(const struct ps_http *h, const char *name);

/* What has arrived of the body, up to size bytes; 0 at its end. */
ssize_t ps_http_read(struct ps_http *h, void *data, size_t size, const struct ps_cancel *cancel,
                     struct ps_error *err);

/* Borrow the whole body. */
int ps_http_body(struct ps_http *h, struct ps_bytes *body, const struct ps_cancel *cancel,
                 struct ps_error *err);

/* Fail with the response's status, and with PS_AGAIN if that is transient. */
int ps_http_fail_status(const struct ps_http *h, struct ps_error *err);

/* Fail with the first line of a server's message, with any copy of secret masked. */
void ps_http_fail_message(struct ps_error *err, const char *kind, const char *message,
                          const char *secret);

/* Whether a cloud machine gives out its keys there.  No request or redirect may go there. */
bool ps_is_metadata_address(const struct sockaddr *address);

#endif
