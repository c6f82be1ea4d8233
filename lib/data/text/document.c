/* Raw text, one document a line.  Columns that options number come first, with tabs after them. */
#include <stdlib.h>

#include "base/util.h"
#include "data/feature/group.h"
#include "data/feature/row-builder.h"
#include "data/schema/column-options.h"
#include "data/text/formats.h"

enum {
	MAX_COLUMNS = 64
};

struct layout {
	enum ps_kind kinds[MAX_COLUMNS]; /* 0 for text */
	size_t least;                    /* the cells that a line must have */
	size_t cut;                      /* those that are cut off; the rest is text */
	size_t group;                    /* the column of --group, from 1; or 0 */
	uint64_t group_key;
	char delimiter;
};

static int
number_columns(struct ps_schema *all, const struct ps_text_options *options, struct ps_error *err)
{
	if (ps_options_name_columns(options))
		return ps_fail_usage(
		    err, "format text takes columns by number; for a "
		         "table that has a column of text, give --format csv --words COLUMN");
	for (uint32_t number = 1; number <= MAX_COLUMNS; number++)
		if (ps_schema_add(all, ps_str_of(""), 0, number, err) < 0)
			return -1;
	if (ps_schema_index(all, err) < 0)
		return -1;
	for (int kind = PS_LABEL; kind < PS_KINDS; kind++)
		if (ps_columns_assign(all, options, kind, true, err) < 0)
			return -1;
	return 0;
}

static int
infer_schema(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err)
{
	struct ps_schema all = { 0 };
	int status = number_columns(&all, p->options, err);

	for (uint32_t i = 0; status == 0 && i < all.count; i++)
		if (all.columns[i].kind)
			status =
			    ps_schema_add(schema, ps_str_of(""), all.columns[i].kind, i + 1, err);
	ps_schema_free(&all);
	schema->delimiter = p->options->delimiter;
	schema->ngrams = PS_MAX(p->options->ngrams, 1);
	return status < 0 ? -1 : ps_schema_index(schema, err);
}

static void
lay_out(struct layout *layout, const struct ps_schema *schema)
{
	for (size_t i = 0; i < schema->count; i++) {
		size_t number = PS_MIN(schema->columns[i].number, MAX_COLUMNS);

		if (schema->columns[i].kind > PS_CROSS) {
			layout->kinds[number - 1] = schema->columns[i].kind;
			layout->cut = PS_MAX(layout->cut, number);
		}
	}
	layout->least = PS_MAX(layout->cut, schema->count + 1);
}

static int
find_group(struct layout *layout, const struct ps_schema *schema, const char *group,
           struct ps_error *err)
{
	const struct ps_column *column =
	    ps_schema_find(schema, ps_column_key(schema, ps_str_of(group)));

	if (!column)
		return ps_fail_usage(err,
		                     "--group \"%s\": in format text, expected the number of a "
		                     "column that --id or --ignore sets apart from the words",
		                     ps_show(ps_str_of(group)).text);
	layout->group = column->number;
	layout->group_key = column->key;
	return 0;
}

/* Options that give any column replace all of the schema's. */
static int
start(struct ps_parser *p, struct ps_error *err)
{
	struct ps_schema own = { 0 };
	struct layout *layout;
	int status = infer_schema(p, &own, err);

	free(p->state);
	layout = p->state = calloc(1, sizeof *layout);
	if (layout) {
		lay_out(layout, own.count ? &own : p->schema);
		layout->delimiter = (char)(own.delimiter          ? own.delimiter
		                           : p->schema->delimiter ? p->schema->delimiter
		                                                  : '\t');
	}
	if (layout && status == 0 && p->options->group)
		status = find_group(layout, own.count ? &own : p->schema, p->options->group, err);
	ps_schema_free(&own);
	if (status < 0 || !layout)
		return status < 0 ? -1 : ps_fail_memory(err);
	return ps_parser_seek(p, err);
}

static void *
copy_state(void *state)
{
	struct layout *copy = malloc(sizeof *copy);

	return copy ? memcpy(copy, state, sizeof *copy) : NULL;
}

static size_t
count_cells(struct ps_str line, const struct layout *layout)
{
	size_t cells = 1;

	for (; cells < layout->least && (line.text = ps_find(line, layout->delimiter)); cells++)
		line.text++;
	return cells;
}

static int
add_row(struct ps_parser *p, struct ps_str line, size_t cut, struct ps_sparse *rows,
        struct ps_error *err)
{
	const struct layout *layout = p->state;
	struct ps_row_builder row = PS_NEW_ROW(p, rows);
	struct ps_str group = ps_str_of("");

	for (size_t i = 0; i < cut; i++) {
		const char *end = ps_find(line, layout->delimiter);
		struct ps_str cell = ps_trim((struct ps_str){ line.text, end ? end : line.end });

		if (ps_str_size(cell) >= 2 && *cell.text == '"' && cell.end[-1] == '"')
			cell = (struct ps_str){ cell.text + 1, cell.end - 1 };
		if ((layout->kinds[i] ? ps_read_info_cell(&row, layout->kinds[i], cell, err)
		                      : ps_add_ngrams(&row, cell, 0, 0, err)) < 0)
			return ps_fail_at(err, "column %zu", i + 1);
		group = i + 1 == layout->group ? cell : group;
		line.text = end ? end + 1 : line.end;
	}
	if (layout->group &&
	    ps_group_of_cell(p, group, layout->group_key, rows, &row.meta.id, err) < 0)
		return -1;
	return ps_add_ngrams(&row, line, 0, 0, err) < 0 ? -1 : ps_finish_row(&row, err);
}

/* Where there are no columns, a blank line is an empty document. */
static int
parse_line(struct ps_parser *p, struct ps_str line, struct ps_sparse *rows, struct ps_error *err)
{
	const struct layout *layout = p->state;
	size_t cells;

	if (ps_clean_line(&line, p->schema->is_v1, &p->clean, err) < 0)
		return -1;
	if (p->options->header == PS_HEADER_PRESENT && p->lines.first == 0 && p->line == 1)
		return 0;
	cells = count_cells(line, layout);
	if (cells == 1 && p->options->any_label)
		return add_row(p, line, 0, rows, err);
	if (layout->cut > 0 && ps_str_size(ps_trim(line)) == 0)
		return 0;
	if (cells < layout->least)
		return ps_fail(err,
		               "line \"%s\": expected %zu columns with %s between, and found %zu",
		               ps_show(line).text, layout->least,
		               layout->delimiter == '\t' ? "tabs" : "the --delimiter", cells);
	return add_row(p, line, layout->cut, rows, err);
}

const struct ps_text_format ps_document_format = {
	.name = "text",
	.family = PS_FAMILY_DOCUMENT,
	.options = PS_TAKES_ROLES | PS_TAKES_DELIMITER | PS_TAKES_NGRAMS,
	.infer_schema = infer_schema,
	.start = start,
	.copy_state = copy_state,
	.parse = parse_line,
	.free = free,
};
