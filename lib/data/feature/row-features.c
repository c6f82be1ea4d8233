#include "data/csv/features.h"

#include "base/hash.h"
#include "data/feature/category.h"
#include "data/feature/ngrams.h"
#include "data/lex/date.h"
#include "data/lex/list.h"

enum {
	EXACT_DIGITS = 7 /* of a whole number that a float holds */
};

/* A row's entries, as they are written. */
struct entries {
	struct ps_parser *parser;
	struct ps_sparse *rows;
	size_t count;
};

static inline void
add_entry(struct entries *e, uint64_t key, float value, uint32_t field, uint32_t name)
{
	size_t at = e->rows->entries + e->count++;

	e->rows->keys[at] = key;
	e->rows->values[at] = value;
	e->rows->meta[at] = (struct ps_entry_meta){ field, name };
}

static inline uint32_t
keep_name(struct ps_sparse *rows, struct ps_str cell)
{
	return rows->wants & PS_WANT_NAMES
	           ? ps_sparse_add_string(rows, cell.text, ps_str_size(cell))
	           : 0;
}

static inline void
add_hashed(struct entries *e, const struct ps_binding *slot, struct ps_str value,
           struct ps_str name)
{
	add_entry(e, ps_hash(value.text, ps_str_size(value), slot->key), 1, slot->field,
	          keep_name(e->rows, name));
}

/* Make a cell the text that is hashed.  Return 0 if it is missing, or more. */
static inline int
spell_category(struct ps_parser *p, struct ps_str *cell, struct ps_error *err)
{
	if (p->schema->is_v1)
		return !ps_cell_is_null(*cell);
	return ps_is_plain_id(*cell) ? 1 : ps_normalise_cell(cell, &p->dialect, &p->folded, err);
}

static int
check_day_order(const struct ps_parser *p, struct ps_str cell, const struct ps_date *date,
                struct ps_error *err)
{
	enum ps_day_order order = p->dialect.day_order;

	if (!date->is_ambiguous && (!order || !date->shown || date->shown == order))
		return 0;
	return ps_fail(err,
	               "\"%s\": %s; write dates as YYYY-MM-DD, or leave them out with --ignore",
	               ps_show(cell).text,
	               order ? "day and month stand in another order than in the other dates"
	                     : "the day or the month may come first, and the other dates do not "
	                       "settle which");
}

static int
check_date(const struct ps_parser *p, struct ps_str cell, struct ps_error *err)
{
	struct ps_date date;

	return ps_read_date(cell, p->dialect.day_order, &date)
	           ? check_day_order(p, cell, &date, err)
	           : 0;
}

static inline int
add_category(struct entries *e, const struct ps_binding *slot, struct ps_str cell,
             struct ps_error *err)
{
	struct ps_str value = cell;
	int status = spell_category(e->parser, &value, err);

	if (status > 0)
		add_hashed(e, slot, value, cell);
	return status > 0 && slot->has_dates ? check_date(e->parser, cell, err) : status;
}

static int
add_spelled_number(struct entries *e, const struct ps_binding *slot, struct ps_str cell,
                   struct ps_error *err)
{
	struct ps_parser *p = e->parser;
	const struct ps_column *column = &p->schema->columns[slot->field];
	struct ps_str value = cell;
	float number;
	int status = ps_cell_float(p, cell, column->offset, &number, err);

	if (status < 0 && column->has_words && ps_cell_looks(cell) == PS_LOOKS_TEXT)
		return add_category(e, slot, cell, err);
	if (status < 0)
		return ps_fail(err, "%s; for categories, give --categorical '%s'", err->text,
		               column->name);
	if (status > 0)
		add_entry(e, slot->key, number, slot->field, 0);
	if (status > 0 && slot->has_categories &&
	    (status = ps_normalise_cell(&value, &p->dialect, &p->folded, err)) == PS_VALUE_WHOLE)
		add_hashed(e, slot, value, cell);
	return status;
}

/* Counts are the usual numbers, and this reads one without a branch for each digit. */
static inline int
add_number(struct entries *e, const struct ps_binding *slot, struct ps_str cell,
           struct ps_error *err)
{
	size_t size = ps_str_size(cell);
	uint64_t count;

	if (size > EXACT_DIGITS || ps_read_digits(cell.text, &count) != size || slot->has_offset ||
	    ((*cell.text == '0') & (size > 1)))
		return add_spelled_number(e, slot, cell, err);
	add_entry(e, slot->key, (float)(int32_t)count, slot->field, 0);
	if (slot->has_categories)
		add_hashed(e, slot, cell, cell);
	return 0;
}

static int
add_open(struct entries *e, const struct ps_binding *slot, struct ps_str cell, struct ps_error *err)
{
	struct ps_str value = cell;
	int type = ps_normalise_cell(&value, &e->parser->dialect, &e->parser->folded, err);
	char room[PS_NUMBER_SIZE];
	double number;

	if (type > 0 && type != PS_VALUE_FRACTION)
		add_hashed(e, slot, value, cell);
	if ((type == PS_VALUE_WHOLE || type == PS_VALUE_FRACTION) &&
	    ps_read_double(value, &number) && number != 0) {
		value = ps_magnitude_name(number, room);
		add_hashed(e, slot, value, value);
	}
	return type;
}

static int
add_list(struct entries *e, const struct ps_binding *slot, struct ps_str cell, struct ps_error *err)
{
	if (ps_cell_is_missing(cell))
		return 0;
	for (struct ps_str rest = ps_list_items(cell), item; ps_list_next(&rest, &item);)
		if (ps_reserve_features(e->parser, e->rows, e->count + 1, err) < 0 ||
		    add_category(e, slot, item, err) < 0)
			return -1;
	return 0;
}

static void
add_time_part(struct entries *e, const struct ps_binding *slot, const char *unit, int value)
{
	char room[sizeof "weekday " + PS_NUMBER_SIZE], *digits = stpcpy(room, unit);
	struct ps_str name = { room, digits + ps_format_u64(digits, (uint64_t)value) };

	add_hashed(e, slot, name, name);
}

static int
add_time(struct entries *e, const struct ps_binding *slot, struct ps_str cell, struct ps_error *err)
{
	const struct ps_parser *p = e->parser;
	struct ps_date date;

	if (ps_cell_is_missing(cell))
		return 0;
	if (!ps_read_date(cell, p->dialect.day_order, &date))
		return ps_fail(
		    err,
		    "\"%s\": expected a date or a time; for categories, give --categorical '%s'",
		    ps_show(cell).text, p->schema->columns[slot->field].name);
	if (check_day_order(p, cell, &date, err) < 0)
		return -1;
	if (ps_date_has_time(&date))
		add_time_part(e, slot, "hour ", date.hour);
	if (date.month) {
		add_time_part(e, slot, "weekday ", ps_date_weekday(&date));
		add_time_part(e, slot, "month ", date.month);
	}
	return 0;
}

/* A member that is missing, or left out, leaves out the cross. */
static int
add_cross(struct entries *e, const struct ps_column_map *t, uint32_t field, struct ps_error *err)
{
	const struct ps_column *cross = &e->parser->schema->columns[field];
	uint64_t key = cross->key;
	uint32_t name = 0;

	for (uint32_t i = 0; i < cross->member_count; i++) {
		uint32_t place = t->places[cross->members[i]], part;
		struct ps_str value = place ? t->sheet.cells.items[place - 1] : ps_str_of("");
		int status = place ? spell_category(e->parser, &value, err) : 0;

		if (status <= 0)
			return status;
		key = ps_hash(value.text, ps_str_size(value), key);
		part = keep_name(e->rows, t->sheet.cells.items[place - 1]);
		if (name && part)
			e->rows->strings.data[part - 1] = ':';
		name = name ? name : part;
	}
	add_entry(e, key, 1, field, name);
	return 0;
}

static inline int
add_cell(struct entries *e, const struct ps_binding *slot, struct ps_str cell,
         struct ps_row_info *head, struct ps_error *err)
{
	if (slot->kind > PS_CROSS)
		return ps_read_info_cell(e->parser, slot->kind, cell, head, e->rows, err);
	if (ps_cell_is_null(cell))
		return 0;
	if (slot->kind == PS_CATEGORY)
		return add_category(e, slot, cell, err);
	if (slot->kind == PS_NUMBER)
		return add_number(e, slot, cell, err);
	if (slot->kind != PS_WORDS)
		return (slot->kind == PS_LIST   ? add_list
		        : slot->kind == PS_TIME ? add_time
		                                : add_open)(e, slot, cell, err);
	if (!e->parser->schema->is_v1 && ps_cell_is_missing(cell))
		return 0;
	return ps_add_ngrams(e->parser, cell, slot->key, slot->field, e->rows, &e->count, err);
}

int
ps_add_table_row(struct ps_parser *p, const struct ps_column_map *t, struct ps_sparse *rows,
                 struct ps_error *err)
{
	const struct ps_str *cells = t->sheet.cells.items;
	struct ps_row_info head = PS_DEFAULT_ROW_INFO;
	struct entries e = { p, rows, 0 };

	if (ps_reserve_features(p, rows, 0, err) < 0)
		return -1;
	for (size_t place = 0; place < t->sheet.columns.count; place++)
		if (add_cell(&e, &t->slots[place], cells[place], &head, err) < 0)
			return ps_fail_at(err, t->sheet.has_header ? "column \"%s\"" : "column %s",
			                  t->sheet.columns.columns[place].name);
	for (size_t i = 0; i < t->cross_count; i++)
		if (add_cross(&e, t, t->crosses[i], err) < 0)
			return -1;
	if (t->id)
		ps_read_info_cell(p, PS_ID, cells[t->id - 1], &head, rows, err);
	return ps_finish_row(rows, head, e.count, err);
}
