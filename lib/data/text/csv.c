/* CSV, TSV and Hive's text. */
#include <stdlib.h>

#include "base/util.h"
#include "data/csv/features.h"
#include "data/lex/str.h"

static void
free_table(void *state)
{
	struct ps_column_map *t = state;

	ps_csv_free(&t->sheet);
	free(t->slots);
	free(t->places);
	free(t->crosses);
	free(t);
}

static int
survey(struct ps_parser *p, bool is_strict, struct ps_error *err)
{
	struct ps_column_map *t = p->state = calloc(1, sizeof *t);

	if (!t)
		return ps_fail_memory(err);
	if (ps_csv_sniff(&t->sheet, p, err) < 0)
		return -1;
	ps_lines_rewind(&p->lines);
	p->lines.hold = false;
	p->dialect = t->sheet.dialect;
	return ps_match_columns(t, p, is_strict, err) < 0
	           ? ps_fail_at(err, "%s", ps_lines_name(&p->lines))
	           : 0;
}

int
ps_table_assume(struct ps_parser *p, struct ps_error *err)
{
	struct ps_column_map *t = p->state = calloc(1, sizeof *t);
	int status = t ? 0 : ps_fail_memory(err);

	for (size_t i = 0, width = ps_schema_width(p->schema); status == 0 && i < width; i++)
		status = ps_schema_add(&t->sheet.columns, ps_str_of(""), 0, (uint32_t)i + 1, err);
	if (status == 0 && ps_schema_index(&t->sheet.columns, err) == 0 &&
	    ps_match_columns(t, p, true, err) == 0)
		return 0;
	ps_parser_reset(p);
	return -1;
}

int
ps_csv_start(struct ps_parser *p, uint64_t from, uint64_t stop, bool is_strict,
             struct ps_error *err)
{
	struct ps_str title;
	struct ps_column_map *t;
	int status = 1;

	if (!p->state && survey(p, is_strict, err) < 0)
		return -1;
	t = p->state;
	if (from > 0 || stop != UINT64_MAX)
		return ps_csv_seek(&t->sheet, p, from, stop, err);
	while (status > 0 && p->lines.number < t->sheet.body_line)
		status = ps_lines_next(&p->lines, &title, err);
	return PS_MIN(status, 0);
}

static int
start(struct ps_parser *p, uint64_t from, uint64_t stop, struct ps_error *err)
{
	return ps_csv_start(p, from, stop, true, err);
}

static int
next_row(struct ps_parser *p, struct ps_str *row, struct ps_error *err)
{
	struct ps_cells *cells = &((struct ps_column_map *)p->state)->sheet.cells;
	int status = ps_cells_next(cells, p, row, err);

	if (status <= 0 || !cells->is_open)
		return status;
	ps_error_set(err, PS_ERROR_FAILURE, 0, "a quote opens in this row, and %s",
	             p->lines.offset >= p->lines.stop
	                 ? "is still open where the next part starts; convert the file in one "
	                   "piece with ps-partition"
	                 : "is never closed; " PS_QUOTES_ADVICE);
	return ps_parser_fail_at(p, err);
}

/* Spreadsheets write rows of empty cells, and nothing is learned from those; but where rows have no
 * label, each is owed its prediction. */
static bool
is_passed_over(const struct ps_parser *p, const struct ps_csv_file *sheet)
{
	const struct ps_cells *cells = &sheet->cells;

	if (cells->items[0].text < cells->items[0].end || ps_cells_filled(cells, 0) > 0)
		return false;
	if (cells->count == 1)
		return !p->options->any_label || sheet->columns.count > 1 || sheet->is_blank;
	return !p->options->any_label && ps_schema_find_kind(p->schema, PS_LABEL);
}

static int
parse_row(struct ps_parser *p, struct ps_str row, struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_column_map *t = p->state;
	struct ps_cells *cells = &t->sheet.cells;
	size_t width = t->sheet.columns.count;

	if (ps_csv_repeats_header(&t->sheet, row))
		return 0;
	if (p->line < p->lines.number && cells->delimiter == '\t' &&
	    ps_quotes_join_rows(cells, row, width)) {
		p->is_lost = true;
		return ps_fail(err, "a quote opens in this row, and takes in lines that look like "
		                    "rows; " PS_QUOTES_ADVICE);
	}
	if (ps_cells_split(cells, row, err) < 0) {
		p->is_lost = p->line < p->lines.number;
		return -1;
	}
	if (is_passed_over(p, &t->sheet))
		return 0;
	if (cells->count < width || ps_cells_filled(cells, width) > 0 || t->sheet.is_blank)
		return ps_fail(
		    err, "row \"%s\": expected %zu cells, and found %zu", ps_show(row).text,
		    t->sheet.is_blank ? ps_schema_width(p->schema) : width, cells->count);
	if (p->schema->votes && p->schema->votes[p->input].ends_in_totals &&
	    !p->options->any_label && ps_csv_names_totals(&t->sheet))
		return ps_fail(err,
		               "row \"%s\": this last row looks like the totals of the others; "
		               "remove it, or if it is data, move it up",
		               ps_show(row).text);
	return ps_add_table_row(p, t, rows, err);
}

#define TABLE_FORMAT(format_name)                                                                  \
	{                                                                                          \
		.name = (format_name), .family = PS_FAMILY_TABLE, .settle = ps_text_table_settle,  \
		.start = start, .next = next_row, .parse = parse_row, .free = free_table           \
	}

const struct ps_text_format ps_csv_format = TABLE_FORMAT("csv");
const struct ps_text_format ps_tsv_format = TABLE_FORMAT("tsv");
