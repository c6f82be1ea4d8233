/* Making one block of two, by merging their keys.  It has the bytes of one built from the rows. */
#ifndef PS_DATA_RECORD_CONCAT_H
#define PS_DATA_RECORD_CONCAT_H

#include "data/record/layout.h"

/* Both are such as ps_can_slice allows, and neither lies in *out.  scratch keeps its memory from
 * one call to the next. */
int ps_concat_blocks(struct ps_block_buffer *out, const struct ps_block *first,
                     const struct ps_block *second, struct ps_buffer *scratch,
                     struct ps_error *err);

#endif
