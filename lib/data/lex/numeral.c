#include "data/lex/numeral.h"

#include <stdlib.h>
#include <utf8proc.h>

#include "data/lex/unicode.h"

enum {
	GROUP = 3,
	MINUS_SIGN = 0x2212,
	APOSTROPHE = 0x2019
};

/* How many of each stand around the digits. */
struct affixes {
	int signs, minuses, units, opened, closed;
};

static void
take_affixes(struct ps_str *text, bool is_before, struct affixes *o)
{
	for (const char *next = text->text; next < text->end; text->text = next) {
		uint32_t c;

		if (ps_is_alnum(*next))
			return;
		c = ps_utf8_take(&next, text->end);
		if (c == '-' || c == MINUS_SIGN || (is_before && (c == '+' || c == '('))) {
			o->signs++;
			o->minuses += c != '+';
			o->opened += c == '(';
		} else if (!is_before && c == ')') {
			o->closed++;
		} else if (c == '%' || utf8proc_category((int32_t)c) == UTF8PROC_CATEGORY_SC) {
			o->units++;
		} else if (c != ' ') {
			return;
		}
	}
}

static size_t
copy_digits(struct ps_str *text, struct ps_numeral *n)
{
	size_t before = n->size;

	while (text->text < text->end && ps_is_digit(*text->text))
		n->text[n->size++] = *text->text++;
	return n->size - before;
}

/* Take a mark that has just three digits after it, and return it; or 0. */
static char
take_group_mark(struct ps_str *text)
{
	const char *at = text->text;
	uint32_t c = at < text->end ? ps_utf8_take(&at, text->end) : 0;
	size_t digits = 0;

	while (at + digits < text->end && ps_is_digit(at[digits]))
		digits++;
	c = c == APOSTROPHE ? '\'' : c;
	if (digits != GROUP || (c != ',' && c != '.' && c != ' ' && c != '\''))
		return 0;
	text->text = at;
	return (char)c;
}

/* Return how many groups follow the first, and the mark between them. */
static size_t
copy_groups(struct ps_str *text, struct ps_numeral *n, char *between)
{
	for (size_t groups = 0;; groups++) {
		struct ps_str rest = *text;
		char mark = take_group_mark(&rest);

		if (!mark || (groups > 0 && mark != *between))
			return groups;
		*between = mark;
		*text = rest;
		copy_digits(text, n);
	}
}

static bool
starts_with_any(struct ps_str text, char a, char b)
{
	return text.text < text.end && (*text.text == a || *text.text == b);
}

/* One group and no fraction: the file says which the mark is. */
static void
resolve_mark(struct ps_numeral *n, char mark, enum ps_decimals decimals)
{
	char *group = n->text + n->size - GROUP;

	n->is_ambiguous = true;
	n->is_decorated = decimals == (mark == ',' ? PS_DECIMAL_POINT : PS_DECIMAL_COMMA);
	if (n->is_decorated)
		return;
	memmove(group + 1, group, GROUP);
	*group = '.';
	n->size++;
}

static bool
copy_mantissa(struct ps_str *text, enum ps_decimals decimals, struct ps_numeral *n)
{
	size_t digits = copy_digits(text, n), groups = 0;
	char between = 0;

	if (digits > 0 && digits <= GROUP && n->text[0] != '0')
		groups = copy_groups(text, n, &between);
	n->is_decorated = groups > 0;
	if (starts_with_any(*text, '.', ',') && *text->text != between) {
		n->mark = *text->text++;
		n->text[n->size++] = '.';
		return copy_digits(text, n) > 0 || (digits > 0 && n->mark == '.');
	}
	if (groups == 1 && (between == '.' || between == ','))
		resolve_mark(n, between, decimals);
	else if (between == ',' || (between == '.' && groups == 2)) /* more may be an IP address */
		n->mark = between == ',' ? '.' : ',';
	return digits > 0;
}

/* Without a point or a sign, only such as 7e0 and 1e10 are unlike hexadecimal ids. */
static bool
copy_exponent(struct ps_str *text, struct ps_numeral *n)
{
	size_t before = n->size, digits;
	bool is_bare = !n->mark && !n->is_ambiguous;

	if (!starts_with_any(*text, 'e', 'E'))
		return true;
	n->text[n->size++] = *text->text++;
	if (starts_with_any(*text, '+', '-')) {
		n->text[n->size++] = *text->text++;
		is_bare = false;
	}
	digits = copy_digits(text, n);
	n->may_be_hex = is_bare && (before > 1 || n->text[0] == '0' || digits > 2 ||
	                            (digits == 2 && n->text[n->size - 2] == '0'));
	return digits > 0;
}

bool
ps_read_numeral(struct ps_str cell, enum ps_decimals decimals, struct ps_numeral *n)
{
	struct affixes o = { 0 };
	int signs;

	memset(n, 0, offsetof(struct ps_numeral, text));
	if (ps_str_size(cell) > PS_LONGEST_NUMERAL)
		return false;
	take_affixes(&cell, true, &o);
	if (!copy_mantissa(&cell, decimals, n) || !copy_exponent(&cell, n))
		return false;
	signs = o.signs;
	take_affixes(&cell, false, &o);
	if (o.minuses) {
		memmove(n->text + 1, n->text, n->size++);
		n->text[0] = '-';
	}
	n->is_decorated |= o.units || o.opened || o.signs > signs;
	return cell.text == cell.end && o.signs <= 1 && o.units <= 1 && o.opened == o.closed;
}

bool
ps_numeral_normalise(struct ps_numeral *n)
{
	char digits[sizeof n->text], *first = n->text + (n->text[0] == '-'), *at = first;
	long count = 0, whole = 0; /* of the digits, so many stand before the point */
	bool is_fraction = false;

	n->text[n->size] = '\0';
	for (; *at == '.' || ps_is_digit(*at); at++) {
		is_fraction |= *at == '.';
		if (*at != '.' && (count > 0 || *at != '0')) {
			digits[count++] = *at;
			whole += !is_fraction;
		} else if (*at == '0') {
			whole -= is_fraction;
		}
	}
	while (count > 0 && digits[count - 1] == '0')
		count--;
	if (count == 0) {
		n->text[0] = '0';
		n->size = 1;
		return true;
	}
	if (*at && __builtin_add_overflow(whole, strtol(at + 1, NULL, 10), &whole))
		return false;
	if (whole > PS_LONGEST_NUMERAL || whole < count + 2 - PS_LONGEST_NUMERAL)
		return false;
	at = first;
	for (long i = whole > 0 ? 0 : whole - 1; i < count || i < whole; i++) {
		if (i == whole)
			*at++ = '.';
		*at++ = (char)(i >= 0 && i < count ? digits[i] : '0');
	}
	n->size = (size_t)(at - n->text);
	return true;
}
