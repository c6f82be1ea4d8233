/* Slicing and concatenating blocks.  Their keys are sorted already, so this is several times faster
 * than ps_localize_block, and gives the same bytes. */
#ifndef PS_DATA_RECORD_SLICE_H
#define PS_DATA_RECORD_SLICE_H

#include "data/record/layout.h"

/* Not for a matrix, nor where strings would have to come along. */
bool ps_can_slice(const struct ps_block *from, unsigned wants);

/* rows is at least 1.  scratch keeps its memory from one call to the next. */
int ps_slice_block(struct ps_block_buffer *out, const struct ps_block *from, uint32_t first,
                   uint32_t rows, struct ps_buffer *scratch, struct ps_error *err);

/* Both are such as ps_can_slice allows, and neither lies in *out. */
int ps_concat_blocks(struct ps_block_buffer *out, const struct ps_block *first,
                     const struct ps_block *second, struct ps_buffer *scratch,
                     struct ps_error *err);

#endif
