/* How record streams and models start. */
#ifndef PS_IO_CODEC_MAGIC_H
#define PS_IO_CODEC_MAGIC_H

#include <stdbool.h>
#include <string.h>

#include "base/bytes.h"

#define PS_MAGIC_PREFIX "\x89PS"

enum {
	PS_MAGIC_PREFIX_SIZE = sizeof PS_MAGIC_PREFIX - 1
};

static inline bool
ps_has_magic(struct ps_bytes head)
{
	return head.size >= PS_MAGIC_PREFIX_SIZE &&
	       memcmp(head.data, PS_MAGIC_PREFIX, PS_MAGIC_PREFIX_SIZE) == 0;
}

#endif
