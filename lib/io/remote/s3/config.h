/* Where S3 is and who we are, from the AWS_* variables and the AWS tools' two files. */
#ifndef PS_IO_REMOTE_S3_CONFIG_H
#define PS_IO_REMOTE_S3_CONFIG_H

#include "io/remote/url.h"

/* What is not set is "". */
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

#endif
