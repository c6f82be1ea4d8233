/* What a cell of a table says: a number, a category, a list, a label, or nothing. */
#ifndef PS_DATA_FEATURE_CELL_H
#define PS_DATA_FEATURE_CELL_H

#include <math.h>

#include "base/number.h"
#include "data/lex/byte-mask.h"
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

/* Return 1 with the number less the offset, or 0 if it is missing.  The cell has a line's padding.
 */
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

/* Writing such a list, between its brackets.  Start an item after so many others, append its text,
 * and end it with what the first call returned. */
size_t ps_list_start_item(struct ps_buffer *list, size_t others);
void ps_list_end_item(struct ps_buffer *list, size_t start);

/* A quick test for the usual ids, which are canonical already: digits that do not start with 0, or
 * more small letters and digits than any word for missing has.  An empty cell passes too.  The cell
 * has a line's padding. */
static inline bool
ps_is_plain_id(struct ps_str cell)
{
	size_t size = ps_str_size(cell), left = size;
	unsigned others = 0, letters = 0;

	for (const char *at = cell.text;; at += sizeof(ps_chars), left -= sizeof(ps_chars)) {
		ps_chars chars = ps_load_chars(at), small = ps_chars_between(chars, 'a', 'z');
		unsigned used = left < sizeof chars ? (1U << left) - 1 : 0xffff;

		others |= ~ps_top_bits(small | ps_chars_between(chars, '0', '9')) & used;
		letters |= ps_top_bits(small) & used;
		if (__builtin_expect(left <= sizeof chars, 1))
			break;
	}
	/* Whether there are letters cannot be predicted, and seldom matters. */
	if (size > 4)
		return !(others | ((letters == 0) & (*cell.text == '0')));
	return !(others | letters | ((size > 1) & (*cell.text == '0')));
}

/* A quick test for short ASCII text that cannot be a number, a date or missing, and so needs only
 * its case folded.  If it passes, *cell moves to room.  The cell has a line's padding. */
bool ps_fold_plain_text(struct ps_str *cell, char room[PS_STRIDE]);

enum ps_value_type {
	PS_VALUE_MISSING,
	PS_VALUE_WHOLE,
	PS_VALUE_FRACTION,
	PS_VALUE_DATE,
	PS_VALUE_TEXT,
	PS_VALUE_AMBIGUOUS_DATE /* is left as text */
};

/* Give a cell the canonical form from which its key is made, in room if it must change.  Return an
 * enum ps_value_type. */
int ps_normalise_cell(struct ps_str *cell, const struct ps_dialect *dialect, struct ps_buffer *room,
                      struct ps_error *err);

/* The key that this text, as a cell of the field, would have. */
int ps_category_key(const struct ps_schema *schema, uint32_t field, const char *text, uint64_t *key,
                    struct ps_error *err);

/* The category of all numbers with the two leading digits and the magnitude of this one, which is
 * not 0: ~23e-1 for 2.345. */
struct ps_str ps_magnitude_name(double value, char room[PS_NUMBER_SIZE]);

#endif
