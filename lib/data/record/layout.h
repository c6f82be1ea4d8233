/* A block's bytes, as formats/records.md lays them out.  In memory a block is the same bytes. */
#ifndef PS_DATA_RECORD_LAYOUT_H
#define PS_DATA_RECORD_LAYOUT_H

#include "base/bytes.h"
#include "base/error.h"
#include "data/record/block.h"

/* A block with the memory behind it.  Zero it to start. */
struct ps_block_buffer {
	struct ps_block block;
	struct ps_buffer bytes;
};

enum ps_section {
	PS_SECTION_POSITIONS,
	PS_SECTION_LABELS,
	PS_SECTION_STARTS,
	PS_SECTION_INDICES,
	PS_SECTION_VALUES,
	PS_SECTION_WEIGHTS,
	PS_SECTION_WORDS,
	PS_SECTION_MATRIX,
	PS_SECTION_IDS,
	PS_SECTION_FIELDS,
	PS_SECTION_NAMES,
	PS_SECTIONS
};

/* Zero it to start. */
struct ps_sections {
	bool present[PS_SECTIONS]; /* the first four always are */
	size_t text[PS_SECTIONS];  /* for a list of strings, the bytes after its offsets */
	void *data[PS_SECTIONS];   /* set by ps_layout_block, to be filled; NULL if absent */
};

/* Whether values or weights, which may be NULL, need their section. */
static inline bool
ps_any_but_one(const float *values, size_t count)
{
	/* All are 1 if the first is and each equals the next. */
	return values && count > 0 &&
	       (values[0] != 1 ||
	        memcmp((const char *)values, values + 1, (count - 1) * sizeof *values) != 0);
}

/* Lay out a block of the rows, keys, entries and shape that p->block gives. */
int ps_layout_block(struct ps_block_buffer *p, struct ps_sections *sections, struct ps_error *err);

/* Point p->block into p->bytes and check all that block.h promises.
 * The block's keys, in the order of its positions, are left at the start of scratch. */
int ps_decode_block(struct ps_block_buffer *p, struct ps_buffer *scratch, struct ps_error *err);

/* The body of a stream's header or end marker: an encoded schema and profile, or empty bytes. */
struct ps_stream_header {
	struct ps_bytes schema, profile;
};

void ps_encode_header(struct ps_buffer *body, struct ps_stream_header header);
int ps_decode_header(struct ps_bytes body, struct ps_stream_header *header, struct ps_error *err);

#endif
