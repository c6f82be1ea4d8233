#include "stat/print.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void
ps_put_printf(struct ps_buffer *out, const char *format, ...)
{
	va_list arguments;
	char *text;
	int size;

	va_start(arguments, format);
	size = vasprintf(&text, format, arguments);
	va_end(arguments);
	if (size < 0) {
		out->failed = true;
		return;
	}
	ps_put(out, text, (size_t)size);
	free(text);
}
