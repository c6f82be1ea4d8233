/* The unbuffered bytes under a stream.  A file, a URL, a codec and a thread are each a channel. */
#ifndef PS_IO_CHANNEL_CHANNEL_H
#define PS_IO_CHANNEL_CHANNEL_H

#include "base/bytes.h"
#include "io/channel/cancel.h"

#define PS_STREAM_PEEK 4096

/* The first member of a larger struct.  The stream adds its name to errors. */
struct ps_channel {
	/* What has arrived, up to size bytes; 0 at the end. */
	ssize_t (*read)(struct ps_channel *c, void *data, size_t size,
	                const struct ps_cancel *cancel, struct ps_error *err);
	int (*seek)(struct ps_channel *c, uint64_t offset, struct ps_error *err); /* or NULL */
	/* As ps_stream_read_at; or NULL. */
	int (*read_at)(struct ps_channel *c, void *data, size_t size, uint64_t offset,
	               const struct ps_cancel *cancel, struct ps_error *err);
	/* As ps_stream_wait; NULL where a read waits for nobody's next write. */
	bool (*wait)(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel);
	void (*close)(struct ps_channel *c);
	uint64_t size;    /* where there is a seek or a read_at */
	uint64_t version; /* as a ps_file has it */
	size_t expected;  /* 0, or about how much the reader wants after each seek */
	bool is_remote;
};

#define ps_fail_changed(err) ps_fail(err, "it changed while it was being read")

/* Replace *channel with one that owns it, reads it ahead on a thread, and cannot seek.
 * On failure it is left as it was. */
int ps_read_ahead_wrap(struct ps_channel **channel, struct ps_error *err);

#endif
