/* Reading bytes from a file, a pipe or a URL, inflated if compressed.  Errors name the stream. */
#ifndef PS_IO_STREAM_H
#define PS_IO_STREAM_H

#include "io/channel/channel.h"

struct ps_stream;

/* "-" is standard input.  A pipe of no bytes is an error: its writer has failed. */
int ps_stream_open(struct ps_stream **out, const char *path, struct ps_error *err);

/* Make a stream of a channel, which it owns even on failure.  cancel is borrowed, or NULL. */
int ps_stream_start(struct ps_stream **out, const char *path, struct ps_channel *channel,
                    const struct ps_cancel *cancel, struct ps_error *err);

/* From here on give UTF-8 for text in this encoding, whose name is borrowed.  Nothing has been
 * taken, and the stream can no longer seek. */
int ps_stream_convert(struct ps_stream *s, const char *encoding, struct ps_error *err);

/* NULL is allowed. */
void ps_stream_close(struct ps_stream *s);

/* The path, or "standard input". */
const char *ps_stream_name(const struct ps_stream *s);

/* Borrow the next size bytes, at most PS_STREAM_PEEK, without taking them; fewer at the end. */
int ps_stream_peek(struct ps_stream *s, size_t size, struct ps_bytes *bytes, struct ps_error *err);

/* Read size bytes and return their number, which is less only at the end. */
ssize_t ps_stream_read(struct ps_stream *s, void *data, size_t size, struct ps_error *err);

/* Read what has arrived, up to size bytes; 0 at the end. */
ssize_t ps_stream_read_some(struct ps_stream *s, void *data, size_t size, struct ps_error *err);

/* Let ps_stream_read_at reach every byte, by copying a pipe or compressed data if need be, and
 * return how many there are.  Nothing has been taken, and nothing can be after. */
int64_t ps_stream_measure(struct ps_stream *s, struct ps_error *err);

/* Whether a read waits for a server. */
bool ps_stream_is_remote(const struct ps_stream *s);

/* Whether the bytes before this offset are a local file's, and can be read with the next two. */
bool ps_stream_can_read_at(const struct ps_stream *s, uint64_t end);

/* Return s, which then stays open until it is closed once more. */
struct ps_stream *ps_stream_share(struct ps_stream *s);

/* Read exactly size bytes, and leave the stream as it is.  Any thread may, at any time. */
int ps_stream_read_at(struct ps_stream *s, void *data, size_t size, uint64_t offset,
                      struct ps_error *err);

/* Return whether a read would return at once, or has come to by this time of ps_now_us. */
bool ps_stream_wait(struct ps_stream *s, int64_t until_us);

/* Where the next byte lies, after inflating. */
uint64_t ps_stream_offset(const struct ps_stream *s);

/* The same before inflating, roughly. */
uint64_t ps_stream_stored_offset(const struct ps_stream *s);

/* Fails on a pipe and on a compressed file. */
int ps_stream_seek(struct ps_stream *s, uint64_t offset, struct ps_error *err);

/* Say that the reads after each seek will be of about so many bytes. */
void ps_stream_expect(struct ps_stream *s, size_t size);

/* Fail if a read has, even if its caller went on. */
int ps_stream_check(const struct ps_stream *s, struct ps_error *err);

#endif
