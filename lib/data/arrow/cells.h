/* Turning a few rows of an Arrow column at a time into a table's cells. */
#ifndef PS_DATA_ARROW_CELLS_H
#define PS_DATA_ARROW_CELLS_H

#include <stdatomic.h>

#include "data/arrow/value.h"

#define PS_TILE_ROWS 64 /* the bits of a mask */

/* A dictionary's values as cells, and then a null.  Batches with equal dictionaries share one. */
struct ps_arrow_dictionary {
	atomic_int shares;
	struct ps_str *texts;
	uint64_t *keys; /* 0 for what is missing; NULL unless they are categories */
	struct ps_buffer text;
};

/* One column of a batch. */
struct ps_arrow_slice {
	struct ps_arrow_column column;
	struct ArrowArray batch;                /* with just that leaf */
	struct ps_arrow_dictionary *dictionary; /* or NULL */
};

/* Holds some of the cells' texts, until it is used again.  Zero it to start; the owner frees
 * others. */
struct ps_cell_text {
	char digits[PS_TILE_ROWS * sizeof(uint64_t) + PS_LINE_PADDING];
	struct ps_buffer others;
};

/* What the cells are for, and where they go. */
struct ps_cell_target {
	const struct ps_parser *parser;
	const struct ps_arrow_runtime *runtime;
	const struct ps_binding *binding; /* NULL: only text is wanted */
	bool wants_names;                 /* else a key may come without its text */
	struct ps_str *texts;
	struct ps_typed_cell *typed;
	size_t stride; /* from one row's cell to the next's */
	struct ps_cell_text *text;
};

/* Give the slice its dictionary, if that is worth it.  last came before it, or is NULL. */
int ps_arrow_slice_prepare(struct ps_arrow_slice *s, const struct ps_arrow_slice *last,
                           const struct ps_cell_target *to, struct ps_error *err);
void ps_arrow_slice_free(struct ps_arrow_slice *s);

/* About how much memory its values take, without a dictionary's. */
int64_t ps_arrow_slice_bytes(const struct ps_arrow_slice *s);

/* Set the cells of from 1 to PS_TILE_ROWS rows.  A bad value gives a PS_CELL_BAD. */
int ps_arrow_get_cells(const struct ps_arrow_slice *s, int64_t first, size_t count,
                       const struct ps_cell_target *to, struct ps_error *err);

#endif
