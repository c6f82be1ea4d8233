/* Telling gzip, zstd and unsupported formats by their first bytes, and inflating. */
#include "base/hash.h"
#include "fuzz.h"
#include "io/source.h"

#define MAX_BYTES (1 << 20)

/* A pipe that gives a few bytes at a time. */
struct trickle {
	struct ps_channel channel;
	struct ps_bytes bytes;
	size_t step;
};

static ssize_t
read_trickle(struct ps_channel *c, void *data, size_t size, const struct ps_cancel *cancel,
             struct ps_error *err)
{
	struct trickle *t = (struct trickle *)c;

	(void)cancel, (void)err;
	size = PS_MIN(PS_MIN(size, t->step), t->bytes.size - t->bytes.at);
	ps_copy(data, ps_get_array(&t->bytes, size, 1), size);
	return (ssize_t)size;
}

static void
close_trickle(struct ps_channel *c)
{
	(void)c;
}

static ssize_t
inflate_all(struct ps_bytes input, size_t step, uint64_t *hash)
{
	static char plain[MAX_BYTES];
	struct trickle t = { { .read = read_trickle, .close = close_trickle }, input, step };
	struct ps_error error = { 0 };
	struct ps_stream *stream;
	ssize_t size;

	if (checked(ps_stream_start(&stream, "input", &t.channel, NULL, &error), &error) < 0)
		return -1;
	size = checked((int)ps_stream_read(stream, plain, sizeof plain, &error), &error);
	ps_stream_close(stream);
	*hash = ps_hash(plain, (size_t)PS_MAX(size, 0), 0);
	return size;
}

void
fuzz_compressed(const char *name, struct ps_bytes input)
{
	uint64_t whole, trickled;

	(void)name;
	if (inflate_all(input, SIZE_MAX, &whole) >= 0 &&
	    inflate_all(input, 1 + input.size % 7, &trickled) >= 0 && whole != trickled)
		violation("the bytes depend on how they arrive");
}
