/* The items of a cell such as a|b, a;b, "a, b", ["a", "b"] or ['a', 'b']. */
#ifndef PS_DATA_LEX_LIST_H
#define PS_DATA_LEX_LIST_H

#include "data/lex/str.h"

static inline bool
ps_is_list_separator(char c)
{
	return c == '|' || c == ';' || c == ',';
}

static inline bool
ps_is_bracketed(struct ps_str cell)
{
	return ps_str_size(cell) >= 2 && *cell.text == '[' && cell.end[-1] == ']';
}

static inline struct ps_str
ps_list_items(struct ps_str cell)
{
	return ps_is_bracketed(cell) ? (struct ps_str){ cell.text + 1, cell.end - 1 } : cell;
}

/* Take the next item, which may be empty, from those; return false if there is none. */
bool ps_list_next(struct ps_str *rest, struct ps_str *item);

#endif
