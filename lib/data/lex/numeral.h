/* Numbers as people write them: 1,234.50, $1,234.50, 1 234,50, 12% and (5). */
#ifndef PS_DATA_LEX_NUMERAL_H
#define PS_DATA_LEX_NUMERAL_H

#include "data/lex/dialect.h"

#define PS_LONGEST_NUMERAL 127

struct ps_numeral {
	char mark;         /* the decimal mark that it shows its writer to use, or 0 */
	bool is_ambiguous; /* its one mark may as well separate thousands */
	bool is_decorated; /* it has a unit, brackets, a last minus or marks between thousands */
	bool may_be_hex;   /* as 12e34567 may */
	size_t size;
	char text[PS_LONGEST_NUMERAL + 2]; /* as base/number.h reads it */
};

/* Whether all of the cell is one.  With unknown decimals, an ambiguous mark is a decimal one. */
bool ps_read_numeral(struct ps_str cell, enum ps_decimals decimals, struct ps_numeral *n);

static inline struct ps_str
ps_numeral_text(const struct ps_numeral *n)
{
	return (struct ps_str){ n->text, n->text + n->size };
}

/* Rewrite it exactly, with no exponent and no needless sign, zero or point; false if too long. */
bool ps_numeral_normalise(struct ps_numeral *n);

#endif
