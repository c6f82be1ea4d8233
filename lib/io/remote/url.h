/* URLs: their parts, their names in messages, and building them. */
#ifndef PS_IO_REMOTE_URL_H
#define PS_IO_REMOTE_URL_H

#include "base/bytes.h"
#include "base/error.h"

/* One allocation, for free.  A part that is absent is "". */
struct ps_url {
	const char *scheme; /* in lower case */
	const char *login;  /* USER or USER:PASSWORD */
	const char *host;   /* with its port */
	const char *path;   /* as it was written, from its first slash */
	const char *query;
	const char *name; /* all of it, with *** for what may be secret */
};

bool ps_is_url(const char *path);

/* A port alone is no host. */
bool ps_url_has_host(const struct ps_url *url);

/* These return NULL when memory runs out.  The second copies url, but for its path. */
struct ps_url *ps_url_parse(const char *text);
struct ps_url *ps_url_at(const struct ps_url *url, const char *path_format, ...) PS_PRINTF(2);

/* The slash that must come between url's path and a name below it, or "". */
const char *ps_url_slash(const struct ps_url *url);

/* As ps_put_printf, but percent-encode all but the characters in spared. */
void ps_url_put_escaped(struct ps_buffer *text, const char *plain, const char *spared);

/* Undo the escapes of a query's value, in place. */
void ps_url_unescape(char *text);

/* A copy of a message or a shell command in which URLs are as ps_path_name shows them.
 * The caller frees it.  NULL if memory runs out. */
char *ps_hide_secrets(const char *text);

#endif
