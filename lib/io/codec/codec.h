/* Recognising input by its first bytes, and decoding its compression and its text encoding.
 * A compression codec is one file, and one row of the table in codec.c. */
#ifndef PS_IO_CODEC_CODEC_H
#define PS_IO_CODEC_CODEC_H

#include "io/channel/channel.h"

struct ps_codec {
	const char *name;

	/* Whether head, of any length, agrees with the start of such data. */
	bool (*may_start)(struct ps_bytes head);
	size_t magic_size;

	void *(*create)(void);
	void (*destroy)(void *state);

	/* Take bytes from in, and put up to *size at out; *size becomes their number.
	 * Return 1 if the data may end here, 0 if not, or -1. */
	int (*inflate)(void *state, struct ps_bytes *in, void *out, size_t *size,
	               struct ps_error *err);
};

extern const struct ps_codec ps_gzip_codec, ps_zstd_codec;

/* The codec of data that starts with head, or NULL. */
const struct ps_codec *ps_codec_of(struct ps_bytes head);

/* Whether more bytes could change that answer. */
bool ps_codec_needs_more(struct ps_bytes head);

/* Replace *channel with one that owns and inflates it; on failure it is left as it was.
 * head is what has been read from it, at most PS_STREAM_PEEK bytes. */
int ps_codec_wrap(struct ps_channel **channel, const struct ps_codec *codec, struct ps_bytes head,
                  struct ps_error *err);

/* How many compressed bytes such a channel has used. */
uint64_t ps_codec_offset(const struct ps_channel *channel);

/* Fail, as bad usage, unless iconv knows the encoding. */
int ps_iconv_check(const char *encoding, struct ps_error *err);

/* As ps_codec_wrap, but convert text to UTF-8.  The encoding's name is borrowed. */
int ps_iconv_wrap(struct ps_channel **channel, const char *encoding, struct ps_bytes head,
                  struct ps_error *err);

/* Whether the next call wants more bytes.  For the first row of a slow pipe it seldom does. */
bool ps_unsupported_needs_more(struct ps_bytes head);

/* Fail, with a way to convert it, if the file is in an unsupported format. */
int ps_unsupported_check(const char *name, struct ps_bytes head, struct ps_error *err);

/* Whether data is Parquet, by so many of its first bytes. */
#define PS_PARQUET_MAGIC "PAR1"
#define PS_SNIFF_SIZE 256 /* bytes of a binary file hold one that text does not */
bool ps_is_parquet(struct ps_bytes head);

/* How record streams and models start. */
#define PS_MAGIC_PREFIX "\x89PS"

enum {
	PS_MAGIC_PREFIX_SIZE = sizeof PS_MAGIC_PREFIX - 1
};

static inline bool
ps_has_magic(struct ps_bytes head)
{
	return head.size >= PS_MAGIC_PREFIX_SIZE &&
	       memcmp(head.data, PS_MAGIC_PREFIX, PS_MAGIC_PREFIX_SIZE) == 0;
}

#endif
