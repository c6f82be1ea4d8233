#include "data/csv/single-row.h"

#include "base/array.h"
#include "base/util.h"
#include "data/csv/features.h"
#include "data/lex/date.h"
#include "data/lex/numeral.h"
#include "data/lex/str.h"

static int
split(struct ps_parser *p, char delimiter, struct ps_str *row, struct ps_error *err)
{
	struct ps_cells *cells = &((struct ps_column_map *)p->state)->sheet.cells;

	ps_cells_set_delimiter(cells, delimiter, p);
	ps_lines_rewind(&p->lines);
	if (ps_cells_next(cells, p, row, err) < 0)
		return -1;
	return ps_cells_split(cells, *row, err);
}

/* Training's delimiter if the row then has a width that it may have; else the one that suits best.
 */
static int
split_best(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	const struct ps_cells *cells = &((struct ps_column_map *)p->state)->sheet.cells;
	const char own = p->schema->dialect.delimiter;
	const char usual[] = { p->schema->delimiter, PS_USUAL_DELIMITERS };
	char chosen = (char)(own ? own : ',');
	enum ps_delimiter_fit best = PS_MISFIT;

	if (own && (split(p, own, row, err) < 0 || cells->count + 1 >= ps_schema_width(p->schema)))
		return split(p, own, row, err);
	for (size_t i = 0; i < sizeof usual; i++) {
		enum ps_delimiter_fit fit;

		if (!usual[i] || split(p, usual[i], row, err) < 0 || cells->count < 2)
			continue;
		fit =
		    ps_csv_fit(p->schema, usual[i], cells->count, ps_has_stray_quotes(cells, *row));
		if (fit > best) {
			best = fit;
			chosen = usual[i];
		}
	}
	return split(p, chosen, row, err);
}

static bool
suits(const struct ps_binding *slot, struct ps_str cell)
{
	struct ps_numeral numeral;
	struct ps_date date;

	if (slot->kind == PS_TIME)
		return ps_cell_is_missing(cell) || ps_read_date(cell, PS_DAY_FIRST, &date);
	return slot->kind != PS_NUMBER || ps_cell_is_missing(cell) ||
	       (ps_read_numeral(cell, PS_DECIMAL_POINT, &numeral) && !numeral.may_be_hex);
}

/* Whether a cell, which may look like a number, has the length of the next column's codes. */
static bool
is_next_code(const struct ps_parser *p, size_t place)
{
	const struct ps_column_map *t = p->state;
	size_t length = p->schema->columns[t->slots[place + 1].field].code_length;

	return t->slots[place].kind == PS_NUMBER && length > 0 &&
	       length == ps_str_size(t->sheet.cells.items[place]);
}

/* Whether the cells could as well be those of a row that has its label and has lost its end. */
static bool
may_be_cut_short(const struct ps_parser *p, size_t label, ps_label_test *is_label,
                 const void *context)
{
	const struct ps_column_map *t = p->state;
	const struct ps_cells *cells = &t->sheet.cells;

	if (label == cells->count || cells->count == 1 ||
	    (is_label && !is_label(context, cells->items[label])))
		return false;
	for (size_t i = label + 1; i < cells->count; i++)
		if (!suits(&t->slots[i], cells->items[i]) || is_next_code(p, i))
			return false;
	return true;
}

/* Give a row that is one cell short an empty label. */
static int
restore_label(struct ps_parser *p, ps_label_test *is_label, const void *context,
              struct ps_error *err)
{
	struct ps_column_map *t = p->state;
	struct ps_cells *cells = &t->sheet.cells;
	const struct ps_column *label = ps_schema_find_kind(p->schema, PS_LABEL);
	size_t width = t->sheet.columns.count, place = label ? label->number - 1 : width;

	if (place >= width || cells->count + 1 != width)
		return ps_refuse_width(cells->count, width, err);
	if (ps_schema_is_extended(p->schema) ||
	    (!p->schema->is_v1 && may_be_cut_short(p, place, is_label, context)))
		return ps_fail(err,
		               "%zu cells of %zu: the row may lack its label or another cell; give "
		               "it an empty cell for the label",
		               cells->count, width);
	if (PS_RESERVE(cells->items, cells->room, width) < 0)
		return ps_fail_memory(err);
	memmove(cells->items + place + 1, cells->items + place,
	        (cells->count++ - place) * sizeof *cells->items);
	cells->items[place].end = cells->items[place].text = cells->items[0].text;
	return 0;
}

int
ps_csv_parse_single(struct ps_parser *p, ps_label_test *is_label, const void *context,
                    struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_dialect_votes votes = { 0 };
	struct ps_column_map *t;
	struct ps_cells *cells;
	struct ps_str row;

	if ((!p->state && ps_table_assume(p, err) < 0) || split_best(p, &row, err) < 0)
		return -1;
	t = p->state;
	cells = &t->sheet.cells;
	if (cells->count == 1 && ps_str_size(ps_trim(row)) == 0)
		return 0;
	if (cells->count != t->sheet.columns.count && restore_label(p, is_label, context, err) < 0)
		return -1;
	/* One row is too little to overrule what training saw, unless it is of another make. */
	if (cells->delimiter != p->schema->dialect.delimiter || !p->schema->dialect.day_order)
		ps_dialect_vote(&votes, cells->items, cells->count);
	if (cells->delimiter == p->schema->dialect.delimiter &&
	    p->schema->dialect.decimals != PS_DECIMAL_UNKNOWN)
		votes.points = votes.commas = 0;
	p->dialect = ps_dialect_of(cells->delimiter, &votes, &p->schema->dialect);
	return ps_add_table_row(p, t, rows, err);
}
