/* One function describes a record, and serves both to write it and to read it, as in XDR.
 * While writing it must store nothing in the record.  Failure is sticky, as in base/bytes.h. */
#ifndef PS_WIRE_PROTO_CODER_H
#define PS_WIRE_PROTO_CODER_H

#include "base/bytes.h"

/* Exactly one is set. */
struct ps_coder {
	struct ps_buffer *out;
	struct ps_bytes *in;
};

/* For struct TAG: declare TAG_code, and define TAG_put and TAG_get, which zeroes it first. */
#define PS_CODED(tag)                                                                              \
	void tag##_code(struct ps_coder c, struct tag *record);                                    \
	static inline void tag##_put(struct ps_buffer *out, const struct tag *record)              \
	{                                                                                          \
		tag##_code((struct ps_coder){ .out = out }, (struct tag *)record);                 \
	}                                                                                          \
	static inline void tag##_get(struct ps_bytes *in, struct tag *record)                      \
	{                                                                                          \
		*record = (struct tag){ 0 };                                                       \
		tag##_code((struct ps_coder){ .in = in }, record);                                 \
	}

/* ps_code_u8 and so on: a field of this type, which travels as that scalar of base/bytes.h. */
#define PS_CODE_SCALAR(name, type, scalar)                                                         \
	static inline void ps_code_##name(struct ps_coder c, __typeof__(type) *field)              \
	{                                                                                          \
		if (c.out)                                                                         \
			ps_put_##scalar(c.out, *field);                                            \
		else                                                                               \
			*field = ps_get_##scalar(c.in);                                            \
	}
PS_CODE_SCALAR(flag, bool, u8)
PS_CODE_SCALAR(u8, uint8_t, u8)
PS_CODE_SCALAR(u32_as_u8, uint32_t, u8)
PS_CODE_SCALAR(u32, uint32_t, u32)
PS_CODE_SCALAR(u64, uint64_t, u64)
PS_CODE_SCALAR(f64, double, f64)
#undef PS_CODE_SCALAR

/* A reader fails unless this holds. */
static inline void
ps_code_require(struct ps_coder c, bool condition)
{
	if (!c.out && !condition)
		c.in->failed = true;
}

void ps_code_raw(struct ps_coder c, void *data, size_t size);
void ps_code_text(struct ps_coder c, char *text, size_t capacity);
void ps_code_blob(struct ps_coder c, struct ps_bytes *blob);

#define PS_MAX_LIST (1 << 16)

/* Read a count and allocate that many zeroed items, each encoded in least_size bytes or more. */
void *ps_get_list(struct ps_bytes *in, size_t least_size, size_t item_size, uint32_t *count);

/* Code an array's count; a reader allocates it as ps_get_list does.  The caller codes the items. */
#define PS_CODE_LIST(c, array, count, least_size)                                                  \
	ps_code_list(c, &(array), &(count), least_size, sizeof *(array))

void ps_code_list(struct ps_coder c, void *array_address, uint32_t *count, size_t least_size,
                  size_t item_size);

#endif
