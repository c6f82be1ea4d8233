#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Names come from files and servers, and must neither break the line nor steer a terminal. */
static void
hide_controls(char *text)
{
	for (unsigned char *at = (unsigned char *)text; *at; at++) {
		if (at[0] == 0xc2 && at[1] >= 0x80 && at[1] < 0xa0) /* C1, in UTF-8 */
			at[0] = at[1] = '?';
		else if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			*at = '?';
	}
}

void
ps_error_set(struct ps_error *err, int kind, int cause, const char *format, ...)
{
	struct ps_error fresh = { .kind = kind }; /* an argument may be err->text itself */
	char reason[128];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
	va_end(arguments);
	hide_controls(fresh.text);
	*err = fresh;
	if (cause)
		ps_error_set(err, kind, 0, "%s: %s", err->text,
		             strerror_r(cause, reason, sizeof reason));
}

void
ps_error_place(struct ps_error *err, const char *format, ...)
{
	char place[sizeof err->text];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(place, sizeof place, format, arguments);
	va_end(arguments);
	ps_error_set(err, err->kind, 0, "%s: %s", place, err->text);
}
