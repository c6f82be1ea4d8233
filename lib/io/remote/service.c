#include "io/remote/service.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/util.h"

static const struct {
	const char *scheme;
	const struct ps_service *service;
} services[] = {
	{ "http", &ps_web_service },     { "https", &ps_web_service },
	{ "webhdfs", &ps_hdfs_service }, { "swebhdfs", &ps_hdfs_service },
	{ "s3", &ps_s3_service },        { "s3a", &ps_s3_service },
};

static int
refuse_scheme(const struct ps_url *url, struct ps_error *err)
{
	const char *port = strrchr(url->host, ':');
	int size =
	    (int)(port && !strchr(port, ']') ? (size_t)(port - url->host) : strlen(url->host));

	if (strcmp(url->scheme, "hdfs") == 0)
		return ps_fail(err,
		               "HDFS is reached through the NameNode's HTTP port; "
		               "try webhdfs://%.*s%s:9870%s",
		               size, url->host, size ? "" : "NAMENODE", url->path);
	if (strcmp(url->scheme, "file") == 0)
		return ps_fail(err, "give the path alone: %s", url->path);
	return ps_fail(err, "not a known kind of URL; use http, https, webhdfs, swebhdfs, s3 "
	                    "or a pipe");
}

static int
choose(struct ps_object *object, struct ps_error *err)
{
	for (size_t i = 0; i < PS_COUNT(services); i++) {
		if (strcmp(object->url->scheme, services[i].scheme) == 0) {
			object->service = services[i].service;
			return object->service->check(object->url, err);
		}
	}
	return refuse_scheme(object->url, err);
}

int
ps_service_find(struct ps_object *object, const char *text, struct ps_error *err)
{
	*object = (struct ps_object){ .url = ps_url_parse(text) };
	if (!object->url)
		return ps_fail_memory(err);
	if (choose(object, err) == 0)
		return 0;
	ps_error_place(err, "%s", object->url->name);
	free(object->url);
	object->url = NULL;
	return -1;
}

int
ps_dir_entries_add(struct ps_dir_entries *entries, const char *name, struct ps_object_info facts,
                   struct ps_error *err)
{
	struct ps_dir_entry entry = { .facts = facts };

	if (PS_RESERVE(entries->items, entries->room, entries->count + 1) < 0 ||
	    !(entry.name = strdup(name)))
		return ps_fail_memory(err);
	entries->items[entries->count++] = entry;
	return 0;
}

void
ps_dir_entries_free(struct ps_dir_entries *entries)
{
	for (size_t i = 0; i < entries->count; i++)
		free(entries->items[i].name);
	free(entries->items);
	*entries = (struct ps_dir_entries){ 0 };
}
