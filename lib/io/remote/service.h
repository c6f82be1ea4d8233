/* The back ends for URLs.  Each is a struct ps_service, and rows of the table in service.c.
 * Its errors leave the URL out; its callers add the name. */
#ifndef PS_IO_REMOTE_SERVICE_H
#define PS_IO_REMOTE_SERVICE_H

#include "io/channel/file-list.h"
#include "io/remote/http/client.h"
#include "io/remote/url.h"

struct ps_object_info {
	uint64_t size;
	uint64_t version; /* differs once the contents do; 0 if the server gives nothing to go by */
	bool is_directory;
	bool is_sequential; /* it can be read only from its start */
	bool is_unsized;
	bool is_unframed; /* it ends where the connection does, so a cut goes unseen */
};

struct ps_dir_entry {
	char *name;
	struct ps_object_info info;
};

/* Zero it to start. */
struct ps_dir_entries {
	struct ps_dir_entry *items;
	size_t count, capacity;
};

/* One version of one file. */
struct ps_object {
	const struct ps_service *service;
	const struct ps_uploader *uploader; /* NULL if the service can only be read */
	struct ps_url *url;
	struct ps_object_info info;
};

struct ps_service {
	/* Refuse a URL of the wrong form, without asking a server. */
	int (*check)(const struct ps_url *url, struct ps_error *err);

	/* Return 1, or 0 if there is no such thing. */
	int (*stat)(const struct ps_url *url, struct ps_object_info *info, struct ps_error *err);

	/* Append a directory's entries, in any order: all, or enough to tell that there are two.
	 * Return 0 or more.  NULL if there are no directories. */
	int (*list)(const struct ps_url *url, bool all, struct ps_dir_entries *entries,
	            struct ps_error *err);

	/* Try once to start reading *bytes of this very version.  *bytes becomes what will come,
	 * which holds its first byte. */
	int (*get)(struct ps_http **out, const struct ps_object *object,
	           struct ps_byte_range *bytes, const struct ps_cancel *cancel,
	           struct ps_error *err);
};

extern const struct ps_service ps_web_service, ps_hdfs_service, ps_s3_service;

/* Fill in the service and the URL, which the caller frees.  Errors name the URL. */
int ps_service_find(struct ps_object *object, const char *text, struct ps_error *err);

#define ps_fail_unframed(err)                                                                      \
	ps_fail(err, "the server does not mark the end, so a cut would go unseen; "                \
	             "compress the file, or download it first")

/* A channel of the bytes from offset on.  It asks for first_size bytes, and then for ever more at
 * a time, so a reader that stops early has cost little.  object is borrowed. */
int ps_download_open(struct ps_channel **out, const struct ps_object *object, uint64_t offset,
                     uint64_t first_size, struct ps_error *err);

#endif
