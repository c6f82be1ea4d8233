/* A row that ps_predict is given, with no header and no other rows to show its layout. */
#include <stdlib.h>

#include "base/array.h"
#include "data/csv/file.h"
#include "data/lex/date.h"
#include "data/lex/numeral.h"

/* Take the columns to be all of the schema's, in their order. */
static int
assume_columns(struct ps_parser *p, struct ps_error *err)
{
	struct ps_csv_file *file = p->state = calloc(1, sizeof *file);
	int status = file ? 0 : ps_fail_memory(err);

	for (size_t i = 0, width = ps_schema_width(p->schema); status == 0 && i < width; i++)
		status = ps_schema_add(&file->map.own, ps_str_of(""), 0, (uint32_t)i + 1, err);
	if (status == 0 && ps_schema_index(&file->map.own, err) == 0 &&
	    ps_match_columns(&file->map, p, err) == 0)
		return 0;
	ps_parser_reset(p);
	return -1;
}

static int
split(struct ps_parser *p, char delimiter, struct ps_str *row, struct ps_error *err)
{
	struct ps_cells *cells = &((struct ps_csv_file *)p->state)->cells;

	ps_cells_set_delimiter(cells, delimiter, p);
	ps_lines_rewind(&p->lines);
	if (ps_cells_next(cells, p, row, err) < 0)
		return -1;
	return ps_cells_split(cells, *row, err);
}

/* By training's delimiter if the row then has a possible width; else by the one that suits best. */
static int
split_best(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	const struct ps_cells *cells = &((struct ps_csv_file *)p->state)->cells;
	const char own = p->schema->dialect.delimiter;
	const char usual[] = { p->schema->delimiter, PS_USUAL_DELIMITERS };
	char chosen = (char)(own ? own : ',');
	enum ps_delimiter_fit best = PS_FIT_NONE;

	if (own && split(p, own, row, err) < 0)
		return -1;
	if (own && cells->count + 1 >= ps_schema_width(p->schema))
		return 0;
	for (size_t i = 0; i < sizeof usual; i++) {
		enum ps_delimiter_fit fit;

		if (!usual[i] || split(p, usual[i], row, err) < 0)
			continue;
		fit = ps_csv_fit(p->schema, cells, *row);
		if (fit > best) {
			best = fit;
			chosen = usual[i];
		}
	}
	return split(p, chosen, row, err);
}

static bool
suits(const struct ps_binding *binding, struct ps_str cell)
{
	struct ps_numeral numeral;
	struct ps_date date;

	if (binding->kind == PS_TIME)
		return ps_cell_is_missing(cell) || ps_read_date(cell, PS_DAY_FIRST, &date);
	return binding->kind != PS_NUMBER || ps_cell_is_missing(cell) ||
	       (ps_read_numeral(cell, PS_DECIMAL_POINT, &numeral) && !numeral.may_be_hex);
}

/* Whether a cell, which may look like a number, has the length of the next column's codes. */
static bool
is_next_code(const struct ps_parser *p, size_t place)
{
	const struct ps_csv_file *file = p->state;
	size_t length = p->schema->columns[file->map.bindings[place + 1].field].code_length;

	return file->map.bindings[place].kind == PS_NUMBER && length > 0 &&
	       length == ps_str_size(file->cells.items[place]);
}

/* Whether the cells could as well be those of a row that has its label and has lost its end. */
static bool
may_be_cut_short(const struct ps_parser *p, size_t label)
{
	const struct ps_csv_file *file = p->state;
	const struct ps_cells *cells = &file->cells;

	if (label == cells->count || cells->count == 1 ||
	    (p->is_label && !p->is_label(p->context, cells->items[label])))
		return false;
	for (size_t i = label + 1; i < cells->count; i++)
		if (!suits(&file->map.bindings[i], cells->items[i]) || is_next_code(p, i))
			return false;
	return true;
}

/* Give a row that is one cell short an empty label. */
static int
restore_label(struct ps_parser *p, struct ps_error *err)
{
	struct ps_csv_file *file = p->state;
	struct ps_cells *cells = &file->cells;
	const struct ps_column *label = ps_schema_find_kind(p->schema, PS_LABEL);
	size_t width = file->map.own.count, place = label ? label->number - 1 : width;

	if (place >= width || cells->count + 1 != width)
		return ps_refuse_width(cells->count, width, err);
	if (ps_schema_is_extended(p->schema) || (!p->schema->is_v1 && may_be_cut_short(p, place)))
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
ps_csv_parse_single(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows,
                    struct ps_error *err)
{
	struct ps_dialect_votes votes = { 0 };
	struct ps_csv_file *file;
	struct ps_cells *cells;

	if ((!p->state && assume_columns(p, err) < 0) || split_best(p, &row, err) < 0)
		return -1;
	file = p->state;
	cells = &file->cells;
	if (cells->count == 1 && ps_str_size(ps_trim(row)) == 0)
		return 0;
	if (cells->count != file->map.own.count && restore_label(p, err) < 0)
		return -1;
	/* One row is too little to overrule what training saw, unless its delimiter differs. */
	if (cells->delimiter != p->schema->dialect.delimiter || !p->schema->dialect.day_order)
		ps_dialect_vote(&votes, cells->items, cells->count);
	if (cells->delimiter == p->schema->dialect.delimiter &&
	    p->schema->dialect.decimals != PS_DECIMAL_UNKNOWN)
		votes.points = votes.commas = 0;
	p->dialect = ps_dialect_of(cells->delimiter, &votes, &p->schema->dialect);
	return ps_add_table_row(p, &file->map, cells->items, rows, err);
}
