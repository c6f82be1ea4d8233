/* Dates and times of day as people write them.  A zone is ignored, so times are local. */
#ifndef PS_DATA_LEX_DATE_H
#define PS_DATA_LEX_DATE_H

#include "data/lex/dialect.h"

#define PS_DATE_SIZE 48

struct ps_date {
	int year, month, day; /* all 0 for a time of day alone */
	int hour, minute, second, nanosecond;
	bool is_ambiguous;            /* day and month could be swapped, and the order is unknown */
	enum ps_day_order only_order; /* in which it can be read, if that was in question */
};

/* Whether all of the cell is one. */
bool ps_read_date(struct ps_str cell, enum ps_day_order order, struct ps_date *date);

/* Midnight is how a day without a time is often written. */
static inline bool
ps_date_has_time(const struct ps_date *d)
{
	return d->hour || d->minute || d->second || d->nanosecond || !d->month;
}

/* So many days after 1970-01-01, in the year 1 or later. */
struct ps_date ps_date_of_day(int64_t day);

/* From 1 for Monday to 7. */
int ps_date_weekday(const struct ps_date *date);

/* Write its canonical form, as formats/predict.md has it, and return the length. */
size_t ps_date_format(const struct ps_date *date, char text[PS_DATE_SIZE]);

#endif
