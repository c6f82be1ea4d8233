/* Text in another encoding, as UTF-8. */
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/codec/codec.h"

enum {
	CHUNK = 64 << 10
};

struct converter {
	struct ps_channel channel;
	struct ps_channel *inner;
	const char *encoding;
	iconv_t state;
	bool ended;
	bool is_invalid; /* raw starts with what is no character */
	uint64_t offset; /* of raw's first byte */
	size_t raw_size, text_at, text_size;
	char raw[CHUNK], text[CHUNK];
};

static int
open_state(iconv_t *state, const char *encoding, struct ps_error *err)
{
	/* An empty name means the locale's, and a slash brings options that hide errors. */
	if (encoding[0] && !strchr(encoding, '/') &&
	    (intptr_t)(*state = iconv_open("UTF-8", encoding)) != -1)
		return 0;
	return ps_fail_usage(err, "--encoding \"%.64s\": expected a name that iconv -l lists",
	                     encoding);
}

int
ps_iconv_check(const char *encoding, struct ps_error *err)
{
	iconv_t state;

	return open_state(&state, encoding, err) < 0 ? -1 : iconv_close(state);
}

/* Return whether there is text to give.  At the end, iconv may still hold a character back. */
static bool
convert(struct converter *c)
{
	char *from = c->raw, *to = c->text;
	char **in = c->ended && c->raw_size == 0 ? NULL : &from;
	size_t capacity = CHUNK;

	if (c->text_at < c->text_size)
		return true;
	c->is_invalid =
	    iconv(c->state, in, &c->raw_size, &to, &capacity) == (size_t)-1 && errno == EILSEQ;
	c->offset += (uint64_t)(from - c->raw);
	memmove(c->raw, from, c->raw_size);
	c->text_at = 0;
	c->text_size = CHUNK - capacity;
	return c->text_size > 0;
}

static ssize_t
read_converted(struct ps_channel *channel, void *data, size_t size, const struct ps_cancel *cancel,
               struct ps_error *err)
{
	struct converter *c = (struct converter *)channel;

	while (!convert(c)) {
		ssize_t got;

		if (c->is_invalid || (c->ended && c->raw_size > 0))
			return ps_fail(err, "byte %" PRIu64 ": %s %s; is --encoding right?",
			               c->offset,
			               c->ended ? "truncated within a character of" : "this is not",
			               c->encoding);
		if (c->ended)
			return 0;
		got = c->inner->read(c->inner, c->raw + c->raw_size, CHUNK - c->raw_size, cancel,
		                     err);
		if (got < 0)
			return -1;
		c->ended = got == 0;
		c->raw_size += (size_t)got;
	}
	size = PS_MIN(size, c->text_size - c->text_at);
	memcpy(data, c->text + c->text_at, size);
	c->text_at += size;
	return (ssize_t)size;
}

static bool
wait_for_text(struct ps_channel *channel, int64_t until_us, const struct ps_cancel *cancel)
{
	struct converter *c = (struct converter *)channel;

	return convert(c) || c->ended || c->is_invalid ||
	       c->inner->wait(c->inner, until_us, cancel);
}

static void
close_converter(struct ps_channel *channel)
{
	struct converter *c = (struct converter *)channel;

	c->inner->close(c->inner);
	iconv_close(c->state);
	free(c);
}

int
ps_iconv_wrap(struct ps_channel **channel, const char *encoding, struct ps_bytes head,
              struct ps_error *err)
{
	struct converter *c = calloc(1, sizeof *c);

	if (!c)
		return ps_fail_memory(err);
	if (open_state(&c->state, encoding, err) < 0) {
		free(c);
		return -1;
	}
	c->inner = *channel;
	c->channel = (struct ps_channel){ .read = read_converted,
		                          .wait = c->inner->wait ? wait_for_text : NULL,
		                          .close = close_converter };
	c->encoding = encoding;
	memcpy(c->raw, head.data, c->raw_size = head.size);
	*channel = &c->channel;
	return 0;
}
