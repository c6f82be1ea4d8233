#include "data/lex/dialect.h"

#include "data/lex/date.h"
#include "data/lex/numeral.h"

enum {
	QUOTED_PER_MISTAKE = 10 /* with more quoted rows for each bad one, quotes are not text */
};

static bool
has_mark(struct ps_str cell)
{
	for (; cell.text < cell.end; cell.text++)
		if (*cell.text >= ',' && *cell.text <= '/')
			return true;
	return false;
}

void
ps_dialect_vote_on_days(struct ps_dialect_votes *votes, struct ps_str cell)
{
	struct ps_date date;

	if (!has_mark(cell) || !ps_read_date(cell, PS_DAY_ORDER_UNKNOWN, &date))
		return;
	votes->days_first += date.only_order == PS_DAY_FIRST;
	votes->months_first += date.only_order == PS_MONTH_FIRST;
}

void
ps_dialect_vote(struct ps_dialect_votes *votes, const struct ps_str *cells, size_t count)
{
	for (const struct ps_str *cell = cells; cell < cells + count; cell++) {
		struct ps_numeral numeral;

		if (!has_mark(*cell))
			continue;
		if (ps_read_numeral(*cell, PS_DECIMAL_POINT, &numeral)) {
			votes->points += numeral.mark == '.';
			votes->commas += numeral.mark == ',';
		} else {
			ps_dialect_vote_on_days(votes, *cell);
		}
	}
}

/* Semicolons are what writers of decimal commas put between cells. */
struct ps_dialect
ps_dialect_of(char delimiter, const struct ps_dialect_votes *v, const struct ps_dialect *known)
{
	struct ps_dialect d = { .delimiter = delimiter };

	if (known && known->delimiter == delimiter)
		d = *known;
	else if (delimiter == ';')
		d.decimals = PS_DECIMAL_UNKNOWN;
	if (v->points || v->commas)
		d.decimals = v->commas > v->points ? PS_DECIMAL_COMMA : PS_DECIMAL_POINT;
	if (v->days_first && v->months_first)
		d.day_order = PS_DAY_ORDER_UNKNOWN;
	else if (v->days_first || v->months_first)
		d.day_order = v->days_first ? PS_DAY_FIRST : PS_MONTH_FIRST;
	else if (known)
		d.day_order = known->day_order;
	d.has_plain_quotes |=
	    delimiter == '\t' && v->misquoted && v->misquoted * QUOTED_PER_MISTAKE >= v->quoted;
	return d;
}
