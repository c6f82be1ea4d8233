/* Zstandard, of one frame or several. */
#include <zstd.h>
#include <zstd_errors.h>

#include "base/util.h"
#include "io/codec/codec.h"

/* pzstd starts with a frame to skip, whose first four bits may be anything. */
static bool
may_start_zstd(struct ps_bytes head)
{
	size_t size = PS_MIN(head.size, 4);

	return memcmp(head.data, "\x28\xb5\x2f\xfd", size) == 0 ||
	       (head.data[0] >> 4 == 5 && memcmp(head.data + 1, "\x2a\x4d\x18", size - 1) == 0);
}

static void *
create_zstd(void)
{
	return ZSTD_createDStream();
}

static void
destroy_zstd(void *state)
{
	ZSTD_freeDStream(state);
}

static int
inflate_zstd(void *state, struct ps_bytes *in, void *out, size_t *size, struct ps_error *err)
{
	ZSTD_inBuffer from = { in->data, in->size, in->at };
	ZSTD_outBuffer to = { out, *size, 0 };
	size_t code = ZSTD_decompressStream(state, &to, &from);

	in->at = from.pos;
	*size = to.pos;
	switch (ZSTD_getErrorCode(code)) {
	case ZSTD_error_no_error:
		return code == 0;
	case ZSTD_error_memory_allocation:
		return ps_fail_memory(err);
	case ZSTD_error_frameParameter_windowTooLarge:
		return ps_fail(err, "this zstd data needs over 128 MiB of memory; "
		                    "pipe it through zstd -dc --long=31");
	case ZSTD_error_dictionary_wrong:
		return ps_fail(err, "this zstd data needs a dictionary; "
		                    "pipe it through zstd -dc -D DICTIONARY");
	default:
		return ps_fail(err, "damaged zstd data: %s", ZSTD_getErrorName(code));
	}
}

const struct ps_codec ps_zstd_codec = {
	.name = "zstd",
	.may_start = may_start_zstd,
	.magic_size = 4,
	.create = create_zstd,
	.destroy = destroy_zstd,
	.inflate = inflate_zstd,
};
