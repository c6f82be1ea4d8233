/* Writing to a terminal, which text from inputs, names and servers must not control. */
#ifndef PS_IO_ESCAPE_H
#define PS_IO_ESCAPE_H

#include <stddef.h>

/* Zero it to start. */
struct ps_escaper {
	unsigned char pending[4]; /* a character whose end has yet to come */
	size_t pending_size;
};

/* As ps_write_all, but write \xNN for each byte of a control character, tab and line feed apart,
 * and for each byte that is not UTF-8. */
int ps_write_escaped(struct ps_escaper *escaper, int fd, const void *data, size_t size);

#endif
