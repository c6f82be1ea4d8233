#include "data/profile/column-stats.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/feature/cell.h"

enum {
	MIN_LONG_ID = 16, /* digits, which no amount has */
	MIN_CODE = 6,     /* the length of ids that are not numbers, though most may look so */
	FEW = 32,         /* phrases */
	FEW_WORDS = 4,    /* among numbers, such as "unknown", */
	MIN_USES = 3,     /* that are no typos if each comes so often */
	ITEM_WORDS = 3,   /* at most, on average */
	SENTENCE_WORDS = 5
};

#define LARGEST_OFFSET 0x1p63
#define CLOSE 1e-4 /* numbers whose range is this share of their size keep 3 digits in a float */

static int
add_value(struct ps_distinct *d, struct ps_str value, struct ps_error *err)
{
	return ps_distinct_add(d, ps_hash(value.text, ps_str_size(value), 0), err);
}

static void
note_number(struct ps_column_stats *s, struct ps_str value, bool is_whole)
{
	double number = 0;

	ps_read_double(value, &number);
	s->least = s->numbers ? PS_MIN(s->least, number) : number;
	s->most = s->numbers ? PS_MAX(s->most, number) : number;
	s->is_inexact |= (double)(float)number != number;
	s->rises += number > s->last;
	s->last = number;
	s->numbers++;
	s->wholes += is_whole;
}

/* Ideographs, which have no spaces between, come about two to a word. */
static void
note_words(struct ps_column_stats *s, struct ps_str cell)
{
	size_t halves = 2;

	for (const char *at = cell.text + 1; at < cell.end; at++)
		if ((*at == ' ' || *at == '\n') && at[-1] != ' ')
			halves += 2;
		else
			halves += (unsigned char)*at >= 0xe3 && (unsigned char)*at <= 0xe9;
	s->words += halves / 2;
	s->phrases += halves >= 4;
}

static int
note_items(struct ps_column_stats *s, struct ps_str value, struct ps_error *err)
{
	size_t before = s->items;

	s->marked += ps_is_bracketed(value) || ps_find(value, '|');
	for (struct ps_str rest = ps_list_items(value), item; ps_list_next(&rest, &item);
	     s->items++) {
		double number;

		if (ps_is_bracketed(value) && ps_read_double(item, &number))
			s->fractional_items += number != trunc(number);
		else
			s->worded_items += !ps_cell_is_missing(item);
		if (add_value(&s->item_values, item, err) < 0)
			return -1;
	}
	s->separated += s->items > before + 1;
	return 0;
}

static bool
is_digits(struct ps_str cell)
{
	while (cell.text < cell.end && ps_is_digit(*cell.text))
		cell.text++;
	return cell.text == cell.end;
}

/* An ambiguous or infinite number is left as text, and is for the reader to refuse. */
static bool
is_bad_number(struct ps_str cell)
{
	return !ps_find(cell, 'e') && !ps_find(cell, 'E') && ps_cell_looks(cell) == PS_LOOKS_NUMBER;
}

int
ps_column_stats_add(struct ps_column_stats *s, struct ps_str cell, const struct ps_dialect *dialect,
                    struct ps_buffer *room, struct ps_error *err)
{
	struct ps_str value = cell;
	bool is_plain = cell.text < cell.end && ps_is_plain_id(cell);
	int type = !is_plain         ? ps_normalise_cell(&value, dialect, room, err)
	           : is_digits(cell) ? PS_VALUE_WHOLE
	                             : PS_VALUE_TEXT;

	if (type <= 0) {
		s->missing_words += cell.text < cell.end;
		return type;
	}
	s->digit_strings += type == PS_VALUE_WHOLE && (is_plain || is_digits(cell));
	s->length = !s->cells++ || s->length == ps_str_size(cell) ? ps_str_size(cell) : SIZE_MAX;
	s->long_ids += ps_str_size(cell) >= MIN_LONG_ID && type == PS_VALUE_WHOLE &&
	               ps_str_size(value) >= MIN_LONG_ID && ps_str_size(value) <= ps_str_size(cell);
	if (type == PS_VALUE_WHOLE || type == PS_VALUE_FRACTION)
		note_number(s, value, type == PS_VALUE_WHOLE);
	else if (type == PS_VALUE_DATE || type == PS_VALUE_AMBIGUOUS_DATE)
		s->times++;
	else if (!is_plain && is_bad_number(cell))
		note_number(s, ps_str_of("0"), false);
	if (add_value(&s->values, value, err) < 0 ||
	    (type >= PS_VALUE_TEXT && ps_distinct_count(&s->others) <= FEW_WORDS &&
	     add_value(&s->others, value, err) < 0))
		return -1;
	if (is_plain) {
		s->words++;
		s->items++;
		s->worded_items++;
		return add_value(&s->item_values, value, err);
	}
	note_words(s, cell);
	return note_items(s, type >= PS_VALUE_TEXT ? value : cell, err);
}

/* The few other cells are taken for mistakes, which the reader reports. */
static bool
is_nearly_all(size_t some, size_t cells)
{
	return some > 0 && (some >= 9 * (cells - some) || (some + 1 == cells && some >= 3));
}

static bool
are_codes(const struct ps_column_stats *s)
{
	return s->numbers < s->cells && s->length >= MIN_CODE && s->length <= UINT8_MAX;
}

bool
ps_column_holds_numbers(const struct ps_column_stats *s)
{
	return !are_codes(s) && is_nearly_all(s->numbers, s->cells);
}

bool
ps_column_holds_times(const struct ps_column_stats *s)
{
	return is_nearly_all(s->times, s->cells);
}

static bool
repeats(const struct ps_distinct *values, size_t count)
{
	return 2 * ps_distinct_count(values) <= count;
}

static bool
are_varied(const struct ps_column_stats *s)
{
	return ps_distinct_count(&s->values) > FEW && !repeats(&s->values, s->cells);
}

/* Commas and semicolons are also in names and sentences, whose parts do not recur. */
static bool
holds_lists(const struct ps_column_stats *s)
{
	if (s->words > ITEM_WORDS * s->items + s->cells / 2)
		return false;
	if (10 * s->marked >= s->cells)
		return true;
	return 10 * s->separated >= s->cells &&
	       (ps_distinct_count(&s->item_values) < ps_distinct_count(&s->values) ||
	        are_varied(s)) &&
	       repeats(&s->item_values, s->items);
}

static bool
holds_text(const struct ps_column_stats *s)
{
	if (s->words >= SENTENCE_WORDS * s->cells)
		return ps_distinct_count(&s->values) > FEW || !repeats(&s->values, s->cells);
	return 2 * s->phrases > s->cells && are_varied(s);
}

static bool
holds_numbers_and_words(const struct ps_column_stats *s)
{
	size_t words = ps_distinct_count(&s->others);

	return words > 0 && words <= FEW_WORDS && s->cells - s->numbers >= MIN_USES * words &&
	       s->times == 0 && ps_distinct_count(&s->values) > FEW && !are_codes(s);
}

/* A sample of a large input seldom meets an id twice, so there only a serial number is not one. */
static bool
may_be_ids(const struct ps_column_stats *s, bool is_whole)
{
	if (s->wholes < s->numbers || s->least == s->most || (s->least >= 0 && s->most <= 1))
		return false;
	return 4 * ps_distinct_count(&s->values) <= 3 * s->cells ||
	       (!is_whole && !is_nearly_all(s->rises, s->numbers));
}

/* No amount is so long, or has many codes among its values.  But ids that never repeat would give
 * nothing, and may be times in nanoseconds. */
static bool
are_only_ids(const struct ps_column_stats *s, bool is_whole)
{
	if (2 * s->long_ids > s->cells)
		return s->cells <= FEW || s->least == s->most || may_be_ids(s, is_whole);
	return ps_distinct_count(&s->others) > FEW_WORDS && may_be_ids(s, is_whole);
}

static bool
is_typed(const struct ps_column_stats *s, enum ps_kind kind)
{
	return 2 * s->typed[kind] > s->cells + s->missing_words;
}

/* A writer that has types kept these as strings on purpose.  Where there is a word for missing, it
 * had no choice. */
static bool
are_typed_codes(const struct ps_column_stats *s)
{
	return is_typed(s, PS_CATEGORY) && s->digit_strings == s->cells && s->missing_words == 0;
}

static enum ps_kind
kind_of(const struct ps_column_stats *s, bool is_whole)
{
	if (s->cells > 0 && (is_typed(s, PS_LIST) || is_typed(s, PS_TIME)))
		return is_typed(s, PS_LIST) ? PS_LIST : PS_TIME;
	if (s->cells > 0 && are_typed_codes(s))
		return PS_CATEGORY;
	if (s->cells == 0 || (!is_whole && s->cells > 1 && ps_distinct_count(&s->values) == 1))
		return PS_OPEN;
	if (ps_column_holds_numbers(s) || holds_numbers_and_words(s))
		return are_only_ids(s, is_whole) ? PS_CATEGORY : PS_NUMBER;
	if (ps_column_holds_times(s))
		return PS_TIME;
	if (holds_lists(s))
		return PS_LIST;
	return holds_text(s) ? PS_WORDS : PS_CATEGORY;
}

/* The leading digits that all the numbers share, if floats would lose what follows them. */
static double
offset_of(const struct ps_column_stats *s)
{
	double nearest = s->least > 0 ? s->least : PS_MIN(s->most, 0), range = s->most - s->least;
	double size = fabs(nearest), unit = 1;

	if (!s->is_inexact || size >= LARGEST_OFFSET ||
	    (size < PS_EXACT_FLOAT_LIMIT && (range == 0 || range > size * CLOSE)))
		return 0;
	while (unit <= (range > 0 ? range : size * CLOSE))
		unit *= 10;
	return trunc(nearest / unit) * unit + 0.0;
}

void
ps_column_infer(struct ps_column *column, const struct ps_column_stats *s, bool is_whole)
{
	if (!column->kind) {
		column->kind = kind_of(s, is_whole);
		column->is_empty = s->cells == 0;
		column->is_vector =
		    column->kind == PS_LIST && s->fractional_items > 0 && s->worded_items == 0;
		column->has_categories = column->kind == PS_NUMBER && may_be_ids(s, is_whole);
		column->has_words = column->kind == PS_NUMBER && holds_numbers_and_words(s);
	}
	column->has_dates = column->kind == PS_CATEGORY && ps_column_holds_times(s);
	if (column->kind == PS_CATEGORY && !column->has_dates && are_codes(s))
		column->code_length = (uint8_t)s->length;
	if (column->kind == PS_NUMBER)
		column->offset = offset_of(s);
}

void
ps_column_stats_free(struct ps_column_stats *s)
{
	free(s->values.smallest);
	free(s->others.smallest);
	free(s->item_values.smallest);
}
