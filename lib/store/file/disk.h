/* The files of the state directory, behind an interface so that a simulation can fake them. */
#ifndef PS_STORE_FILE_DISK_H
#define PS_STORE_FILE_DISK_H

#include "base/bytes.h"
#include "base/error.h"

typedef bool ps_keep_fn(void *context, const char *name);

struct ps_disk {
	/* Replace a file whole, making its folder if need be. */
	int (*write)(struct ps_disk *disk, const char *path, struct ps_bytes data, bool sync,
	             struct ps_error *err);
	/* Make an earlier write survive the machine.  Return 1, or 0 if the file is gone. */
	int (*sync)(struct ps_disk *disk, const char *path, struct ps_error *err);
	/* Return 1, or 0 if there is no such file. */
	int (*read)(struct ps_disk *disk, const char *path, struct ps_buffer *out,
	            struct ps_error *err);
	/* Remove what it can of the folder's files, but for those to keep. */
	void (*prune)(struct ps_disk *disk, const char *folder, ps_keep_fn *keep, void *context);
};

struct ps_disk *ps_local_disk(void);

/* The envelope of a file: an 8-byte magic, a version, a body and a checksum. */
struct ps_envelope {
	const char *magic, *what;
	uint32_t version;
};

void ps_envelope_begin(const struct ps_envelope *envelope, struct ps_buffer *out);

/* Append the checksum, and return it. */
uint64_t ps_envelope_end(struct ps_buffer *out);

/* Check a file, and set *body to read what lies between its version and its checksum. */
int ps_envelope_open(const struct ps_envelope *envelope, const char *path,
                     const struct ps_buffer *file, struct ps_bytes *body, struct ps_error *err);

#endif
