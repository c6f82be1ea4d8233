/* Where URLs lead.  A service is one struct ps_service, and rows of the table in service.c.
 * Its errors leave the URL out; its callers add the name. */
#ifndef PS_IO_REMOTE_SERVICE_H
#define PS_IO_REMOTE_SERVICE_H

#include "io/remote/http/client.h"
#include "io/remote/url.h"

/* How the name of an object starts that stands beside files that are not all in place yet. */
#define PS_INCOMPLETE "_INCOMPLETE-"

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
	struct ps_object_info facts;
};

/* Zero it to start. */
struct ps_dir_entries {
	struct ps_dir_entry *items;
	size_t count, room;
};

/* One version of one file. */
struct ps_object {
	const struct ps_service *service;
	struct ps_url *url;
	struct ps_object_info facts;
};

struct ps_service {
	/* Refuse a URL of the wrong form, without asking a server. */
	int (*check)(const struct ps_url *url, struct ps_error *err);

	/* Return 1, or 0 if there is no such thing. */
	int (*look)(const struct ps_url *url, struct ps_object_info *facts, struct ps_error *err);

	/* Append what a directory holds, in any order.  NULL if there are no directories. */
	int (*list)(const struct ps_url *url, struct ps_dir_entries *entries, struct ps_error *err);

	/* Try once to start reading *span of this very version.  *span becomes what will come,
	 * which holds its first byte. */
	int (*get)(struct ps_http **out, const struct ps_object *object, struct ps_byte_range *span,
	           const struct ps_cancel *cancel, struct ps_error *err);

	const struct ps_uploader *writer; /* or NULL */
};

extern const struct ps_service ps_web_service, ps_hdfs_service, ps_s3_service;

/* Fill in the service and the URL, which the caller frees.  Errors name the URL. */
int ps_service_find(struct ps_object *object, const char *text, struct ps_error *err);

/* Append an entry with a copy of name. */
int ps_dir_entries_add(struct ps_dir_entries *entries, const char *name,
                       struct ps_object_info facts, struct ps_error *err);
void ps_dir_entries_free(struct ps_dir_entries *entries);

#define ps_fail_changed(err) ps_fail(err, "it changed while it was being read")
#define ps_fail_unframed(err)                                                                      \
	ps_fail(err, "the server does not mark the end, so a cut would go unseen; "                \
	             "compress the file, or download it first")

#endif
