#include "data/feature/category.h"

#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "data/feature/cell.h"
#include "data/lex/date.h"
#include "data/lex/numeral.h"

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

/* What is ambiguous stays text. */
int
ps_normalise_cell(struct ps_str *cell, const struct ps_dialect *dialect, struct ps_buffer *room,
                  struct ps_error *err)
{
	char text[PS_DATE_ROOM];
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
