/* gzip, of one member or several. */
#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#include "base/util.h"
#include "io/codec/codec.h"

enum {
	RESERVED_FLAGS = 0xe0,
	MAX_AT_ONCE = 1 << 30
};

/* isal_inflate forgets a header that comes in pieces, so it gets only the rest of a member. */
struct gzip {
	enum {
		BETWEEN_MEMBERS,
		IN_HEADER,
		IN_BODY
	} place;
	struct isal_gzip_header header;
	struct inflate_state z;
};

static bool
may_start_gzip(struct ps_bytes head)
{
	return memcmp(head.data, "\x1f\x8b", PS_MIN(head.size, 2)) == 0;
}

static void *
create_gzip(void)
{
	return calloc(1, sizeof(struct gzip));
}

static int
damaged(int code, struct ps_error *err)
{
	return ps_fail(err, "damaged gzip data: %s",
	               code == ISAL_INCORRECT_CHECKSUM   ? "incorrect data check"
	               : code == ISAL_INVALID_WRAPPER    ? "incorrect header check"
	               : code == ISAL_UNSUPPORTED_METHOD ? "unknown compression method"
	               : code == ISAL_INVALID_LOOKBACK   ? "invalid distance too far back"
	               : code == ISAL_INVALID_SYMBOL     ? "invalid code"
	                                                 : "invalid block");
}

/* Return an ISAL_ code, which is negative for damage. */
static int
inflate_member(struct gzip *g)
{
	int code;

	if (g->place == IN_HEADER) {
		if ((code = isal_read_gzip_header(&g->z, &g->header)) != ISAL_DECOMP_OK)
			return code;
		if (g->header.flags & RESERVED_FLAGS)
			return ISAL_INVALID_WRAPPER;
		g->z.crc_flag = ISAL_GZIP_NO_HDR_VER;
		g->place = IN_BODY;
	}
	code = isal_inflate(&g->z);
	if (g->z.block_state == ISAL_BLOCK_FINISH)
		g->place = BETWEEN_MEMBERS;
	return code;
}

static int
inflate_gzip(void *state, struct ps_bytes *in, void *out, size_t *size, struct ps_error *err)
{
	struct gzip *g = state;
	int code;

	if (g->place == BETWEEN_MEMBERS) {
		/* Tools made for tape add padding. */
		while (in->at < in->size && in->data[in->at] == 0)
			in->at++;
		if (in->at == in->size) {
			*size = 0;
			return 1;
		}
		if (!may_start_gzip(ps_bytes_of(in->data + in->at, in->size - in->at)))
			return damaged(ISAL_INVALID_WRAPPER, err);
		isal_inflate_init(&g->z);
		isal_gzip_header_init(&g->header);
		g->place = IN_HEADER;
	}
	g->z.next_in = (uint8_t *)in->data + in->at;
	g->z.avail_in = (uint32_t)(in->size - in->at);
	g->z.next_out = out;
	g->z.avail_out = (uint32_t)PS_MIN(*size, MAX_AT_ONCE);
	code = inflate_member(g);
	in->at = in->size - g->z.avail_in;
	*size = (size_t)(g->z.next_out - (unsigned char *)out);
	return code < 0 ? damaged(code, err) : g->place == BETWEEN_MEMBERS;
}

const struct ps_codec ps_gzip_codec = {
	.name = "gzip",
	.may_start = may_start_gzip,
	.magic_size = 2,
	.create = create_gzip,
	.destroy = free,
	.inflate = inflate_gzip,
};
