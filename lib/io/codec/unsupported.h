/* Binary formats that are handed in by mistake. */
#ifndef PS_IO_CODEC_UNSUPPORTED_H
#define PS_IO_CODEC_UNSUPPORTED_H

#include "base/bytes.h"
#include "base/error.h"

/* Whether more bytes are worth waiting for.  For the first row of a slow pipe they seldom are. */
bool ps_unsupported_needs_more(struct ps_bytes head);

/* Fail, with a way to convert it, if the file of this name and start is in such a format. */
int ps_unsupported_check(const char *name, struct ps_bytes head, struct ps_error *err);

#endif
