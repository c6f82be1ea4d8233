/* A table's columns, with the kinds that the options give.  The profile settles the others. */
#include "base/util.h"
#include "data/feature/column-map.h"
#include "data/schema/column-options.h"

static void
choose_usual_label(struct ps_schema *columns)
{
	struct ps_column *label = NULL;
	size_t found = 0;

	for (struct ps_column *c = columns->columns; c < columns->columns + columns->count; c++)
		if (!c->kind && ps_is_usual_label(c->name) && found++ == 0)
			label = c;
	if (found == 1)
		label->kind = PS_LABEL;
}

/* Beside a model's schema, the options may name columns that only the model has. */
static int
give_kinds(struct ps_schema *columns, const struct ps_parser *p, struct ps_error *err)
{
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		if (kind != PS_CROSS &&
		    ps_columns_assign(columns, p->options, kind, !p->schema, err) < 0)
			return -1;
	if (!p->options->columns[PS_LABEL] && !p->schema)
		choose_usual_label(columns);
	for (struct ps_column *c = columns->columns; c < columns->columns + columns->count; c++) {
		if (!c->kind && p->options->only_categorical)
			c->kind = PS_IGNORED;
		c->is_undecided = c->kind <= PS_CATEGORY;
	}
	return p->schema ? 0 : ps_columns_check_names(columns, err);
}

int
ps_text_table_settle(struct ps_parser *p, struct ps_schema *schema, struct ps_error *err)
{
	struct ps_csv_file sheet = { 0 };
	int status = ps_csv_sniff(&sheet, p, err);

	ps_schema_swap_columns(schema, &sheet.columns);
	if (sheet.is_blank)
		schema->format = NULL;
	else if (status == 0 && give_kinds(schema, p, err) < 0)
		status = ps_fail_at(err, "%s", ps_stream_name(p->lines.stream));
	schema->has_header = sheet.has_header;
	schema->delimiter = p->options->delimiter;
	schema->no_quotes = p->options->no_quotes;
	schema->ngrams = PS_MAX(p->options->ngrams, 1);
	schema->dialect = sheet.dialect;
	schema->titles = sheet.titles;
	ps_csv_free(&sheet);
	return status;
}
