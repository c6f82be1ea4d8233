/* gzip, of one member or several. */
#define ZLIB_CONST
#include <stdlib.h>
#include <zlib.h>

#include "base/util.h"
#include "io/codec/codec.h"

enum {
	GZIP_ONLY = MAX_WBITS + 16,
	MAX_AT_ONCE = 1 << 30
};

struct gzip {
	z_stream z;
	bool is_between_members;
};

static bool
may_start_gzip(struct ps_bytes head)
{
	return memcmp(head.data, "\x1f\x8b", PS_MIN(head.size, 2)) == 0;
}

static void *
create_gzip(void)
{
	struct gzip *g = calloc(1, sizeof *g);

	if (g && inflateInit2(&g->z, GZIP_ONLY) == Z_OK)
		return g;
	free(g);
	return NULL;
}

static void
destroy_gzip(void *state)
{
	inflateEnd(&((struct gzip *)state)->z);
	free(state);
}

static int
inflate_gzip(void *state, struct ps_bytes *in, void *out, size_t *size, struct ps_error *err)
{
	struct gzip *g = state;
	int code;

	if (g->is_between_members) {
		/* Tools made for tape add padding. */
		while (in->at < in->size && in->data[in->at] == 0)
			in->at++;
		if (in->at == in->size) {
			*size = 0;
			return 1;
		}
		inflateReset(&g->z);
	}
	g->z.next_in = in->data + in->at;
	g->z.avail_in = (unsigned)(in->size - in->at);
	g->z.next_out = out;
	g->z.avail_out = (unsigned)PS_MIN(*size, MAX_AT_ONCE);
	code = inflate(&g->z, Z_NO_FLUSH);
	in->at = in->size - g->z.avail_in;
	*size = (size_t)(g->z.next_out - (unsigned char *)out);
	if (code != Z_OK && code != Z_STREAM_END && code != Z_BUF_ERROR)
		return ps_fail(err, "damaged gzip data: %s", g->z.msg ? g->z.msg : zError(code));
	g->is_between_members = code == Z_STREAM_END;
	return g->is_between_members;
}

const struct ps_codec ps_gzip_codec = {
	.name = "gzip",
	.may_start = may_start_gzip,
	.magic_size = 2,
	.create = create_gzip,
	.destroy = destroy_gzip,
	.inflate = inflate_gzip,
};
