#include "io/remote/url.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

bool
ps_is_url(const char *path)
{
	const char *mark = strstr(path, "://");

	return mark && mark > path && path + strspn(path, ALPHANUMERIC "+.:-") == mark + 1;
}

static bool
is_web(const char *scheme)
{
	return strcmp(scheme, "http") == 0 || strcmp(scheme, "https") == 0;
}

bool
ps_url_is_web(const struct ps_url *url)
{
	return is_web(url->scheme);
}

/* Elsewhere than on the web a question mark is a wildcard, unless NAME= follows it. */
static char *
find_query(char *text, const char *scheme)
{
	for (char *mark = text; (mark = strchr(mark, '?')); mark++) {
		size_t size = strspn(mark + 1, ALPHANUMERIC "._-");

		if (is_web(scheme) || (size > 0 && mark[1 + size] == '='))
			return mark;
	}
	return NULL;
}

/* Whether there is a colon in [text, end) that starts no port. */
static bool
has_stray_colon(const char *text, const char *end)
{
	const char *colon = memrchr(text, ':', (size_t)(end - text));

	return colon && end[-1] != ']' && colon + 1 + strspn(colon + 1, "0123456789") != end;
}

/* A password pasted in unescaped may hold a slash, and must still stay out of messages. */
static char *
find_login_end(char *text, const char *scheme)
{
	size_t size = strcspn(text, "/?");
	char *end = memrchr(text, '@', size);
	bool has_ports = strncmp(scheme, "s3", 2) != 0;

	if (!end && (has_ports ? has_stray_colon(text, text + size) : !!memchr(text, ':', size)))
		end = strrchr(text, '@');
	return end;
}

static struct ps_url *
assemble(const struct ps_url *from)
{
	const char *pieces[] = { from->scheme, from->login, from->host, from->path, from->query };
	bool is_secret = strchr(from->login, ':') || ps_url_is_web(from); /* a token may be alone */
	size_t room = 32, used = 0;
	struct ps_url *url;
	char *text;

	for (size_t i = 0; i < PS_COUNT(pieces); i++)
		room += 2 * strlen(pieces[i]);
	url = malloc(sizeof *url + room);
	if (!url)
		return NULL;
	text = (char *)(url + 1);
	for (size_t i = 0; i < PS_COUNT(pieces); i++) {
		size_t size = strlen(pieces[i]) + 1;

		pieces[i] = memcpy(text + used, pieces[i], size);
		used += size;
	}
	*url =
	    (struct ps_url){ pieces[0], pieces[1], pieces[2], pieces[3], pieces[4], text + used };
	snprintf(text + used, room - used, "%s://%s%s%s%s%s", from->scheme,
	         from->login[0] && is_secret ? "***" : from->login, from->login[0] ? "@" : "",
	         from->host, from->path, from->query[0] ? "?***" : "");
	return url;
}

/* Cut text, which has a spare byte at its end, into pieces. */
static struct ps_url
split(char *text)
{
	struct ps_url url = { .scheme = text, .login = "", .query = "" };
	char *rest = strstr(text, "://"), *mark;

	*rest = '\0';
	rest += strlen("://");
	for (char *at = text; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if ((mark = find_login_end(rest, url.scheme))) {
		url.login = rest;
		*mark = '\0';
		rest = mark + 1;
	}
	if (is_web(url.scheme))
		rest[strcspn(rest, "#")] = '\0';
	if ((mark = find_query(rest, url.scheme))) {
		memmove(mark + 2, mark + 1, strlen(mark));
		url.query = mark + 2;
		*mark = '\0';
	}
	mark = rest + strcspn(rest, "/");
	memmove(mark + 1, mark, strlen(mark) + 1);
	*mark = '\0';
	url.host = rest;
	url.path = mark + 1;
	return url;
}

struct ps_url *
ps_url_parse(const char *text)
{
	size_t size = strlen(text) + 1;
	char *copy = malloc(size + 1);
	struct ps_url pieces, *url;

	if (!copy)
		return NULL;
	pieces = split(memcpy(copy, text, size));
	url = assemble(&pieces);
	free(copy);
	return url;
}

struct ps_url *
ps_url_at(const struct ps_url *url, const char *path_format, ...)
{
	struct ps_url pieces = *url, *copy;
	va_list arguments;
	char *path;
	int size;

	va_start(arguments, path_format);
	size = vasprintf(&path, path_format, arguments);
	va_end(arguments);
	if (size < 0)
		return NULL;
	pieces.path = path;
	copy = assemble(&pieces);
	free(path);
	return copy;
}

const char *
ps_url_slash(const struct ps_url *url)
{
	return url->path[0] && url->path[strlen(url->path) - 1] == '/' ? "" : "/";
}

void
ps_url_put_escaped(struct ps_buffer *text, const char *plain, const char *spared)
{
	for (; *plain; plain++) {
		if (strchr(ALPHANUMERIC "-._~", *plain) || strchr(spared, *plain))
			ps_put_printf(text, "%c", *plain);
		else
			ps_put_printf(text, "%%%02X", (unsigned char)*plain);
	}
}

void
ps_url_unescape(char *text)
{
	char *to = text;

	for (; *text; text++) {
		if (text[0] == '%' && isxdigit((unsigned char)text[1]) &&
		    isxdigit((unsigned char)text[2])) {
			*to++ = (char)strtol((char[]){ text[1], text[2], '\0' }, NULL, 16);
			text += 2;
		} else {
			*to++ = (char)(*text == '+' ? ' ' : *text);
		}
	}
	*to = '\0';
}
