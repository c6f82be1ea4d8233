/* The rows of a table that are not data: titles at the top, the header, and totals at the end. */
#include <stdlib.h>

#include "base/hash.h"
#include "base/util.h"
#include "data/csv/file.h"
#include "data/lex/date.h"
#include "data/profile/column-stats.h"
#include "data/schema/column-options.h"

/* Where a column of a schema, which has this label and so many numbered columns, stands in a file
 * of this width that names none; or -1.  A file that is one column short lacks the label. */
static int64_t
column_place(const struct ps_column *column, const struct ps_column *label, size_t numbered,
             size_t width)
{
	if (column->number == 0 || column->number > numbered)
		return -1;
	if (width == numbered)
		return column->number - 1;
	if (!label || width + 1 != numbered || column->number == label->number ||
	    label->number > numbered)
		return -1;
	return column->number - 1 - (column->number > label->number);
}

/* What stands above the table's first row. */
struct above {
	uint64_t data_line;   /* of a row that is mostly numbers, or 0 */
	bool is_short_header; /* the last such row is all words, and one cell short */
};

static size_t
count_looks(const struct ps_cells *cells, bool numbers)
{
	size_t count = 0;

	for (size_t i = 0; i < cells->count; i++) {
		enum ps_looks looks = ps_cell_looks(cells->items[i]);

		count += numbers ? looks > PS_LOOKS_TEXT : looks == PS_LOOKS_TEXT;
	}
	return count;
}

/* Text in the first cell alone, unless it may be a label, or a row with another delimiter. */
static bool
is_title(const struct ps_cells *cells, size_t width)
{
	size_t delimiters = 0;

	if (cells->count == 0 || ps_cells_filled(cells, 1) > 0 ||
	    ps_cell_looks(cells->items[0]) != PS_LOOKS_TEXT)
		return false;
	for (const char *at = cells->items[0].text; at < cells->items[0].end; at++)
		delimiters += strchr(",;\t", *at) && at + 1 < cells->items[0].end && at[1] != ' ';
	return delimiters + 1 < width && (cells->count == 1 || ps_find(cells->items[0], ' '));
}

static bool
may_be_top(const struct ps_preview *v, size_t width)
{
	const struct ps_cells *cells = &v->file->cells;

	if (cells->count < width || ps_cells_filled(cells, width) > 0)
		return false;
	return width == 1 || ps_cells_filled(cells, 1) > 0 ||
	       ps_cell_looks(cells->items[0]) != PS_LOOKS_TEXT;
}

/* The row could not be split.  Fail if the cause is one that would mislead the search. */
static int
check_unsplit(const struct ps_preview *v, struct ps_error *err)
{
	struct ps_cells *cells = &v->file->cells;

	if (ps_check_utf8(v->row, err) < 0 ||
	    (ps_cells_split(cells, v->row, err) < 0 && cells->count > PS_MAX_COLUMNS))
		return ps_parser_fail_at(v->p, err);
	cells->count = 0;
	return 0;
}

/* Move to the first row that has the table's width, and is more than a title.  Return 0 if there
 * is none.  The body is made to start after the titles that come first. */
static int
find_top(struct ps_preview *v, size_t width, struct above *above, struct ps_error *err)
{
	const struct ps_cells *cells = &v->file->cells;
	bool only_titles = true;
	int status;

	while ((status = ps_preview_next(v, err)) > 0 && !may_be_top(v, width)) {
		if (cells->count == 0 && !v->p->options->most_bad && check_unsplit(v, err) < 0)
			return -1;
		if (!above->data_line && cells->count > 1 &&
		    2 * count_looks(cells, true) > cells->count)
			above->data_line = v->p->line;
		above->is_short_header = width > 2 && cells->count + 1 == width &&
		                         count_looks(cells, false) == cells->count;
		/* A row to predict that has the table's width is not skipped as a title. */
		only_titles &=
		    is_title(cells, width) && !(v->p->options->any_label && cells->count == width);
		if (only_titles) {
			v->file->body = v->p->lines.offset;
			v->file->body_line = v->p->lines.number;
		}
	}
	above->is_short_header &= status > 0 && count_looks(cells, true) > 0;
	return status;
}

/* How the top row's cells compare with the columns below them. */
struct evidence {
	size_t words, numbers; /* above numbers */
	size_t known, filled;  /* names, and cells that are not empty */
	size_t recurring, others_recurring;
};

static int
decide_by_evidence(const struct evidence *e, const struct ps_parser *p, struct ps_error *err)
{
	if (ps_options_name_columns(p->options) || (e->words > 0 && e->numbers == 0))
		return 1;
	if (e->words == 0 && (e->numbers > 0 || e->recurring > 0))
		return 0;
	if (e->words == 0 && (e->known > 0 || e->others_recurring > 0))
		return 1;
	return ps_parser_fail(p, err,
	                      "this row may be the columns' names or data; give --header or "
	                      "--no-header, or for documents --format text");
}

/* A column, from the top row down. */
struct below {
	struct ps_column_stats stats; /* without the top row */
	uint64_t first, second;       /* hashes of cells */
	bool first_recurs, second_recurs;
};

static int
note_cell(struct below *b, const struct ps_preview *v, struct ps_str cell, struct ps_error *err)
{
	uint64_t hash = ps_hash(cell.text, ps_str_size(cell), 0);

	b->first_recurs |= v->taken > 1 && hash == b->first && !ps_cell_is_missing(cell);
	b->second_recurs |= v->taken > 2 && hash == b->second;
	if (v->taken <= 2)
		*(v->taken == 1 ? &b->first : &b->second) = hash;
	if (v->taken == 1)
		return 0;
	return ps_column_stats_add(&b->stats, cell, &v->file->dialect, &v->p->folded, err);
}

static int
look_below(struct ps_csv_file *file, struct ps_parser *p, struct below *columns,
           struct ps_error *err)
{
	struct ps_preview v = ps_preview_open(file, p, PS_PREVIEW_ROWS);
	size_t width = file->map.own.count;
	int status;

	while ((status = ps_preview_next(&v, err)) > 0)
		for (size_t i = 0; file->cells.count >= width && i < width; i++)
			if (note_cell(&columns[i], &v, file->cells.items[i], err) < 0)
				return -1;
	return status;
}

/* Above times, a time counts as a number above numbers does. */
static void
add_evidence(struct evidence *e, const struct ps_column *column, const struct below *below)
{
	const struct ps_column_stats *stats = &below->stats;
	struct ps_str name = ps_str_of(column->name);
	enum ps_looks looks = column->kind ? PS_LOOKS_MISSING : ps_cell_looks(name);
	struct ps_date date;

	if (ps_column_holds_times(stats) && ps_read_date(name, PS_DAY_FIRST, &date))
		looks = PS_LOOKS_NUMBER;
	if (ps_column_holds_numbers(stats) || ps_column_holds_times(stats) ||
	    (looks == PS_LOOKS_NUMBER && stats->numbers == stats->cells)) {
		e->words += looks == PS_LOOKS_TEXT;
		e->numbers += looks == PS_LOOKS_NUMBER;
	}
	e->known += ps_is_usual_label(column->name);
	e->recurring += below->first_recurs;
	e->others_recurring += below->second_recurs;
}

static int
guess_header(struct ps_csv_file *file, struct ps_parser *p, uint64_t top, struct ps_error *err)
{
	uint64_t body = file->body, line = p->line;
	struct below *columns = calloc(file->map.own.count + 1, sizeof *columns);
	struct evidence e = { 0 };
	int status;

	if (!columns)
		return ps_fail_memory(err);
	file->body = top;
	status = look_below(file, p, columns, err);
	file->body = body;
	p->line = line;
	for (size_t i = 0; i < file->map.own.count; i++) {
		add_evidence(&e, &file->map.own.columns[i], &columns[i]);
		ps_column_stats_free(&columns[i].stats);
	}
	free(columns);
	return status < 0 ? -1 : decide_by_evidence(&e, p, err);
}

static bool
matches_schema_header(const struct ps_csv_file *file, const struct ps_schema *schema)
{
	const struct ps_column *label = ps_schema_find_kind(schema, PS_LABEL);
	struct evidence e = { 0 };

	for (size_t i = 0; i < file->map.own.count; i++) {
		const struct ps_column *own = &file->map.own.columns[i];

		e.filled += !own->kind;
		e.known += !own->kind && schema->has_header && ps_schema_find(schema, own->key);
	}
	if (2 * e.known > e.filled)
		return true;
	for (size_t i = 0, numbered = ps_schema_width(schema); i < schema->fields; i++) {
		int64_t place =
		    column_place(&schema->columns[i], label, numbered, file->map.own.count);
		const struct ps_column *own = place < 0 ? NULL : &file->map.own.columns[place];

		if (own && !own->kind && schema->columns[i].kind == PS_NUMBER) {
			enum ps_looks looks = ps_cell_looks(ps_str_of(own->name));

			e.words += looks == PS_LOOKS_TEXT;
			e.numbers += looks > PS_LOOKS_TEXT;
		}
	}
	return e.numbers == 0 && (e.known > 0 || e.words >= (schema->has_header ? 1U : 2U));
}

/* Under a header, a column without a name is a spreadsheet's margin or a data frame's index. */
static int
list_columns(struct ps_csv_file *file, size_t width, bool named, struct ps_error *err)
{
	ps_schema_free(&file->map.own);
	file->map.own.is_v1 = file->cells.is_v1;
	for (uint32_t i = 0; i < width; i++) {
		struct ps_str name = named ? file->cells.items[i] : ps_str_of("");

		name.end = name.text + PS_MIN(ps_str_size(name), PS_LONGEST_NAME);
		if (ps_schema_add(&file->map.own, name,
		                  named && name.text == name.end ? PS_IGNORED : 0, i + 1, err) < 0)
			return -1;
	}
	return ps_schema_index(&file->map.own, err);
}

/* Whether the row at which the preview stands is the header. */
static int
is_header(struct ps_preview *v, size_t width, struct ps_error *err)
{
	struct ps_csv_file *file = v->file;

	ps_buffer_set(&file->header, v->row.text, ps_str_size(v->row));
	if (file->header.failed)
		return ps_fail_memory(err);
	if (list_columns(file, width, true, err) < 0)
		return -1;
	if (v->p->options->header)
		return v->p->options->header == PS_HEADER_PRESENT;
	return v->p->schema ? matches_schema_header(file, v->p->schema)
	                    : guess_header(file, v->p, v->offset, err);
}

int
ps_csv_find_header(struct ps_csv_file *file, struct ps_parser *p, size_t width,
                   struct ps_error *err)
{
	struct ps_preview preview = ps_preview_open(file, p, PS_MAX_TITLES);
	struct above above = { 0 };
	int found = find_top(&preview, width, &above, err);
	uint64_t after = p->lines.offset, lines = p->lines.number, top = p->line;

	file->is_blank = preview.taken == 0;
	/* The rows may all end in a delimiter. */
	if (above.is_short_header && ps_cells_filled(&file->cells, width - 1) == 0)
		return ps_csv_find_header(file, p, width - 1, err);
	if (above.is_short_header && p->options->header != PS_HEADER_ABSENT)
		return ps_parser_fail(
		    p, err,
		    "this row has one cell more than the header; if that is its name, "
		    "start the header with a delimiter");
	found = found > 0 ? is_header(&preview, width, err) : found;
	file->titles = found > 0 ? top - 1 : file->body_line;
	if (found <= 0)
		return found < 0 ? -1 : list_columns(file, width, false, err);
	if (above.data_line) {
		p->line = above.data_line;
		return ps_parser_fail(
		    p, err, "this row of numbers stands above the header, and has another width");
	}
	file->map.own.has_header = true;
	file->body = after;
	file->body_line = lines;
	return 0;
}

bool
ps_csv_names_totals(const struct ps_csv_file *file)
{
	struct ps_str first = file->cells.items[0];

	return ps_is_word(first, "total") || ps_is_word(first, "totals") ||
	       ps_is_word(first, "grand total");
}
