#include "io/escape.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#include <utf8proc.h>

#include "io/local/descriptor.h"

enum {
	CHUNK_SIZE = 4096,
	MOST_FOR_A_BYTE = 4 * sizeof "\\xNN" /* it may end three that were held */
};

static bool
is_unfinished(const struct ps_escaper *e)
{
	return e->held_size < (size_t)utf8proc_utf8class[e->held[0]] &&
	       (e->held_size == 1 || (e->held[e->held_size - 1] & 0xc0) == 0x80);
}

static bool
is_shown(utf8proc_int32_t code)
{
	return code == '\t' || code == '\n' || utf8proc_category(code) != UTF8PROC_CATEGORY_CC;
}

/* Move what is held to out, as far as it is whole; return the bytes written. */
static size_t
release(struct ps_escaper *e, char *out)
{
	size_t used = 0;

	while (e->held_size > 0 && !is_unfinished(e)) {
		utf8proc_int32_t code;
		utf8proc_ssize_t size =
		    utf8proc_iterate(e->held, (utf8proc_ssize_t)e->held_size, &code);

		if (size > 0 && is_shown(code)) {
			memcpy(out + used, e->held, (size_t)size);
			used += (size_t)size;
		} else {
			used += (size_t)sprintf(out + used, "\\x%02x", e->held[0]);
			size = 1;
		}
		e->held_size -= (size_t)size;
		memmove(e->held, e->held + size, e->held_size);
	}
	return used;
}

int
ps_write_escaped(struct ps_escaper *escaper, int fd, const void *data, size_t size)
{
	char chunk[CHUNK_SIZE + MOST_FOR_A_BYTE];

	for (size_t done = 0; done < size;) {
		size_t used = 0;

		while (done < size && used < CHUNK_SIZE) {
			escaper->held[escaper->held_size++] = ((const unsigned char *)data)[done++];
			used += release(escaper, chunk + used);
		}
		if (ps_write_all(fd, chunk, used) < 0)
			return -1;
	}
	return 0;
}
