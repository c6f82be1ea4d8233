#include "data/feature/cell.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/lex/date.h"
#include "data/lex/numeral.h"

enum {
	V1_MISSING_LABELS = 7,
	MISSING_LABELS = 11,
	LONGEST_MISSING = 19
};

/* Only the first MISSING_LABELS can be no class's name.  may_be_missing knows these too. */
static const char *const missing[] = {
	"",       "\\N",     "?",       "NA",     "N/A",    "NaN",        "null",
	"<NA>",   "NaT",     "#N/A",    "(null)", "None",   "nil",        "-",
	"--",     ".",       "n.a.",    "#NA",    "-NaN",   "<null>",     "<nil>",
	"#NULL!", "#DIV/0!", "#VALUE!", "\u2013", "\u2014", "0000-00-00", "0000-00-00 00:00:00",
};

/* The cell starts with a letter or a digit. */
static bool
may_be_missing(struct ps_str cell)
{
	size_t size = ps_str_size(cell);

	return (size <= 4 && (*cell.text | ' ') == 'n') ||
	       (size >= 10 && memcmp(cell.text, "0000-", 5) == 0);
}

static bool
is_missing(struct ps_str cell, size_t spellings)
{
	char first = (char)(cell.text < cell.end ? *cell.text | ' ' : ' ');

	if (cell.text < cell.end && ps_is_alnum(*cell.text) && !may_be_missing(cell))
		return false;
	for (size_t i = 0; i < spellings && ps_str_size(cell) <= LONGEST_MISSING; i++)
		if ((*missing[i] | ' ') == first && ps_is_word(cell, missing[i]))
			return true;
	return false;
}

bool
ps_cell_is_missing(struct ps_str cell)
{
	return is_missing(cell, PS_COUNT(missing));
}

enum ps_looks
ps_cell_looks(struct ps_str cell)
{
	struct ps_numeral numeral;
	double value;

	if (ps_cell_is_missing(cell))
		return PS_LOOKS_MISSING;
	if (ps_read_numeral(cell, PS_DECIMAL_POINT, &numeral) || ps_read_double(cell, &value))
		return PS_LOOKS_NUMBER;
	cell.text += *cell.text == '-' || *cell.text == '+';
	return ps_is_word(cell, "inf") || ps_is_word(cell, "infinity") ? PS_LOOKS_NUMBER
	                                                               : PS_LOOKS_TEXT;
}

/* Without an offset the text is rounded once, not twice. */
static bool
read_float(struct ps_str text, double offset, float *value)
{
	double wide;

	if (offset == 0)
		return ps_parse_float(text.text, text.end, value) == text.end;
	return ps_read_double(text, &wide) && isfinite(*value = (float)(wide - offset));
}

static int
refuse_ambiguous(const struct ps_parser *p, struct ps_str cell, const struct ps_numeral *n,
                 struct ps_error *err)
{
	if (!n->is_ambiguous || p->dialect.decimals != PS_DECIMAL_UNKNOWN || p->schema->is_v1)
		return 0;
	return ps_fail(err,
	               "\"%s\": this mark may part thousands or start a fraction, and no other "
	               "number shows which; remove it, or add a 0 to the fraction",
	               ps_show(cell).text);
}

int
ps_cell_float(const struct ps_parser *p, struct ps_str cell, double offset, float *value,
              struct ps_error *err)
{
	const char *why = "expected a number, as in the other rows";
	struct ps_numeral n;

	if (p->dialect.decimals == PS_DECIMAL_POINT &&
	    (offset == 0 ? ps_read_padded_float(cell, value) : read_float(cell, offset, value)))
		return 1;
	if (ps_read_numeral(cell, p->dialect.decimals, &n)) {
		if (read_float(ps_numeral_text(&n), offset, value))
			return refuse_ambiguous(p, cell, &n, err) < 0 ? -1 : 1;
		why = "too large for a 32-bit float";
	} else if (read_float(cell, offset, value)) {
		return 1;
	} else if (ps_cell_is_missing(cell)) {
		return 0;
	} else if (ps_cell_looks(cell) == PS_LOOKS_NUMBER) {
		why = "expected a finite number";
	}
	return ps_fail(err, "\"%s\": %s", ps_show(cell).text, why);
}

static bool
is_list_separator(char c)
{
	return c == '|' || c == ';' || c == ',';
}

/* The quote that ends an item which starts with one, or NULL. */
static const char *
closing_quote(struct ps_str rest)
{
	char quote = *rest.text;
	struct ps_str after = { rest.text + 1, rest.end };
	const char *found = quote == '"' || quote == '\'' ? ps_find(after, quote) : NULL;

	if (!found)
		return NULL;
	after = ps_trim((struct ps_str){ found + 1, rest.end });
	return after.text == after.end || is_list_separator(*after.text) ? found : NULL;
}

bool
ps_list_next(struct ps_str *rest, struct ps_str *item)
{
	const char *closing, *at;

	*rest = ps_trim(*rest);
	if (rest->text == rest->end)
		return false;
	closing = closing_quote(*rest);
	for (at = closing ? closing : rest->text; at < rest->end && !is_list_separator(*at);)
		at++;
	*item = ps_trim(closing ? (struct ps_str){ rest->text + 1, closing }
	                        : (struct ps_str){ rest->text, at });
	rest->text = at + (at < rest->end);
	return true;
}

size_t
ps_list_start_item(struct ps_buffer *list, size_t others)
{
	if (others > 0)
		ps_put(list, ", ", 2);
	return list->size;
}

/* Quotes cannot be escaped, so in an item with both sorts one stands for the other. */
void
ps_list_end_item(struct ps_buffer *list, size_t start)
{
	size_t size = list->size - start, plain = 0;
	char *text, quote;

	if (list->failed)
		return;
	for (text = (char *)list->data + start; plain < size && !is_list_separator(text[plain]);)
		plain++;
	if ((plain == size && (size == 0 || (*text != '"' && *text != '\''))) ||
	    !ps_put_space(list, 2))
		return;
	text = memmove(list->data + start + 1, list->data + start, size);
	quote = memchr(text, '"', size) && !memchr(text, '\'', size) ? '\'' : '"';
	for (char *at = text; (at = memchr(at, quote, (size_t)(text + size - at)));)
		*at = '\'';
	text[-1] = text[size] = quote;
}

/* Among decimal points 1,5 is a word.  In version 1, so are $5 and 1,500. */
static bool
read_numeric_label(const struct ps_parser *p, struct ps_str cell, struct ps_numeral *n,
                   double *label)
{
	bool has_points = p->dialect.decimals == PS_DECIMAL_POINT;

	n->is_ambiguous = false;
	if (has_points && ps_read_double(cell, label))
		return true;
	if (!ps_read_numeral(cell, p->dialect.decimals, n))
		return ps_read_double(cell, label);
	return !(has_points && n->mark == ',') && !(p->schema->is_v1 && n->is_decorated) &&
	       ps_read_double(ps_numeral_text(n), label);
}

int
ps_cell_label(const struct ps_parser *p, struct ps_str cell, double *label, struct ps_error *err)
{
	struct ps_numeral n;

	if (read_numeric_label(p, cell, &n, label)) {
		*label += 0.0; /* -0 and 0 are one class */
		return p->options->any_label ? 0 : refuse_ambiguous(p, cell, &n, err);
	}
	*label = NAN;
	if (!is_missing(cell, p->schema->is_v1 ? V1_MISSING_LABELS : MISSING_LABELS))
		return 1;
	return p->options->any_label
	           ? 0
	           : ps_fail(err, "\"%s\": the label is missing", ps_show(cell).text);
}

static int
replace(struct ps_str *cell, const char *text, size_t size, struct ps_buffer *room,
        struct ps_error *err)
{
	ps_buffer_set(room, text, size);
	if (room->failed)
		return ps_fail_memory(err);
	*cell = (struct ps_str){ (char *)room->data, (char *)room->data + size };
	return 0;
}

/* Which bytes of a short cell are what. */
struct cell_masks {
	uint64_t all, digits, letters, colons;
};

static uint64_t
without_first(uint64_t bits)
{
	return bits & (bits - 1);
}

/* Its only letter can be an exponent's. */
static bool
may_be_numeral(struct ps_str cell, struct cell_masks m)
{
	return !m.letters || (!without_first(m.letters) && !(m.letters & 1) &&
	                      (cell.text[__builtin_ctzll(m.letters)] | ' ') == 'e');
}

/* It takes a time, two numbers and a month's name, or three numbers and marks between them. */
static bool
may_be_date(struct cell_masks m)
{
	uint64_t second = without_first(m.digits & ~(m.digits << 1)), third = without_first(second);
	bool has_word = m.letters & m.letters << 1 & m.letters << 2;
	bool has_marks = m.all & ~(m.digits | m.letters);

	return (second != 0) & ((m.colons != 0) | ((third == 0) & has_word) |
	                        ((third != 0) & (without_first(third) == 0) & has_marks));
}

bool
ps_fold_plain_text(struct ps_str *cell, char room[PS_STRIDE])
{
	size_t size = ps_str_size(*cell);
	struct cell_masks m = { .all = ps_first_bytes(size) };
	uint64_t foreign = 0;

	if (size == 0 || size > PS_STRIDE || !ps_is_alnum(*cell->text) || may_be_missing(*cell))
		return false;
	for (size_t at = 0; at < size; at += sizeof(ps_chars)) {
		ps_chars chars = ps_load_chars(cell->text + at);
		ps_chars letters = ps_chars_between(chars | ' ', 'a', 'z');

		m.digits |= (uint64_t)ps_top_bits(ps_chars_between(chars, '0', '9')) << at & m.all;
		m.letters |= (uint64_t)ps_top_bits(letters) << at & m.all;
		m.colons |= (uint64_t)ps_top_bits(chars == ':') << at & m.all;
		foreign |= (uint64_t)ps_top_bits(chars) << at & m.all;
		chars |= letters & ' ';
		memcpy(room + at, &chars, sizeof chars);
	}
	if (foreign || may_be_numeral(*cell, m) || may_be_date(m))
		return false;
	*cell = (struct ps_str){ room, room + size };
	return true;
}

/* What is ambiguous stays text. */
int
ps_normalise_cell(struct ps_str *cell, const struct ps_dialect *dialect, struct ps_buffer *room,
                  struct ps_error *err)
{
	char text[PS_DATE_SIZE];
	struct ps_numeral n;
	struct ps_date date;
	bool is_date;

	if (ps_read_numeral(*cell, dialect->decimals, &n) && !n.may_be_hex &&
	    !(n.is_ambiguous && dialect->decimals == PS_DECIMAL_UNKNOWN) &&
	    ps_numeral_normalise(&n)) {
		if (replace(cell, n.text, n.size, room, err) < 0)
			return -1;
		return ps_find(*cell, '.') ? PS_VALUE_FRACTION : PS_VALUE_WHOLE;
	}
	if (ps_cell_is_missing(*cell))
		return PS_VALUE_MISSING;
	is_date = ps_read_date(*cell, dialect->day_order, &date);
	if (is_date && !date.is_ambiguous)
		return replace(cell, text, ps_date_format(&date, text), room, err) < 0
		           ? -1
		           : PS_VALUE_DATE;
	return ps_fold_text(cell, room, err) < 0 ? -1
	       : is_date                         ? PS_VALUE_AMBIGUOUS_DATE
	                                         : PS_VALUE_TEXT;
}

int
ps_category_key(const struct ps_schema *schema, uint32_t field, const char *text, uint64_t *key,
                struct ps_error *err)
{
	struct ps_buffer clean = { 0 }, room = { 0 };
	struct ps_str cell = ps_str_of(text);
	int type = ps_clean_line(&cell, schema->is_v1, &clean, err);

	cell = ps_trim(cell);
	if (type == 0)
		type = schema->is_v1 ? PS_VALUE_TEXT
		                     : ps_normalise_cell(&cell, &schema->dialect, &room, err);
	*key = ps_hash(cell.text, ps_str_size(cell), schema->columns[field].key);
	ps_buffer_free(&clean);
	ps_buffer_free(&room);
	return type < 0 ? -1 : 0;
}

/* A little is added, lest 2.3, or the float next to it, count as 2.2999. */
struct ps_str
ps_magnitude_name(double value, char room[PS_NUMBER_SIZE])
{
	double size = log10(fabs(value)) + 1e-7;
	int power = (int)floor(size) - 1;
	char *to = room;

	*to++ = '~';
	if (value < 0)
		*to++ = '-';
	*to++ = (char)('0' + (int)pow(10, size - power) / 10);
	*to++ = (char)('0' + (int)pow(10, size - power) % 10);
	*to++ = 'e';
	if (power < 0)
		*to++ = '-';
	for (int unit = abs(power) >= 100 ? 100 : abs(power) >= 10 ? 10 : 1; unit > 0; unit /= 10)
		*to++ = (char)('0' + abs(power) / unit % 10);
	return (struct ps_str){ room, to };
}
