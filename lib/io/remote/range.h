/* What the response to a request for a range of bytes says, from a web server or from S3. */
#ifndef PS_IO_REMOTE_RANGE_H
#define PS_IO_REMOTE_RANGE_H

#include "io/remote/service.h"

/* The version that an ETag stands for, however it is quoted. */
uint64_t ps_range_version(const char *tag);

/* Read the info of the file, and which of its bytes are sent, from a 200 or a 206. */
int ps_range_read(const struct ps_http *h, struct ps_object_info *info,
                  struct ps_byte_range *sent_range, struct ps_error *err);

/* The range to request: none for a file that can be read only from its start. */
struct ps_byte_range ps_range_to_request(const struct ps_object_info *info,
                                         struct ps_byte_range bytes);

/* Check that it is the version that is wanted, as a service's get must. */
int ps_range_check(const struct ps_http *h, const struct ps_object_info *wanted,
                   struct ps_byte_range *bytes, struct ps_error *err);

#endif
