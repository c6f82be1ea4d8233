/* URLs: their pieces, their names in messages, and building them. */
#ifndef PS_IO_REMOTE_URL_H
#define PS_IO_REMOTE_URL_H

#include "base/bytes.h"
#include "base/error.h"

/* One allocation, for free.  A piece that is absent is "". */
struct ps_url {
	const char *scheme; /* in lower case */
	const char *login;  /* USER or USER:PASSWORD */
	const char *host;   /* with its port */
	const char *path;   /* as it was written, from its first slash */
	const char *query;
	const char *name; /* all of it, with *** for what may be secret */
};

bool ps_is_url(const char *path);
bool ps_url_is_web(const struct ps_url *url);

/* These return NULL when memory runs out.  The second copies url, but for its path. */
struct ps_url *ps_url_parse(const char *text);
struct ps_url *ps_url_at(const struct ps_url *url, const char *path_format, ...) PS_PRINTF(2);

/* The slash that must come between url's path and a name below it, or "". */
const char *ps_url_slash(const struct ps_url *url);

/* As ps_put_printf, but percent-encode all but the characters in spared. */
void ps_url_put_escaped(struct ps_buffer *text, const char *plain, const char *spared);

/* Undo the escapes of a query's value, in place. */
void ps_url_unescape(char *text);

#endif
