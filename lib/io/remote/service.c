#include "io/remote/service.h"

#include <stdlib.h>

#include "base/util.h"
#include "io/remote/upload.h"

static const struct {
	const char *scheme;
	const struct ps_service *service;
	const struct ps_uploader *uploader;
} services[] = {
	{ "http", &ps_web_service, NULL },
	{ "https", &ps_web_service, NULL },
	{ "webhdfs", &ps_hdfs_service, &ps_hdfs_uploader },
	{ "swebhdfs", &ps_hdfs_service, &ps_hdfs_uploader },
	{ "s3", &ps_s3_service, &ps_s3_uploader },
	{ "s3a", &ps_s3_service, &ps_s3_uploader },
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
			object->uploader = services[i].uploader;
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
