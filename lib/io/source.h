/* Where bytes come from: this machine, or one of the services in service.h. */
#ifndef PS_IO_SOURCE_H
#define PS_IO_SOURCE_H

#include <stdbool.h>

#include "io/channel/cancel.h"
#include "io/stream.h"

/* Unbuffered bytes; the first member of a larger struct.  The stream adds its name to errors. */
struct ps_channel {
	/* What has arrived, up to size bytes; 0 at the end. */
	ssize_t (*read)(struct ps_channel *c, void *data, size_t size,
	                const struct ps_cancel *cancel, struct ps_error *err);
	int (*seek)(struct ps_channel *c, uint64_t offset, struct ps_error *err); /* or NULL */
	/* As ps_stream_wait; NULL where a read waits for nobody's next write. */
	bool (*wait)(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel);
	void (*close)(struct ps_channel *c);
	uint64_t size;    /* where there is a seek */
	uint64_t version; /* as a ps_file has it */
	size_t expected;  /* 0, or about how much the reader wants after each seek */
};

struct ps_file {
	char *path;        /* opens it as it was when listed, and holds no secret */
	uint64_t size;     /* 0 if a web server does not say */
	uint64_t identity; /* a hash of its full name, its size and its first bytes */
	uint64_t head;     /* a hash of those bytes alone */
	uint64_t version;  /* from its modification time or its server's tag; or 0 */
	uint64_t stamp;    /* equal only for one local file that nothing has touched since; or 0 */
	bool is_pipe;
	bool is_compressed; /* or, for another reason, can be read only from its start */
};

/* Zero it to start. */
struct ps_files {
	struct ps_file *items;
	size_t count, room;
};

struct ps_source {
	int (*list)(const char *path, struct ps_files *files, struct ps_error *err);
	int (*open)(struct ps_channel **out, const char *path, struct ps_error *err);
	bool (*includes)(const struct ps_files *files, const char *path);
};

extern const struct ps_source ps_local_source, ps_remote_source;

/* Hadoop and Spark leave _SUCCESS and .crc files beside the data. */
static inline bool
ps_name_is_hidden(const char *name)
{
	return name[0] == '.' || name[0] == '_';
}

/* Append the file at path, or those below it in sorted order. */
int ps_files_list(struct ps_files *files, const char *path, struct ps_error *err);

/* For sources: append file, with a copy of path. */
int ps_files_add(struct ps_files *files, const char *path, struct ps_file file,
                 struct ps_error *err);
void ps_files_free(struct ps_files *files);

/* Open a file that is no pipe, and fail if it is not as it was when listed. */
int ps_file_open(struct ps_channel **out, const struct ps_file *file, struct ps_error *err);

/* Whether writing to path, or to standard output for "-", would change one of the files. */
bool ps_files_include(const struct ps_files *files, const char *path);

/* How messages name a path: without the secrets that a URL may hold. */
const char *ps_path_name(const char *path);

/* Fail, as bad usage, if the option's path is a URL.  NULL is allowed. */
int ps_path_require_local(const char *option, const char *path, struct ps_error *err);

int ps_channel_open(struct ps_channel **out, const char *path, struct ps_error *err);

/* Make a stream of a channel, which it owns even on failure.  cancel is borrowed, or NULL. */
int ps_stream_start(struct ps_stream **out, const char *path, struct ps_channel *channel,
                    const struct ps_cancel *cancel, struct ps_error *err);

#endif
