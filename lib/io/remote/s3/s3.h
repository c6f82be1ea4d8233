/* What the files of the S3 back end share: configuration, signing, XML and requests. */
#ifndef PS_IO_REMOTE_S3_S3_H
#define PS_IO_REMOTE_S3_S3_H

#include <time.h>

#include "io/remote/directory.h"

/* From the AWS_* variables and the AWS tools' two files.  What is not set is "". */
struct ps_aws {
	const char *key, *secret, *token;
	const char *region, *endpoint, *ca_file;
	bool is_virtual_hosted; /* the bucket goes in the endpoint's host, not in its path */
	struct ps_buffer credentials, config; /* the files, which the others may point into */
};

/* Call ps_aws_free even if this fails. */
int ps_aws_load(struct ps_aws *aws, struct ps_error *err);
void ps_aws_free(struct ps_aws *aws);

/* Append the HTTP address of an s3:// URL, escaped as its signature needs. */
void ps_aws_put_address(struct ps_buffer *text, const struct ps_aws *aws, const struct ps_url *url);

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

/* A document is a flat list of these, each where it ends. */
struct ps_xml_element {
	const char *path; /* as "/Error/Code" */
	const char *text; /* what follows its last child */
};

/* Replace the contents of *xml, which the caller frees. */
int ps_xml_parse(struct ps_buffer *xml, struct ps_bytes document, struct ps_error *err);

/* Step a zeroed element through the list; false at the end. */
bool ps_xml_next(const struct ps_buffer *xml, struct ps_xml_element *element);

/* The text of the first element at path, or NULL. */
const char *ps_xml_find(const struct ps_buffer *xml, const char *path);

struct ps_s3_call {
	const struct ps_url *url;
	const char *method;
	const struct ps_buffer *query;     /* escaped, sorted by name, each with its "="; or NULL */
	struct ps_sigv4_header headers[2]; /* to send; any may be zeros */
	bool accepts_gzip;
	struct ps_byte_range range;
	struct ps_request_body body;
	struct ps_retry retry;

	/* For ps_s3_send: where to put what the response says; each may be NULL. */
	struct ps_object_info *info; /* then its body is not read */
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

#endif
