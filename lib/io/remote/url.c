#include "io/remote/url.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
#define SPACES " \t\r\n"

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
	const char *parts[] = { from->scheme, from->login, from->host, from->path, from->query };
	bool is_secret =
	    strchr(from->login, ':') || is_web(from->scheme); /* a token may be alone */
	size_t capacity = 32, used = 0;
	struct ps_url *url;
	char *text;

	for (size_t i = 0; i < PS_COUNT(parts); i++)
		capacity += 2 * strlen(parts[i]);
	url = malloc(sizeof *url + capacity);
	if (!url)
		return NULL;
	text = (char *)(url + 1);
	for (size_t i = 0; i < PS_COUNT(parts); i++) {
		size_t size = strlen(parts[i]) + 1;

		parts[i] = memcpy(text + used, parts[i], size);
		used += size;
	}
	*url = (struct ps_url){ parts[0], parts[1], parts[2], parts[3], parts[4], text + used };
	snprintf(text + used, capacity - used, "%s://%s%s%s%s%s", from->scheme,
	         from->login[0] && is_secret ? "***" : from->login, from->login[0] ? "@" : "",
	         from->host, from->path, from->query[0] ? "?***" : "");
	return url;
}

/* Cut text, which has a spare byte at its end, into parts. */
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
	struct ps_url parts, *url;

	if (!copy)
		return NULL;
	parts = split(memcpy(copy, text, size));
	url = assemble(&parts);
	free(copy);
	return url;
}

struct ps_url *
ps_url_at(const struct ps_url *url, const char *path_format, ...)
{
	struct ps_url parts = *url, *copy;
	va_list arguments;
	char *path;
	int size;

	va_start(arguments, path_format);
	size = vasprintf(&path, path_format, arguments);
	va_end(arguments);
	if (size < 0)
		return NULL;
	parts.path = path;
	copy = assemble(&parts);
	free(path);
	return copy;
}

bool
ps_url_has_host(const struct ps_url *url)
{
	return url->host[0] && url->host[0] != ':';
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

/* In doubt the URL is taken to go on, so that too much is hidden rather than too little. */
static const char *
find_end(const char *text, const char *start, const char *rest)
{
	const char *quote =
	    start > text && strchr("\"'", start[-1]) ? strchr(rest, start[-1]) : NULL;
	const char *end = quote ? quote : rest;

	while (*end && !strchr(SPACES, *end))
		end += end[0] == '\\' && end[1] ? 2 : 1;
	while (end > rest && strchr("\"':;)", end[-1]))
		end--;
	return end;
}

static void
put_url(struct ps_buffer *out, const char *start, const char *end)
{
	char *text = strndup(start, (size_t)(end - start));
	struct ps_url *url = text ? ps_url_parse(text) : NULL;

	/* In a message, a line's number may follow a query that is hidden already. */
	if (!url)
		out->failed = true;
	else if (strstr(url->name, "***") && strncmp(url->query, "***", 3) != 0)
		ps_put_printf(out, "%s", url->name);
	else
		ps_put_printf(out, "%s", text);
	free(url);
	free(text);
}

char *
ps_hide_secrets(const char *text)
{
	struct ps_buffer out = { 0 };
	const char *done = text;

	for (const char *mark; (mark = strstr(done, "://"));) {
		const char *start = mark, *end;

		while (start > done && isalnum((unsigned char)start[-1]))
			start--;
		end = find_end(text, start, mark + strlen("://"));
		ps_put(&out, done, (size_t)(start - done));
		put_url(&out, start, end);
		done = end;
	}
	ps_put_printf(&out, "%s", done);
	if (!out.failed)
		return (char *)out.data;
	ps_buffer_free(&out);
	return NULL;
}
