/* lz4: compress a message's whole body, where that makes it smaller. */
#include <lz4.h>

#include "base/util.h"
#include "wire/filter/private.h"

enum {
	MIN_SIZE = 96,
	MAX_RATIO = 255, /* of the LZ4 block format */
	SIZE_BYTES = 4
};

size_t
ps_compressed_begin(struct ps_buffer *out)
{
	ps_put_varint(out, 0);
	return out->size;
}

size_t
ps_compressed_end(struct ps_buffer *out, size_t start, uint32_t filters)
{
	size_t before = out->size, size = before - start;
	struct ps_buffer block = { 0 };
	int compressed = 0;

	if (filters & PS_FILTER_LZ4 && !out->failed && size >= MIN_SIZE &&
	    ps_put_space(&block, size))
		compressed =
		    LZ4_compress_default((const char *)out->data + start, (char *)block.data,
		                         (int)size, (int)size - SIZE_BYTES);
	if (compressed > 0) {
		out->size = start - 1;
		ps_put_varint(out, size);
		ps_put(out, block.data, (size_t)compressed);
	}
	ps_buffer_free(&block);
	return before - out->size;
}

struct ps_bytes
ps_compressed_get(struct ps_bytes in, struct ps_buffer *room)
{
	size_t size = ps_get_varint(&in, PS_MIN(in.size * MAX_RATIO, PS_MAX_MESSAGE));
	const char *block = (const char *)in.data + in.at;
	size_t compressed = in.size - in.at;
	char *body = size ? ps_decode_space(&in, room, size) : NULL;

	if (size == 0 && !in.failed)
		return ps_bytes_of(block, compressed);
	if (body && LZ4_decompress_safe(block, body, (int)compressed, (int)size) == (int)size)
		return ps_buffer_bytes(room);
	in.failed = true;
	return in;
}
