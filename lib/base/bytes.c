#include "base/bytes.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/util.h"

enum {
	ALIGNMENT = 8,
	MIN_CAPACITY = 64
};

void
ps_buffer_free(struct ps_buffer *b)
{
	if (!b->borrowed)
		free(b->data);
	*b = (struct ps_buffer){ 0 };
}

static bool
grow(struct ps_buffer *b, size_t extra)
{
	size_t capacity;
	unsigned char *data;

	if (extra > SIZE_MAX / 4 - b->size)
		return false;
	capacity = PS_MAX(b->size + extra, b->capacity + b->capacity / 2 + MIN_CAPACITY);
	data = realloc(b->borrowed ? NULL : b->data, capacity);
	if (!data)
		return false;
	if (b->borrowed && b->data)
		memcpy(data, b->data, b->size);
	b->borrowed = false;
	b->data = data;
	b->capacity = capacity;
	return true;
}

void *
ps_put_space(struct ps_buffer *b, size_t size)
{
	if ((!b->data || size > b->capacity - b->size) && !grow(b, size)) {
		b->failed = true;
		return NULL;
	}
	b->size += size;
	return b->data + b->size - size;
}

void
ps_put(struct ps_buffer *b, const void *data, size_t size)
{
	void *space = ps_put_space(b, size);

	if (space)
		ps_copy(space, data, size);
}

void
ps_put_padding(struct ps_buffer *b)
{
	static const unsigned char zeros[ALIGNMENT];

	if (b->size % ALIGNMENT)
		ps_put(b, zeros, ALIGNMENT - b->size % ALIGNMENT);
}

void
ps_put_blob(struct ps_buffer *b, const void *data, size_t size)
{
	if (size > UINT32_MAX)
		b->failed = true;
	ps_put_u32(b, (uint32_t)size);
	ps_put(b, data, size);
}

void
ps_put_text(struct ps_buffer *b, const char *text)
{
	ps_put_blob(b, text, strlen(text));
}

void
ps_put_printf(struct ps_buffer *b, const char *format, ...)
{
	va_list arguments;
	char *space;
	int size;

	va_start(arguments, format);
	size = vsnprintf(NULL, 0, format, arguments);
	va_end(arguments);
	space = ps_put_space(b, (size_t)size + 1);
	if (!space)
		return;
	va_start(arguments, format);
	vsnprintf(space, (size_t)size + 1, format, arguments);
	va_end(arguments);
	b->size--;
}

const char *
ps_buffer_text(const struct ps_buffer *b)
{
	return b->size > 0 && !b->failed ? (const char *)b->data : "";
}

void
ps_patch_u32(struct ps_buffer *b, size_t offset, uint32_t value)
{
	if (!b->failed)
		memcpy(b->data + offset, &value, sizeof value);
}

void *
ps_buffer_resize(struct ps_buffer *b, size_t count, size_t item_size)
{
	ps_buffer_clear(b);
	return ps_put_space(b, count * item_size);
}

void *
ps_buffer_zeros(struct ps_buffer *b, size_t size)
{
	ps_buffer_clear(b);
	if (!ps_put_space(b, size + 1)) /* so that none is not NULL */
		return NULL;
	b->size = size;
	return memset(b->data, 0, size);
}

void
ps_buffer_set(struct ps_buffer *b, const void *data, size_t size)
{
	ps_buffer_clear(b);
	ps_put(b, data, size);
}

void
ps_get_padding(struct ps_bytes *in)
{
	ps_get_array(in, (ALIGNMENT - in->at % ALIGNMENT) % ALIGNMENT, 1);
}

struct ps_bytes
ps_get_blob(struct ps_bytes *in)
{
	uint32_t size = ps_get_u32(in);
	const void *data = ps_get_array(in, size, 1);
	struct ps_bytes blob = ps_bytes_of(data, data ? size : 0);

	blob.failed = in->failed;
	return blob;
}

void
ps_get_text(struct ps_bytes *in, char *text, size_t capacity)
{
	struct ps_bytes blob = ps_get_blob(in);

	if (blob.size >= capacity || memchr(blob.data, '\0', blob.size)) {
		in->failed = true;
		blob.size = 0;
	}
	memcpy(text, blob.data, blob.size);
	text[blob.size] = '\0';
}

uint32_t
ps_get_count(struct ps_bytes *in, size_t least_size)
{
	uint32_t count = ps_get_u32(in);

	if (count > (in->size - in->at) / least_size)
		in->failed = true;
	return in->failed ? 0 : count;
}
