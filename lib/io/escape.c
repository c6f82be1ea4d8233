#include "io/escape.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <utf8proc.h>

#include "io/local/descriptor.h"

enum {
	CHUNK_SIZE = 4096,
	MAX_OUTPUT_PER_BYTE = 4 * sizeof "\\xNN" /* it may end three that were pending */
};

static bool
is_unfinished(const struct ps_escaper *e)
{
	return e->pending_size < (size_t)utf8proc_utf8class[e->pending[0]] &&
	       (e->pending_size == 1 || (e->pending[e->pending_size - 1] & 0xc0) == 0x80);
}

static bool
is_printable(utf8proc_int32_t code)
{
	return code == '\t' || code == '\n' || utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
}

/* Move what is pending to out, as far as it is whole; return the bytes written. */
static size_t
flush_pending(struct ps_escaper *e, char *out)
{
	size_t used = 0;

	while (e->pending_size > 0 && !is_unfinished(e)) {
		utf8proc_int32_t code;
		utf8proc_ssize_t size =
		    utf8proc_iterate(e->pending, (utf8proc_ssize_t)e->pending_size, &code);

		if (size > 0 && is_printable(code)) {
			memcpy(out + used, e->pending, (size_t)size);
			used += (size_t)size;
		} else {
			used += (size_t)sprintf(out + used, "\\x%02x", e->pending[0]);
			size = 1;
		}
		e->pending_size -= (size_t)size;
		memmove(e->pending, e->pending + size, e->pending_size);
	}
	return used;
}

int
ps_write_escaped(struct ps_escaper *escaper, int fd, const void *data, size_t size)
{
	char chunk[CHUNK_SIZE + MAX_OUTPUT_PER_BYTE];

	for (size_t done = 0; done < size;) {
		size_t used = 0;

		while (done < size && used < CHUNK_SIZE) {
			escaper->pending[escaper->pending_size++] =
			    ((const unsigned char *)data)[done++];
			used += flush_pending(escaper, chunk + used);
		}
		if (ps_write_all(fd, chunk, used) < 0)
			return -1;
	}
	return 0;
}
