#include "io/remote/secrets.h"

#include <ctype.h>
#include <stdlib.h>

#include "io/remote/url.h"

#define SPACES " \t\r\n"

static bool
is_quote(char c)
{
	return c == '"' || c == '\'';
}

/* In doubt the URL is taken to go on, so that too much is hidden rather than too little. */
static const char *
find_end(const char *text, const char *start, const char *rest)
{
	const char *quote = start > text && is_quote(start[-1]) ? strchr(rest, start[-1]) : NULL;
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
