/* Lists of input files, and the two sources that make them and open their files as channels. */
#ifndef PS_IO_CHANNEL_FILE_LIST_H
#define PS_IO_CHANNEL_FILE_LIST_H

#include "base/array.h"
#include "io/channel/channel.h"

/* The prefix of a marker's name.  It stands in a directory until all the files are in place. */
#define PS_INCOMPLETE "_INCOMPLETE-"

struct ps_file {
	char *path;        /* opens it as it was when listed, and holds no secret */
	uint64_t size;     /* 0 if a web server does not say */
	uint64_t identity; /* a hash of its full name, its size and its first bytes */
	uint64_t head;     /* a hash of those bytes alone */
	uint64_t version;  /* from its modification time or its server's tag; or 0 */
	uint64_t stamp;    /* equal only for one local file that nothing has touched since; or 0 */
	bool is_pipe;
	bool is_compressed; /* or, for another reason, can be read only from its start */
	bool is_parquet;
};

/* Zero it to start. */
struct ps_files {
	struct ps_file *items;
	size_t count, capacity;
};

struct ps_source {
	int (*list)(const char *path, struct ps_files *files, struct ps_error *err);
	int (*open)(struct ps_channel **out, const char *path, struct ps_error *err);
	bool (*includes)(const struct ps_files *files, const char *path);
};

extern const struct ps_source ps_local_source, ps_remote_source;

/* Hadoop and Spark leave _SUCCESS and .crc files beside the data, but a partition's key may start
 * so too. */
static inline bool
ps_name_is_hidden(const char *name)
{
	return name[0] == '.' || (name[0] == '_' && !strchr(name, '='));
}

/* Delta Lake keeps the files of deleted rows beside the others, and only this log tells which. */
#define PS_DELTA_LOG "_delta_log"
#define PS_DELTA_ADVICE                                                                            \
	"this is a Delta Lake table, whose files may hold old rows; export it, or name its "       \
	"present files"

/* Append file, with a copy of path. */
static inline int
ps_files_add(struct ps_files *files, const char *path, struct ps_file file, struct ps_error *err)
{
	if (PS_RESERVE(files->items, files->capacity, files->count + 1) < 0 ||
	    !(file.path = strdup(path)))
		return ps_fail_memory(err);
	files->items[files->count++] = file;
	return 0;
}

static inline const char *
ps_local_name(const char *path)
{
	return strcmp(path, "-") == 0 ? "standard input" : path;
}

#endif
