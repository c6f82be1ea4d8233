/* What a cell of a table says: a number, a list, a label, or nothing. */
#ifndef PS_DATA_FEATURE_CELL_H
#define PS_DATA_FEATURE_CELL_H

#include <math.h>

#include "data/schema/format.h"

enum ps_looks {
	PS_LOOKS_MISSING,
	PS_LOOKS_TEXT,
	PS_LOOKS_NUMBER /* though perhaps too large */
};

enum ps_looks ps_cell_looks(struct ps_str cell);

/* Empty, or one of the usual words for that. */
bool ps_cell_is_missing(struct ps_str cell);

/* Empty, or Hive's \N. */
static inline bool
ps_cell_is_null(struct ps_str cell)
{
	return cell.text == cell.end ||
	       (ps_str_size(cell) == 2 && cell.text[0] == '\\' && cell.text[1] == 'N');
}

/* Return 1 with the number less the offset, or 0 if it is missing. */
int ps_cell_float(const struct ps_parser *p, struct ps_str cell, double offset, float *value,
                  struct ps_error *err);

/* Return 1 and NaN for a word; or 0 and the number, which is NaN if the label may be missing. */
int ps_cell_label(const struct ps_parser *p, struct ps_str cell, double *label,
                  struct ps_error *err);

static inline bool
ps_is_bracketed(struct ps_str cell)
{
	return ps_str_size(cell) >= 2 && *cell.text == '[' && cell.end[-1] == ']';
}

/* The items of a cell such as a|b, a;b, "a, b", ["a", "b"] or ['a', 'b']. */
static inline struct ps_str
ps_list_items(struct ps_str cell)
{
	return ps_is_bracketed(cell) ? (struct ps_str){ cell.text + 1, cell.end - 1 } : cell;
}

/* Take the next item, which may be empty, from those; return false if there is none. */
bool ps_list_next(struct ps_str *rest, struct ps_str *item);

#endif
