/*
 * Writing and reading the little-endian encodings of formats/.
 * Failure is sticky: make all the calls, then test `failed` once.
 */
#ifndef PS_BASE_BYTES_H
#define PS_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "arrays are stored as they lie");

/* Zero it to start.  data is aligned as malloc aligns. */
struct ps_buffer {
	unsigned char *data;
	size_t size, capacity;
	bool failed;   /* memory ran out */
	bool borrowed; /* data is not ours to free */
};

/* A reader of borrowed bytes.  Past the end it gives zeros and NULL. */
struct ps_bytes {
	const unsigned char *data;
	size_t size, at;
	bool failed;
};

void ps_buffer_free(struct ps_buffer *b);

/* A buffer in another's memory, which is aligned to 8 bytes.  If it outgrows that, it moves. */
static inline struct ps_buffer
ps_buffer_borrow(void *data, size_t size, size_t capacity)
{
	return (struct ps_buffer){ data, size, capacity, .borrowed = true };
}

/* Return the buffer, and leave it empty. */
static inline struct ps_buffer
ps_buffer_take(struct ps_buffer *b)
{
	struct ps_buffer taken = *b;

	*b = (struct ps_buffer){ 0 };
	return taken;
}

/* Append size unset bytes and return them, or NULL.  They move at the next call on b. */
void *ps_put_space(struct ps_buffer *b, size_t size);
void ps_put(struct ps_buffer *b, const void *data, size_t size);

/* Append zeros up to a multiple of 8 bytes, so that an array can follow. */
void ps_put_padding(struct ps_buffer *b);

static inline size_t
ps_padded(size_t size)
{
	return (size + 7) / 8 * 8;
}

/* A u32 length, then the bytes. */
void ps_put_blob(struct ps_buffer *b, const void *data, size_t size);
void ps_put_text(struct ps_buffer *b, const char *text);

/* Append formatted text, and keep a NUL behind it; and borrow such text, or "" if there is none. */
void ps_put_printf(struct ps_buffer *b, const char *format, ...) PS_PRINTF(2);
const char *ps_buffer_text(const struct ps_buffer *b);

/* Overwrite a u32 that was appended at offset. */
void ps_patch_u32(struct ps_buffer *b, size_t offset, uint32_t value);

/* Replace the contents. */
void ps_buffer_set(struct ps_buffer *b, const void *data, size_t size);

/* Replace them with so many unset items, and return those, or NULL. */
void *ps_buffer_resize(struct ps_buffer *b, size_t count, size_t item_size);

/* Replace them with zeros, and return those, or NULL. */
void *ps_buffer_zeros(struct ps_buffer *b, size_t size);

static inline void
ps_buffer_clear(struct ps_buffer *b)
{
	b->size = 0;
	b->failed = false;
}

static inline struct ps_bytes
ps_bytes_of(const void *data, size_t size)
{
	return (struct ps_bytes){ .data = data ? data : (const void *)"", .size = size };
}

static inline struct ps_bytes
ps_buffer_bytes(const struct ps_buffer *b)
{
	return ps_bytes_of(b->data, b->size);
}

/* Borrow the next count items of item_size bytes. */
static inline const void *
ps_get_array(struct ps_bytes *in, size_t count, size_t item_size)
{
	size_t size;

	if (in->failed || __builtin_mul_overflow(count, item_size, &size) ||
	    size > in->size - in->at) {
		in->failed = true;
		return NULL;
	}
	in->at += size;
	return in->data + in->at - size;
}

void ps_get_padding(struct ps_bytes *in);
struct ps_bytes ps_get_blob(struct ps_bytes *in);

/* Read text into an array of capacity bytes; text that does not fit, or holds a NUL, fails. */
void ps_get_text(struct ps_bytes *in, char *text, size_t capacity);

/* Read a u32 count of items that each take least_size bytes or more; one that the rest of the
 * input cannot hold fails and gives 0, so it is safe to allocate by. */
uint32_t ps_get_count(struct ps_bytes *in, size_t least_size);

/* Whether everything was read, and no more. */
static inline bool
ps_bytes_done(const struct ps_bytes *in)
{
	return !in->failed && in->at == in->size;
}

/* ps_put_u8, ps_get_u8 and so on. */
#define PS_SCALAR(name, type)                                                                      \
	static inline void ps_put_##name(struct ps_buffer *b, type value)                          \
	{                                                                                          \
		if (b->capacity - b->size >= sizeof value) {                                       \
			memcpy(b->data + b->size, &value, sizeof value);                           \
			b->size += sizeof value;                                                   \
		} else {                                                                           \
			ps_put(b, &value, sizeof value);                                           \
		}                                                                                  \
	}                                                                                          \
	static inline type ps_get_##name(struct ps_bytes *in)                                      \
	{                                                                                          \
		const void *at = ps_get_array(in, 1, sizeof(type));                                \
		type value = 0;                                                                    \
		if (at)                                                                            \
			memcpy(&value, at, sizeof value);                                          \
		return value;                                                                      \
	}
PS_SCALAR(u8, uint8_t)
PS_SCALAR(u16, uint16_t)
PS_SCALAR(u32, uint32_t)
PS_SCALAR(u64, uint64_t)
PS_SCALAR(f32, float)
PS_SCALAR(f64, double)
#undef PS_SCALAR

#endif
