/* ~/.aws/config and ~/.aws/credentials, read as the AWS tools read them. */
#ifndef PS_IO_REMOTE_S3_CONFIG_FILE_H
#define PS_IO_REMOTE_S3_CONFIG_FILE_H

#include "base/bytes.h"
#include "base/error.h"

/* The section [KIND NAME] or, where kind is NULL, [NAME]. */
struct ps_aws_section {
	const struct ps_buffer *file;
	const char *kind, *name;
};

/* Load the file that the variable names, or else ~/.aws/NAME.  One that is absent is empty. */
int ps_aws_file_load(struct ps_buffer *file, const char *variable, const char *name,
                     struct ps_error *err);

/* Borrow a setting's value, or return NULL.  parent, unless it is NULL, is the setting under which
 * it is indented.  With no key, "" says that the section is there. */
const char *ps_aws_file_find(struct ps_aws_section section, const char *parent, const char *key);

#endif
