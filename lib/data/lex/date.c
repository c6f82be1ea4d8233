#include "data/lex/date.h"

#include <stdio.h>
#include <strings.h>

enum {
	LONGEST_DATE = 64,
	PARTS = 3,
	MONTHS = 12,
	YEAR_DIGITS = 4,
	FIRST_SHORT_YEAR = 69, /* is 1969, as in POSIX */
	NANO_DIGITS = 9
};

/* A number of the date, or a month's name, which has no digits. */
struct part {
	int value, digits;
	char after;
};

struct scan {
	struct ps_str rest;
	struct part parts[PARTS];
	size_t count;
	bool has_time;
	struct ps_date *date;
};

static char
peek(const struct scan *s, size_t ahead)
{
	return (char)(ahead < ps_str_size(s->rest) ? s->rest.text[ahead] : 0);
}

static struct part
take_number(struct scan *s)
{
	struct part part = { 0 };

	for (; ps_is_digit(peek(s, 0)); s->rest.text++)
		if (part.digits++ < NANO_DIGITS)
			part.value = part.value * 10 + (peek(s, 0) - '0');
	part.after = peek(s, 0);
	return part;
}

/* A colon and two digits. */
static bool
take_two_digits(struct scan *s, int *value, int most)
{
	struct part part;

	s->rest.text++;
	part = take_number(s);
	*value = part.value;
	return part.digits == 2 && part.value <= most;
}

static bool
take_time(struct scan *s, int hour)
{
	struct ps_date *d = s->date;

	d->hour = hour;
	if (s->has_time || hour > 23 || !take_two_digits(s, &d->minute, 59))
		return false;
	s->has_time = true;
	if (peek(s, 0) != ':')
		return true;
	if (!take_two_digits(s, &d->second, 60))
		return false;
	if ((peek(s, 0) == '.' || peek(s, 0) == ',') && ps_is_digit(peek(s, 1))) {
		struct part fraction;

		s->rest.text++;
		fraction = take_number(s);
		for (d->nanosecond = fraction.value; fraction.digits++ < NANO_DIGITS;)
			d->nanosecond *= 10;
	}
	return true;
}

/* +02, +0200 or +02:00. */
static bool
take_zone(struct scan *s)
{
	struct part hours;

	s->rest.text++;
	hours = take_number(s);
	return hours.digits <= 4 && (hours.after != ':' || take_two_digits(s, &hours.value, 59));
}

static bool
add_part(struct scan *s, struct part part)
{
	if (s->count == PARTS)
		return false;
	s->parts[s->count++] = part;
	return true;
}

/* Which of the names the word is, or starts with three letters or more; from 1, or 0. */
static int
find_name(struct ps_str word, const char *const names[])
{
	for (int i = 0; names[i]; i++)
		if (*names[i] == (*word.text | ' ') &&
		    (ps_str_size(word) >= 3
		         ? strncasecmp(word.text, names[i], ps_str_size(word)) == 0
		         : ps_is_word(word, names[i])))
			return i + 1;
	return 0;
}

static bool
take_word(struct scan *s)
{
	static const char *const months[] = { "january",   "february", "march",    "april",
		                              "may",       "june",     "july",     "august",
		                              "september", "october",  "november", "december",
		                              NULL };
	static const char *const fillers[] = { "t",        "z",      "utc",      "gmt",
		                               "st",       "nd",     "rd",       "th",
		                               "at",       "monday", "tuesday",  "wednesday",
		                               "thursday", "friday", "saturday", "sunday",
		                               NULL };
	struct ps_str word = { s->rest.text, s->rest.text };
	int month;

	while (ps_is_letter(peek(s, 0)))
		word.end = ++s->rest.text;
	if (s->has_time && (ps_is_word(word, "am") || ps_is_word(word, "pm"))) {
		bool is_valid = s->date->hour <= 12;

		s->date->hour = s->date->hour % 12 + (ps_is_word(word, "pm") ? 12 : 0);
		return is_valid;
	}
	if ((month = find_name(word, months)))
		return add_part(s, (struct part){ .value = month });
	/* After the time, capitals name a zone. */
	return find_name(word, fillers) ||
	       (s->has_time && s->count > 0 && ps_str_size(word) <= 4 && word.end[-1] == 'T');
}

static bool
take_token(struct scan *s)
{
	char c = peek(s, 0);

	if (ps_is_digit(c)) {
		struct part part = take_number(s);

		if (part.after == ':' && part.digits <= 2)
			return take_time(s, part.value);
		return (part.digits <= 2 || part.digits == YEAR_DIGITS) && add_part(s, part);
	}
	if (ps_is_letter(c))
		return take_word(s);
	if (s->has_time && s->count > 0 && (c == '+' || c == '-') && ps_is_digit(peek(s, 1)))
		return take_zone(s);
	s->rest.text++;
	return c && strchr(" ,./-:", c);
}

static bool
set_day(struct ps_date *d, struct part year, struct part month, struct part day)
{
	static const int lengths[MONTHS] = { 31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31 };
	bool is_leap;

	d->year = year.value;
	if (year.digits == 2)
		d->year += year.value < FIRST_SHORT_YEAR ? 2000 : 1900;
	d->month = month.value;
	d->day = day.value;
	is_leap = d->year % 4 == 0 && (d->year % 100 != 0 || d->year % 400 == 0);
	return year.digits >= 2 && month.digits <= 2 && day.digits > 0 && day.digits <= 2 &&
	       d->year > 0 && d->month >= 1 && d->month <= MONTHS && d->day >= 1 &&
	       d->day <= lengths[d->month - 1] - (d->month == 2 && !is_leap);
}

/* Two numbers and a year.  With dots the day comes first, unless the file shows otherwise. */
static bool
set_ordered_day(struct ps_date *d, const struct part *p, enum ps_day_order order)
{
	/* 24-03-01 may as well start with its year, and 1.2.10 is a version. */
	if (p[2].digits == 2 &&
	    (p[0].after == '-' || (p[0].after == '.' && p[0].digits + p[1].digits < 4)))
		return false;
	if (p[0].value > MONTHS || p[1].value > MONTHS)
		order = d->only_order = p[0].value > MONTHS ? PS_DAY_FIRST : PS_MONTH_FIRST;
	d->is_ambiguous = !order && p[0].value != p[1].value && p[0].after != '.';
	return order == PS_MONTH_FIRST ? set_day(d, p[2], p[0], p[1])
	                               : set_day(d, p[2], p[1], p[0]);
}

bool
ps_read_date(struct ps_str cell, enum ps_day_order order, struct ps_date *date)
{
	struct scan s = { .rest = cell, .date = date };
	const struct part *p = s.parts;

	*date = (struct ps_date){ 0 };
	if (ps_str_size(cell) > LONGEST_DATE)
		return false;
	while (s.rest.text < s.rest.end)
		if (!take_token(&s))
			return false;
	if (s.count < PARTS)
		return s.count == 0 && s.has_time && ps_is_digit(*cell.text);
	if (p[0].digits == 0)
		return set_day(date, p[2], p[0], p[1]);
	if (p[1].digits > 0 && (p[0].after != p[1].after || p[0].after < '-' || p[0].after > '/'))
		return false;
	if (p[0].digits == YEAR_DIGITS)
		return set_day(date, p[0], p[1], p[2]);
	return p[1].digits == 0 ? set_day(date, p[2], p[1], p[0]) : set_ordered_day(date, p, order);
}

/* Years that start in March end with their leap days, and repeat after 400. */
struct ps_date
ps_date_of_day(int64_t day)
{
	int count = (int)day + 719468, in_era = count % 146097;
	int year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146096) / 365;
	int in_year = in_era - (365 * year + year / 4 - year / 100),
	    month = (5 * in_year + 2) / 153;

	return (struct ps_date){ .year = count / 146097 * 400 + year + (month >= 10),
		                 .month = (month + 2) % MONTHS + 1,
		                 .day = in_year - (153 * month + 2) / 5 + 1 };
}

/* Zeller's congruence, in which a year starts in March. */
int
ps_date_weekday(const struct ps_date *d)
{
	int year = d->year - (d->month < 3), month = d->month + (d->month < 3 ? MONTHS : 0);

	return (d->day + 13 * (month + 1) / 5 + year + year / 4 - year / 100 + year / 400 + 5) % 7 +
	       1;
}

size_t
ps_date_format(const struct ps_date *d, char text[PS_DATE_SIZE])
{
	int size = d->month ? sprintf(text, "%04d-%02d-%02d", d->year, d->month, d->day) : 0;

	if (ps_date_has_time(d))
		size += sprintf(text + size, "T%02d:%02d:%02d", d->hour, d->minute, d->second);
	if (d->nanosecond)
		size += sprintf(text + size, ".%09d", d->nanosecond);
	return (size_t)size;
}
