/* URLs, the AWS files, and the answers of WebHDFS and S3.  The calls of io/remote/http/client.h are
 * defined here, in place of the library's, so libcurl is never loaded. */
#include <stdlib.h>

#include "fuzz.h"
#include "io/remote/directory.h"
#include "io/remote/s3/s3.h"
#include "io/remote/url.h"

#define SECRET "sesame"

/* An answer is a status, "Name: value" lines, an empty line and a body; a form feed ends it. */
struct ps_http {
	char *text;
	const char *body, *end;
};

static struct ps_bytes answers;

int
ps_http_start(struct ps_http **out, const struct ps_http_request *request, struct ps_error *err)
{
	struct ps_bytes rest = rest_of(answers);
	const unsigned char *end = memchr(rest.data, '\f', rest.size);
	size_t size = end ? (size_t)(end - rest.data) : rest.size;
	struct ps_http *h;
	char *gap;

	if (strpbrk(request->url, " \r\n"))
		violation("a request's URL is not escaped: %s", request->url);
	for (size_t i = 0; i < PS_COUNT(request->headers); i++)
		if (request->headers[i] && strstr(request->headers[i], SECRET))
			violation("a header holds the secret key: %s", request->headers[i]);
	if (rest.size == 0)
		return ps_fail(err, "the server has gone");
	answers.at += size + (end != NULL);
	h = *out = allocate(1, sizeof *h);
	h->text = memcpy(allocate(size + 1, 1), rest.data, size);
	h->end = h->text + size;
	gap = strstr(h->text, "\n\n");
	h->body = gap ? gap + 2 : h->end;
	for (char *at = h->text; at < h->body; at++)
		if (*at == '\n' || *at == '\r')
			*at = '\0';
	return 0;
}

int
ps_http_follow(struct ps_http **h, const struct ps_http_request *request, struct ps_error *err)
{
	(void)h, (void)request, (void)err;
	return 0;
}

void
ps_http_end(struct ps_http **h)
{
	if (*h)
		free((*h)->text);
	free(*h);
	*h = NULL;
}

int
ps_http_status(const struct ps_http *h)
{
	return (int)(strtoul(h->text, NULL, 10) % 1000);
}

const char *
ps_http_header(const struct ps_http *h, const char *name)
{
	size_t size = strlen(name);

	for (const char *line = h->text; line < h->body; line += strlen(line) + 1)
		if (strncmp(line, name, size) == 0 && strncmp(line + size, ": ", 2) == 0)
			return line + size + 2;
	return "";
}

ssize_t
ps_http_read(struct ps_http *h, void *data, size_t size, const struct ps_cancel *cancel,
             struct ps_error *err)
{
	(void)h, (void)data, (void)size, (void)cancel, (void)err;
	violation("a listing reads a file");
}

int
ps_http_body(struct ps_http *h, struct ps_bytes *body, const struct ps_cancel *cancel,
             struct ps_error *err)
{
	(void)cancel, (void)err;
	*body = ps_bytes_of(h->body, (size_t)(h->end - h->body));
	return 0;
}

int
ps_http_fail_status(const struct ps_http *h, struct ps_error *err)
{
	return ps_fail(err, "HTTP %d", ps_http_status(h));
}

void
ps_http_fail_message(struct ps_error *err, const char *kind, const char *words, const char *secret)
{
	(void)secret;
	(void)ps_fail(err, "%zu bytes of a refusal", strlen(kind) + strlen(words));
}

static int
visit(void *context, const struct ps_object *object, struct ps_error *err)
{
	(void)err;
	if (strncmp(object->url->name, context, strlen(context)) != 0)
		violation("%s is not below %s", object->url->name, (char *)context);
	return 0;
}

/* The settings come from here alone, and no file of the user's is read. */
static void
isolate(void)
{
	static const char *empty;

	if (empty)
		return;
	empty = put_file(LABEL_FILE, bytes_of_text(""));
	clearenv();
	setenv("AWS_SHARED_CREDENTIALS_FILE", empty, 1);
	setenv("AWS_CONFIG_FILE", empty, 1);
	setenv("AWS_ACCESS_KEY_ID", "key", 1);
	setenv("AWS_SECRET_ACCESS_KEY", SECRET, 1);
	setenv("HADOOP_USER_NAME", "ann", 1);
	setenv("PS_REMOTE_RETRIES", "1", 1);
}

/* The first byte chooses the path; the answers follow. */
void
fuzz_listing(const char *name, struct ps_bytes input)
{
	static const char *const paths[] = { "", "/", "/*", "/{a,b*}/[a-c]?" };
	struct ps_error error = { 0 };
	struct ps_object top;
	char base[32], url[64];

	isolate();
	snprintf(base, sizeof base, "%s://nowhere.invalid/d", name);
	snprintf(url, sizeof url, "%s%s", base, paths[ps_get_u8(&input) % PS_COUNT(paths)]);
	answers = input;
	if (ps_service_find(&top, url, &error) < 0)
		violation("%s", error.text);
	checked(ps_walk(&top, visit, base, &error), &error);
	free(top.url);
}

/* The input is both of the AWS files. */
void
fuzz_aws(const char *name, struct ps_bytes input)
{
	const char *path = put_file(ROWS_FILE, input);
	struct ps_url *url = must(ps_url_parse("s3://bucket/key"));
	struct ps_buffer address = { 0 };
	struct ps_error error = { 0 };
	struct ps_aws aws;

	(void)name;
	clearenv();
	setenv("AWS_SHARED_CREDENTIALS_FILE", path, 1);
	setenv("AWS_CONFIG_FILE", path, 1);
	if (checked(ps_aws_load(&aws, &error), &error) == 0) {
		struct ps_object object;

		ps_aws_put_address(&address, &aws, url);
		if (!ps_is_url(ps_buffer_text(&address)) ||
		    ps_service_find(&object, ps_buffer_text(&address), &error) < 0)
			violation("the address is %s", ps_buffer_text(&address));
		free(object.url);
	}
	ps_aws_free(&aws);
	ps_buffer_free(&address);
	free(url);
}

static void
check_hidden(const char *text)
{
	struct ps_url *url = must(ps_url_parse(text));

	if (strstr(url->name, SECRET))
		violation("the name of %s is %s", text, url->name);
	free(url);
}

/* The input is tried as a URL, and as the rest of one that holds a secret. */
void
fuzz_url(const char *name, struct ps_bytes input)
{
	char *text = must(strndup((const char *)input.data, input.size));
	struct ps_buffer url = { 0 };
	struct ps_error error = { 0 };
	struct ps_object object;

	(void)name;
	free(must(ps_hide_secrets(text)));
	if (ps_is_url(text) && checked(ps_service_find(&object, text, &error), &error) == 0)
		free(object.url);
	if (!strstr(text, SECRET)) {
		ps_put_printf(&url, "https://ann:" SECRET "@%s", text);
		check_hidden(ps_buffer_text(&url));
		ps_buffer_clear(&url);
		ps_put_printf(&url, "webhdfs://host/%s?delegation=" SECRET, text);
		check_hidden(ps_buffer_text(&url));
	}
	ps_buffer_free(&url);
	free(text);
}
