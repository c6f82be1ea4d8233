/* Cutting delimited text into rows and cells, as RFC 4180 has it.  A quote counts only at the start
 * of a cell, may be escaped with a backslash where that alone makes sense of the row, and blanks
 * around a cell do not count. */
#ifndef PS_DATA_CSV_CELLS_H
#define PS_DATA_CSV_CELLS_H

#include "data/schema/format.h"

#define PS_QUOTES_ADVICE                                                                           \
	"if quotes are plain text here, give --no-quotes; for documents, --format text"

/* Zero it, and set the delimiter. */
struct ps_cells {
	char delimiter;
	bool quoted, is_v1;
	bool is_counting; /* only the number of cells matters, so they are not cleaned */
	bool is_open;     /* the last row ended within quotes, since the lines ran out */
	struct ps_str *items;
	size_t count, room;
	struct ps_buffer joined, clean, unquoted;
};

/* Whether quotes enclose cells follows from the delimiter, the options and the schema. */
void ps_cells_set_delimiter(struct ps_cells *c, char delimiter, const struct ps_parser *p);

void ps_cells_free(struct ps_cells *c);

/* Return 1 with a row, which may span lines, and set p->line; or 0 at the end. */
int ps_cells_next(struct ps_cells *c, struct ps_parser *p, struct ps_str *row,
                  struct ps_error *err);

/* Set the items, which are UTF-8. */
int ps_cells_split(struct ps_cells *c, struct ps_str row, struct ps_error *err);

/* How many cells from this one on are not empty. */
size_t ps_cells_filled(const struct ps_cells *c, size_t from);

struct ps_quoting {
	bool inside;      /* the line ends within quotes */
	bool stray;       /* it has a misplaced quote */
	bool has_escapes; /* a quote comes after a backslash */
};

/* Follow the quotes of a line, which may start inside some. */
struct ps_quoting ps_read_quotes(struct ps_str line, char delimiter, bool inside);

/* Whether quotes join lines of which each has so many cells, as a whole row would. */
bool ps_quotes_join_rows(const struct ps_cells *c, struct ps_str row, size_t width);

#endif
