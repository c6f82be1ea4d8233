#include "io/stream.h"

#include <stdlib.h>

#include "base/util.h"
#include "io/channel/channel.h"
#include "io/codec/codec.h"
#include "io/source.h"
#include "io/spool.h"

enum {
	MAX_LAYERS = 3
};

struct ps_stream {
	struct ps_channel *channel;
	const struct ps_cancel *cancel;
	const struct ps_channel *inflater; /* of the stored bytes, or NULL */
	atomic_int shares;
	bool ended;
	struct ps_error failure; /* of kind 0 until a read fails */
	uint64_t offset;
	size_t at, size; /* of the bytes that wait in the buffer */
	unsigned char buffer[PS_STREAM_PEEK];
	unsigned char first[PS_STREAM_PEEK]; /* so that a look at the start costs no request */
	size_t first_size;
	char name[];
};

static ssize_t
read_channel(struct ps_stream *s, void *data, size_t size, struct ps_error *err)
{
	ssize_t got = s->ended ? 0 : s->channel->read(s->channel, data, size, s->cancel, err);

	s->ended = got == 0;
	if (got < 0) {
		ps_error_place(err, "%s", s->name);
		s->failure = *err;
	}
	return got;
}

static int
fill(struct ps_stream *s, size_t size, struct ps_error *err)
{
	while (s->size < size && !s->ended) {
		ssize_t got;

		memmove(s->buffer, s->buffer + s->at, s->size);
		s->at = 0;
		got = read_channel(s, s->buffer + s->size, sizeof s->buffer - s->size, err);
		if (got < 0)
			return -1;
		s->size += (size_t)got;
	}
	return 0;
}

static struct ps_bytes
head_of(const struct ps_stream *s)
{
	return ps_bytes_of(s->buffer, s->size);
}

/* Wait for no more bytes than it takes to tell what they are. */
static int
read_head(struct ps_stream *s, struct ps_error *err)
{
	while (!s->ended &&
	       (ps_codec_needs_more(head_of(s)) || ps_unsupported_needs_more(head_of(s))))
		if (fill(s, s->size + 1, err) < 0)
			return -1;
	return 0;
}

static int
add_codec(struct ps_stream *s, const struct ps_codec *codec, struct ps_error *err)
{
	if (ps_codec_wrap(&s->channel, codec, head_of(s), err) < 0)
		return -1;
	if (!s->inflater)
		s->inflater = s->channel;
	s->size = 0;
	s->ended = false;
	return 0;
}

/* A web server may compress a file that is compressed already. */
static int
detect_format(struct ps_stream *s, struct ps_error *err)
{
	for (int layers = 0; read_head(s, err) == 0; layers++) {
		const struct ps_codec *codec = ps_codec_of(head_of(s));

		if (!codec)
			return ps_unsupported_check(s->name, head_of(s), err);
		if (layers == MAX_LAYERS)
			return ps_fail(err, "%s: compressed more than %d times over", s->name,
			               MAX_LAYERS);
		if (add_codec(s, codec, err) < 0)
			return ps_fail_at(err, "%s", s->name);
	}
	return -1;
}

int
ps_stream_start(struct ps_stream **out, const char *path, struct ps_channel *channel,
                const struct ps_cancel *cancel, struct ps_error *err)
{
	const char *name = ps_path_name(path);
	size_t capacity = strlen(name) + 1;
	struct ps_stream *s = calloc(1, sizeof *s + capacity);

	*out = NULL;
	if (!s) {
		channel->close(channel);
		return ps_fail_memory(err);
	}
	s->channel = channel;
	s->cancel = cancel;
	memcpy(s->name, name, capacity);
	if (detect_format(s, err) < 0) {
		ps_stream_close(s);
		return -1;
	}
	ps_copy(s->first, s->buffer, s->first_size = s->size);
	*out = s;
	return 0;
}

int
ps_stream_open(struct ps_stream **out, const char *path, struct ps_error *err)
{
	struct ps_channel *channel;

	*out = NULL;
	if (ps_channel_open(&channel, path, err) < 0)
		return -1;
	return ps_stream_start(out, path, channel, NULL, err);
}

int
ps_stream_convert(struct ps_stream *s, const char *encoding, struct ps_error *err)
{
	if (ps_iconv_wrap(&s->channel, encoding, head_of(s), err) < 0)
		return -1;
	s->size = 0;
	s->ended = false;
	return 0;
}

void
ps_stream_close(struct ps_stream *s)
{
	if (!s || s->shares-- > 0)
		return;
	s->channel->close(s->channel);
	free(s);
}

const char *
ps_stream_name(const struct ps_stream *s)
{
	return s->name;
}

int
ps_stream_peek(struct ps_stream *s, size_t size, struct ps_bytes *bytes, struct ps_error *err)
{
	if (fill(s, PS_MIN(size, sizeof s->buffer), err) < 0)
		return -1;
	*bytes = ps_bytes_of(s->buffer + s->at, PS_MIN(size, s->size));
	return 0;
}

ssize_t
ps_stream_read_some(struct ps_stream *s, void *data, size_t size, struct ps_error *err)
{
	if (s->size == 0 && size >= sizeof s->buffer) {
		ssize_t got = read_channel(s, data, size, err);

		s->offset += got > 0 ? (uint64_t)got : 0;
		return got;
	}
	if (fill(s, 1, err) < 0)
		return -1;
	size = PS_MIN(size, s->size);
	ps_copy(data, s->buffer + s->at, size);
	s->at += size;
	s->size -= size;
	s->offset += size;
	return (ssize_t)size;
}

ssize_t
ps_stream_read(struct ps_stream *s, void *data, size_t size, struct ps_error *err)
{
	size_t done = 0;

	while (done < size) {
		ssize_t got = ps_stream_read_some(s, (char *)data + done, size - done, err);

		if (got < 0)
			return -1;
		if (got == 0)
			break;
		done += (size_t)got;
	}
	return (ssize_t)done;
}

int64_t
ps_stream_measure(struct ps_stream *s, struct ps_error *err)
{
	if (!s->channel->read_at && ps_spool_wrap(&s->channel, head_of(s), s->cancel, err) < 0)
		return ps_fail_at(err, "%s", s->name);
	return (int64_t)s->channel->size;
}

bool
ps_stream_is_remote(const struct ps_stream *s)
{
	return s->channel->is_remote;
}

bool
ps_stream_can_read_at(const struct ps_stream *s, uint64_t end)
{
	return s->channel->read_at && !s->channel->is_remote && end <= s->channel->size;
}

struct ps_stream *
ps_stream_share(struct ps_stream *s)
{
	s->shares++;
	return s;
}

int
ps_stream_read_at(struct ps_stream *s, void *data, size_t size, uint64_t offset,
                  struct ps_error *err)
{
	if (s->channel->read_at(s->channel, data, size, offset, s->cancel, err) < 0)
		return ps_fail_at(err, "%s", s->name);
	return 0;
}

bool
ps_stream_wait(struct ps_stream *s, int64_t until_us)
{
	return s->size > 0 || s->ended || !s->channel->wait ||
	       s->channel->wait(s->channel, until_us, s->cancel);
}

uint64_t
ps_stream_offset(const struct ps_stream *s)
{
	return s->offset;
}

uint64_t
ps_stream_stored_offset(const struct ps_stream *s)
{
	return s->inflater ? ps_codec_offset(s->inflater) : s->offset;
}

int
ps_stream_seek(struct ps_stream *s, uint64_t offset, struct ps_error *err)
{
	if (!s->channel->seek)
		return ps_fail(err, "%s: cannot seek in a pipe or in compressed data", s->name);
	s->at = 0;
	s->size = offset == 0 ? s->first_size : 0;
	ps_copy(s->buffer, s->first, s->size);
	if (s->channel->seek(s->channel, offset + s->size, err) < 0)
		return ps_fail_at(err, "%s", s->name);
	s->offset = offset;
	s->ended = false;
	return 0;
}

void
ps_stream_expect(struct ps_stream *s, size_t size)
{
	s->channel->expected = size;
}

int
ps_stream_check(const struct ps_stream *s, struct ps_error *err)
{
	if (s->failure.kind)
		*err = s->failure;
	return s->failure.kind ? -1 : 0;
}
