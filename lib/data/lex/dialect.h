/* How a file of a table writes its cells. */
#ifndef PS_DATA_LEX_DIALECT_H
#define PS_DATA_LEX_DIALECT_H

#include "data/lex/str.h"

/* The delimiter "::" is stored as a character that cannot be one itself. */
#define PS_TWO_COLONS '\n'

/* The mark before a fraction.  It matters only to such as 1.234 and 1,234.  Schemas store these. */
enum ps_decimals {
	PS_DECIMAL_POINT,
	PS_DECIMAL_UNKNOWN,
	PS_DECIMAL_COMMA
};

enum ps_day_order {
	PS_DAY_ORDER_UNKNOWN,
	PS_DAY_FIRST,
	PS_MONTH_FIRST
};

struct ps_dialect {
	char delimiter;
	bool has_plain_quotes; /* quotes in this TSV are text, and enclose no cells */
	enum ps_decimals decimals;
	enum ps_day_order day_order;
};

/* What some rows of a file show of its dialect.  Zero it to start. */
struct ps_dialect_votes {
	size_t points, commas, days_first, months_first; /* cells that can only be read so */
	size_t quoted, misquoted;                        /* rows */
};

void ps_dialect_vote(struct ps_dialect_votes *votes, const struct ps_str *cells, size_t count);

/* The same where numbers are not text, and so have no marks to choose between. */
void ps_dialect_vote_on_days(struct ps_dialect_votes *votes, struct ps_str cell);

/* What the votes leave open follows the known dialect, which may be NULL. */
struct ps_dialect ps_dialect_of(char delimiter, const struct ps_dialect_votes *votes,
                                const struct ps_dialect *known);

#endif
