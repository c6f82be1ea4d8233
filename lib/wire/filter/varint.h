/* Numbers in as many bytes as they need: seven bits in each, the lowest first. */
#ifndef PS_WIRE_FILTER_VARINT_H
#define PS_WIRE_FILTER_VARINT_H

#include "base/bytes.h"

static inline void
ps_put_varint(struct ps_buffer *out, uint64_t number)
{
	for (; number >= 0x80; number >>= 7)
		ps_put_u8(out, (uint8_t)(number | 0x80));
	ps_put_u8(out, (uint8_t)number);
}

/* A number above most fails, and gives 0. */
static inline uint64_t
ps_get_varint(struct ps_bytes *in, uint64_t most)
{
	uint64_t number = 0;
	uint8_t byte = 0x80;

	for (unsigned shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = ps_get_u8(in);
		number |= (uint64_t)(byte & 0x7f) << shift;
	}
	in->failed |= byte & 0x80 || number > most;
	return in->failed ? 0 : number;
}

#endif
