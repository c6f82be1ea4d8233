#include "io/remote/range.h"

#include <strings.h>

#include "base/hash.h"
#include "base/number.h"

uint64_t
ps_range_version(const char *tag)
{
	tag += strncmp(tag, "W/", 2) == 0 ? 2 : 0;
	tag += tag[0] == '"';
	return tag[0] ? ps_hash(tag, strcspn(tag, "\""), 0) | 1 : 0;
}

static int
read_content_range(const char *text, struct ps_object_info *info, struct ps_byte_range *sent_range)
{
	text = ps_parse_after(ps_parse_after(text, "bytes ", &sent_range->start), "-",
	                      &sent_range->stop);
	info->is_sequential = info->is_unsized = text && strcmp(text, "/*") == 0;
	if ((!info->is_unsized && !ps_parse_after(text, "/", &info->size)) ||
	    sent_range->start > sent_range->stop ||
	    sent_range->stop >= (info->is_unsized ? UINT64_MAX : info->size))
		return -1;
	sent_range->stop++;
	return 0;
}

int
ps_range_read(const struct ps_http *h, struct ps_object_info *info,
              struct ps_byte_range *sent_range, struct ps_error *err)
{
	const char *tag = ps_http_header(h, "ETag");
	bool is_chunked = strcasestr(ps_http_header(h, "Transfer-Encoding"), "chunked");

	*info = (struct ps_object_info){ .version = ps_range_version(
		                             tag[0] ? tag : ps_http_header(h, "Last-Modified")) };
	if (strcasecmp(ps_http_header(h, "Content-Encoding"), "br") == 0) /* it has no magic */
		return ps_fail(err, "this is Brotli data; pipe it through brotli -dc");
	if (ps_http_status(h) == 206)
		return read_content_range(ps_http_header(h, "Content-Range"), info, sent_range) < 0
		           ? ps_fail(err, "the server's Content-Range makes no sense")
		           : 0;
	info->is_unsized =
	    is_chunked || !ps_parse_after(ps_http_header(h, "Content-Length"), "", &info->size);
	info->is_sequential = info->is_unsized || info->size > 0;
	info->is_unframed = info->is_unsized && !is_chunked;
	*sent_range = (struct ps_byte_range){ 0, info->is_unsized ? UINT64_MAX : info->size };
	return 0;
}

struct ps_byte_range
ps_range_to_request(const struct ps_object_info *info, struct ps_byte_range bytes)
{
	return info->is_sequential ? (struct ps_byte_range){ 0 } : bytes;
}

int
ps_range_check(const struct ps_http *h, const struct ps_object_info *wanted,
               struct ps_byte_range *bytes, struct ps_error *err)
{
	uint64_t start = bytes->start;
	bool is_part = ps_http_status(h) == 206;
	struct ps_object_info info;

	if (ps_range_read(h, &info, bytes, err) < 0)
		return -1;
	if (info.version != wanted->version ||
	    (info.size != wanted->size && !info.is_unsized && !wanted->is_unsized))
		return ps_fail_changed(err);
	if (wanted->is_unsized && info.is_unframed && !wanted->is_unframed)
		return ps_fail_unframed(err);
	if (!is_part)
		bytes->stop = wanted->is_unsized ? UINT64_MAX : wanted->size;
	if (bytes->start > start || bytes->stop <= start ||
	    (is_part && (wanted->is_unsized || bytes->stop > wanted->size)))
		return ps_fail(err, "the server sends other bytes than were asked for");
	return 0;
}
