/* A slice: some rows of one table within one range.  Parts and updates are lists of them. */
#ifndef PS_WIRE_PROTO_SLICES_H
#define PS_WIRE_PROTO_SLICES_H

#include "base/bytes.h"

enum {
	PS_MAX_SLICES = 256 /* tables in one step */
};

struct ps_slice {
	uint32_t table, count;
	uint32_t width;            /* floats for each key; 0 in a pull */
	const uint64_t *positions; /* NULL: those of the lane's pull */
	const float *values;
	const uint32_t *hints; /* never sent */
	float *destination;    /* of a pull by reference, or NULL */
};

struct ps_slices {
	uint32_t count;
	struct ps_slice items[PS_MAX_SLICES];
};

static inline uint32_t
ps_range_of(uint64_t position, unsigned range_bits)
{
	return (uint32_t)(position >> (64 - range_bits));
}

/* out->size is a multiple of 8, before and after.  Values that are NULL are left unset. */
void ps_slices_put(struct ps_buffer *out, const struct ps_slices *slices);

/* Replace a buffer's contents so, and point the slices to their copies; -1 if memory runs out. */
int ps_slices_store(struct ps_buffer *stored, struct ps_slices *slices);

/* in->at is a multiple of 8.  The slices borrow from in.  Tables must ascend and no slice be empty.
 */
void ps_slices_get(struct ps_bytes *in, struct ps_slices *slices);

/* Within a process, slices may travel by reference: the receiver reads the sender's arrays, and
 * writes pulled rows to their destinations. */
void ps_slices_put_references(struct ps_buffer *out, const struct ps_slices *slices);
void ps_slices_get_references(struct ps_bytes *in, struct ps_slices *slices);

/* The bytes that ps_slices_put would write. */
size_t ps_slices_size(const struct ps_slices *slices);

/* ps_slices_get from a buffer that holds nothing else; an empty one has none. */
void ps_slices_of(const struct ps_buffer *stored, struct ps_slices *slices);
const struct ps_slice *ps_slices_find(const struct ps_slices *slices, uint32_t table);

/* Add more slices, each in its table's place.  False if a table repeats, or they are too many. */
bool ps_slices_merge(struct ps_slices *slices, const struct ps_slices *more);

/* Whether the positions that are present ascend strictly, within the range. */
bool ps_slices_in_range(const struct ps_slice *slices, size_t slice_count, uint32_t range,
                        unsigned range_bits);

#endif
