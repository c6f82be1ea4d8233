/* http:// and https://. */
#include <strings.h>

#include "io/remote/range.h"

static int
check_web(const struct ps_url *url, struct ps_error *err)
{
	return ps_url_has_host(url) ? 0 : ps_fail(err, "expected %s://HOST/PATH", url->scheme);
}

static int
fetch(struct ps_http **out, const struct ps_url *url, struct ps_byte_range range,
      const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_http_request request = { .method = "GET",
		                           .headers = { "Accept-Encoding: identity" },
		                           .range = range,
		                           .netrc = true,
		                           .cancel = cancel };
	struct ps_buffer text = { 0 };
	int status;

	*out = NULL;
	ps_put_printf(&text, "%s://%s%s%s%s%s%s", url->scheme, url->login, url->login[0] ? "@" : "",
	              url->host, url->path, url->query[0] ? "?" : "", url->query);
	request.url = ps_buffer_text(&text);
	status = text.failed ? ps_fail_memory(err) : ps_http_start(out, &request, err);
	if (status == 0)
		status = ps_http_follow(out, &request, err);
	ps_buffer_free(&text);
	return status;
}

static bool
has_contents(const struct ps_http *h)
{
	return ps_http_status(h) == 200 || ps_http_status(h) == 206;
}

/* Some servers call everything HTML, so the first byte must agree. */
static bool
is_html(struct ps_http *h)
{
	struct ps_error ignored;
	char first;

	return strncasecmp(ps_http_header(h, "Content-Type"), "text/html", 9) == 0 &&
	       ps_http_read(h, &first, 1, NULL, &ignored) == 1 && first == '<';
}

static int
read_info(struct ps_http *h, const struct ps_url *url, struct ps_object_info *info,
          struct ps_error *err)
{
	struct ps_byte_range sent_range;

	*info = (struct ps_object_info){ 0 };
	if (ps_http_status(h) == 416) /* it has no first byte */
		return 1;
	if (ps_http_status(h) == 404 && strchr(url->path, '*'))
		return ps_fail(err, "not found; a web server has no wildcards, so name each file");
	if (!has_contents(h))
		return ps_http_fail_status(h, err);
	if (is_html(h))
		return ps_fail(err, "this is a web page, not data; give the URL of each file");
	return ps_range_read(h, info, &sent_range, err) < 0 ? -1 : 1;
}

/* By GET, since a signed URL is good for one method only. */
static int
stat_web(const struct ps_url *url, struct ps_object_info *info, struct ps_error *err)
{
	struct ps_retry retry = { 0 };
	struct ps_http *h;
	int status;

	do {
		status = fetch(&h, url, (struct ps_byte_range){ 0, 1 }, NULL, err);
		if (status == 0)
			status = read_info(h, url, info, err);
		ps_http_end(&h);
	} while (ps_retry(&retry, &status, err));
	return status;
}

static int
get_web(struct ps_http **out, const struct ps_object *object, struct ps_byte_range *bytes,
        const struct ps_cancel *cancel, struct ps_error *err)
{
	int status =
	    fetch(out, object->url, ps_range_to_request(&object->info, *bytes), cancel, err);

	if (status < 0)
		return status;
	if (has_contents(*out))
		return ps_range_check(*out, &object->info, bytes, err);
	return ps_http_status(*out) == 416 ? ps_fail_changed(err) : ps_http_fail_status(*out, err);
}

const struct ps_service ps_web_service = { .check = check_web, .stat = stat_web, .get = get_web };
