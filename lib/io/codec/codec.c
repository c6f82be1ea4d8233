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
	_Atomic uint64_t offset;
	struct ps_bytes in;
	unsigned char chunk[CHUNK];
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
		               atomic_load(&f->offset), f->codec->name);
	f->in = ps_bytes_of(f->chunk, (size_t)got);
	return got > 0;
}

static ssize_t
read_inflated(struct ps_channel *c, void *data, size_t capacity, const struct ps_cancel *cancel,
              struct ps_error *err)
{
	struct inflater *f = (struct inflater *)c;
	int status;

	while ((status = refill(f, cancel, err)) > 0) {
		size_t size = capacity, before = f->in.at;

		status = f->codec->inflate(f->state, &f->in, data, &size, err);
		f->offset += f->in.at - before;
		if (status < 0)
			return ps_fail_at(err, "byte %" PRIu64, atomic_load(&f->offset));
		f->may_end = status > 0;
		f->may_hold_more = size == capacity && !f->may_end;
		if (size > 0)
			return (ssize_t)size;
	}
	return status;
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
	f->codec = codec;
	f->in = ps_bytes_of(memcpy(f->chunk, head.data, head.size), head.size);
	*channel = &f->channel;
	return 0;
}

uint64_t
ps_codec_offset(const struct ps_channel *channel)
{
	return atomic_load(&((const struct inflater *)channel)->offset);
}
