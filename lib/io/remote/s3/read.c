/* s3://.  A directory is the keys that start with its name and a slash. */
#include <stdlib.h>

#include "base/number.h"
#include "io/remote/range.h"
#include "io/remote/s3/s3.h"

#define RESULT "/ListBucketResult"

struct listing {
	struct ps_url *bucket;
	struct ps_buffer prefix, query, xml;
	struct ps_buffer token; /* of the next page */
	struct ps_dir_entries *entries;
	bool is_escaped, exists;
};

static int
check_s3(const struct ps_url *url, struct ps_error *err)
{
	static const char letters[] =
	    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

	if (url->login[0])
		return ps_fail(err, "keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
	if (!url->host[0] || url->host[strspn(url->host, letters)] || url->query[0])
		return ps_fail(err, "expected s3://BUCKET/KEY; a server of your own goes in "
		                    "AWS_ENDPOINT_URL");
	return 0;
}

/* A key that is the prefix itself only marks the directory. */
static int
add_entry(struct listing *l, const char *key, struct ps_object_info info, struct ps_error *err)
{
	char *copy = strdup(key), *name;
	int status = 0;

	if (!copy)
		return ps_fail_memory(err);
	if (l->is_escaped)
		ps_url_unescape(copy);
	l->exists = true;
	if (strncmp(copy, ps_buffer_text(&l->prefix), l->prefix.size) != 0) {
		status = ps_fail(err, "the listing holds a key from elsewhere");
	} else if (*(name = copy + l->prefix.size)) {
		if (info.is_directory)
			name[strlen(name) - 1] = '\0';
		status = ps_dir_entries_add(l->entries, name, info, err);
	}
	free(copy);
	return status;
}

static int
add_object(struct listing *l, const char *key, const char *size, const char *tag,
           struct ps_error *err)
{
	struct ps_object_info info = { .version = ps_range_version(tag) };

	if (!key[0] || !ps_parse_u64(size, size + strlen(size), &info.size))
		return ps_fail(err, "the listing lacks a key or a size");
	return add_entry(l, key, info, err);
}

static int
add_page(struct listing *l, struct ps_error *err)
{
	const char *key = "", *size = "", *tag = "";
	int status = 0;

	for (struct ps_xml_element e = { 0 }; status == 0 && ps_xml_next(&l->xml, &e);) {
		if (strcmp(e.path, RESULT "/Contents/Key") == 0) {
			key = e.text;
		} else if (strcmp(e.path, RESULT "/Contents/Size") == 0) {
			size = e.text;
		} else if (strcmp(e.path, RESULT "/Contents/ETag") == 0) {
			tag = e.text;
		} else if (strcmp(e.path, RESULT "/Contents") == 0) {
			status = add_object(l, key, size, tag, err);
			key = size = tag = "";
		} else if (strcmp(e.path, RESULT "/CommonPrefixes/Prefix") == 0) {
			status = add_entry(l, e.text,
			                   (struct ps_object_info){ .is_directory = true }, err);
		}
	}
	return status;
}

static void
make_query(struct listing *l)
{
	ps_buffer_clear(&l->query);
	if (l->token.size > 0) {
		ps_put_printf(&l->query, "continuation-token=");
		ps_url_put_escaped(&l->query, ps_buffer_text(&l->token), "");
		ps_put_printf(&l->query, "&");
	}
	ps_put_printf(&l->query, "delimiter=%%2F&encoding-type=url&list-type=2&prefix=");
	ps_url_put_escaped(&l->query, ps_buffer_text(&l->prefix), "");
	l->query.failed |= l->prefix.failed || l->token.failed;
}

/* Return 1 if there are more pages. */
static int
list_page(struct listing *l, struct ps_error *err)
{
	struct ps_s3_call call = { l->bucket, "GET", &l->query, .xml = &l->xml };
	const char *more, *token, *encoding;

	make_query(l);
	if (ps_s3_send(&call, err) < 0)
		return -1;
	more = ps_xml_find(&l->xml, RESULT "/IsTruncated");
	token = ps_xml_find(&l->xml, RESULT "/NextContinuationToken");
	encoding = ps_xml_find(&l->xml, RESULT "/EncodingType");
	l->is_escaped = encoding && strcmp(encoding, "url") == 0;
	if ((more ? add_page(l, err) : ps_fail(err, "the answer is not an S3 listing")) < 0)
		return -1;
	if (strcmp(more, "true") != 0)
		return 0;
	if (!token || !token[0] || strcmp(token, ps_buffer_text(&l->token)) == 0)
		return ps_fail(err, "the listing does not advance");
	ps_buffer_clear(&l->token);
	ps_put_printf(&l->token, "%s", token);
	return 1;
}

/* Return 1 if the directory has any entries, or a marker object. */
static int
list_s3(const struct ps_url *url, bool all, struct ps_dir_entries *entries, struct ps_error *err)
{
	struct listing l = { .bucket = ps_url_at(url, "/"), .entries = entries };
	int status = l.bucket ? 1 : ps_fail_memory(err);

	if (url->path[0])
		ps_put_printf(&l.prefix, "%s%s", url->path + 1, ps_url_slash(url));
	l.exists = l.prefix.size == 0;
	while (status > 0 && (all || entries->count < 2))
		status = list_page(&l, err);
	free(l.bucket);
	ps_buffer_free(&l.prefix);
	ps_buffer_free(&l.query);
	ps_buffer_free(&l.xml);
	ps_buffer_free(&l.token);
	return status < 0 ? -1 : l.exists;
}

static int
stat_directory(const struct ps_url *url, struct ps_object_info *info, struct ps_error *err)
{
	struct ps_dir_entries entries = { 0 };
	int found = list_s3(url, false, &entries, err);

	ps_dir_entries_free(&entries);
	*info = (struct ps_object_info){ .is_directory = true };
	return found;
}

/* By GET, since the response to a HEAD cannot say what is wrong.  A policy that allows only what
 * lies below a prefix denies the prefix as a key. */
static int
stat_s3(const struct ps_url *url, struct ps_object_info *info, struct ps_error *err)
{
	struct ps_s3_call call = { url, "GET", .range = { 0, 1 }, .info = info };
	struct ps_error ignored;

	if (!url->path[0] || !ps_url_slash(url)[0])
		return stat_directory(url, info, err);
	*info = (struct ps_object_info){ 0 };
	if (ps_s3_send(&call, err) == 0 || call.status == 416) /* 416: it has no first byte */
		return 1;
	if (strcmp(call.code, "NoSuchKey") == 0)
		return stat_directory(url, info, err);
	if (strcmp(call.code, "AccessDenied") == 0 && stat_directory(url, info, &ignored) > 0)
		return 1;
	return -1;
}

/* A listing gives the stored size.  Google and R2 inflate an object that is stored with
 * Content-Encoding: gzip, and ignore ranges on it, unless gzip is accepted. */
static int
get_s3(struct ps_http **out, const struct ps_object *object, struct ps_byte_range *bytes,
       const struct ps_cancel *cancel, struct ps_error *err)
{
	struct ps_s3_call call = { object->url, "GET", .accepts_gzip = !object->info.is_sequential,
		                   .range = ps_range_to_request(&object->info, *bytes),
		                   .retry.cancel = cancel };
	int status = ps_s3_send_once(out, &call, err);

	if (status == 0)
		return ps_range_check(*out, &object->info, bytes, err);
	return call.status == 416 || strcmp(call.code, "NoSuchKey") == 0 ? ps_fail_changed(err)
	                                                                 : status;
}

const struct ps_service ps_s3_service = {
	.check = check_s3,
	.stat = stat_s3,
	.list = list_s3,
	.get = get_s3,
};
