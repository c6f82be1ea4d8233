#include "io/codec/codec.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"

enum {
	CHUNK = 64 << 10
};

static const struct ps_codec *const codecs[] = {
	&ps_gzip_codec,
	&ps_zstd_codec,
};

struct inflater {
	struct ps_channel channel;
	struct ps_channel *inner;
	const struct ps_codec *codec;
	void *state;
	bool may_end;
	bool may_hold_more; /* the codec filled the last reader's buffer */
	uint64_t offset;
	struct ps_bytes in;
	unsigned char chunk[CHUNK];

	/* Only inflating can tell whether a read would wait, so a wait leaves its outcome here. */
	bool has_outcome;
	struct ps_error failure; /* or of kind 0 */
	struct ps_bytes out;
	unsigned char inflated[CHUNK];
};

const struct ps_codec *
ps_codec_of(struct ps_bytes head)
{
	for (size_t i = 0; i < PS_COUNT(codecs); i++)
		if (head.size >= codecs[i]->magic_size && codecs[i]->may_start(head))
			return codecs[i];
	return NULL;
}

bool
ps_codec_needs_more(struct ps_bytes head)
{
	for (size_t i = 0; i < PS_COUNT(codecs); i++)
		if (head.size < codecs[i]->magic_size && codecs[i]->may_start(head))
			return true;
	return false;
}

/* Return 1 if the codec has something to work on, or 0 at the end. */
static int
refill(struct inflater *f, const struct ps_cancel *cancel, struct ps_error *err)
{
	ssize_t got;

	if (f->in.at < f->in.size || f->may_hold_more)
		return 1;
	got = f->inner->read(f->inner, f->chunk, CHUNK, cancel, err);
	if (got < 0)
		return -1;
	if (got == 0 && !f->may_end)
		return ps_fail(err, "byte %" PRIu64 ": truncated: the %s data ends early",
		               f->offset, f->codec->name);
	f->in = ps_bytes_of(f->chunk, (size_t)got);
	return got > 0;
}

/* Inflate once; *size becomes the number of bytes, which may be 0.  Return 1, or 0 at the end. */
static int
inflate_some(struct inflater *f, void *data, size_t *size, const struct ps_cancel *cancel,
             struct ps_error *err)
{
	int status = refill(f, cancel, err);
	size_t capacity = *size, before = f->in.at;

	if (status <= 0)
		return status;
	status = f->codec->inflate(f->state, &f->in, data, size, err);
	f->offset += f->in.at - before;
	if (status < 0)
		return ps_fail_at(err, "byte %" PRIu64, f->offset);
	f->may_end = status > 0;
	f->may_hold_more = *size == capacity && !f->may_end;
	return 1;
}

static bool
wait_for_inflated(struct ps_channel *c, int64_t until_us, const struct ps_cancel *cancel)
{
	struct inflater *f = (struct inflater *)c;

	while (!f->has_outcome) {
		size_t size = sizeof f->inflated;
		int status;

		if (f->in.at == f->in.size && !f->may_hold_more &&
		    !f->inner->wait(f->inner, until_us, cancel))
			return false;
		status = inflate_some(f, f->inflated, &size, cancel, &f->failure);
		f->out = ps_bytes_of(f->inflated, status > 0 ? size : 0);
		f->has_outcome = status <= 0 || size > 0;
	}
	return true;
}

static ssize_t
read_outcome(struct inflater *f, void *data, size_t capacity, struct ps_error *err)
{
	size_t size = PS_MIN(capacity, f->out.size - f->out.at);

	if (f->failure.kind) {
		*err = f->failure;
		return -1;
	}
	memcpy(data, ps_get_array(&f->out, size, 1), size);
	f->has_outcome = size == 0 || f->out.at < f->out.size;
	return (ssize_t)size;
}

static ssize_t
read_inflated(struct ps_channel *c, void *data, size_t capacity, const struct ps_cancel *cancel,
              struct ps_error *err)
{
	struct inflater *f = (struct inflater *)c;
	size_t size;
	int status;

	if (f->has_outcome)
		return read_outcome(f, data, capacity, err);
	do {
		size = capacity;
		status = inflate_some(f, data, &size, cancel, err);
	} while (status > 0 && size == 0);
	return status > 0 ? (ssize_t)size : status;
}

static void
close_inflater(struct ps_channel *c)
{
	struct inflater *f = (struct inflater *)c;

	f->inner->close(f->inner);
	f->codec->destroy(f->state);
	free(f);
}

int
ps_codec_wrap(struct ps_channel **channel, const struct ps_codec *codec, struct ps_bytes head,
              struct ps_error *err)
{
	struct inflater *f = calloc(1, sizeof *f);

	if (!f || !(f->state = codec->create())) {
		free(f);
		return ps_fail_memory(err);
	}
	f->channel = (struct ps_channel){ .read = read_inflated, .close = close_inflater };
	f->inner = *channel;
	f->channel.wait = f->inner->wait ? wait_for_inflated : NULL;
	f->codec = codec;
	f->in = ps_bytes_of(memcpy(f->chunk, head.data, head.size), head.size);
	*channel = &f->channel;
	return 0;
}

uint64_t
ps_codec_offset(const struct ps_channel *channel)
{
	return ((const struct inflater *)channel)->offset;
}
