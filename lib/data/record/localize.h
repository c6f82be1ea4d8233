/* Making a block of rows: finding their distinct keys, sorting those by position, and giving each
 * entry a local index in place of its key. */
#ifndef PS_DATA_RECORD_LOCALIZE_H
#define PS_DATA_RECORD_LOCALIZE_H

#include "data/record/layout.h"
#include "data/record/sparse.h"

/* rows holds at least one.  scratch keeps its memory from one call to the next, and the block that
 * *out held tells how many keys to expect. */
int ps_localize_block(struct ps_block_buffer *out, const struct ps_sparse *rows,
                      struct ps_buffer *scratch, struct ps_error *err);

#endif
