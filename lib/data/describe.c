/* A table is described by its cells.  Records and other formats have only features. */
#include "data/describe.h"

#include <stdlib.h>

#include "base/util.h"
#include "data/print.h"
#include "data/profile/table-stats.h"

enum {
	MAX_INDICES = 1024 /* that get lines of their own */
};

struct description {
	const struct ps_schema *schema;
	struct ps_table_stats table; /* the summaries of the schema's columns */
	bool has_fields;
	uint64_t *last_rows; /* by field: the last in which it was seen, from 1 */

	/* Where there is no table. */
	struct ps_column_summary label, features;
	struct ps_column_summary *indices; /* NULL unless all keys are below MAX_INDICES */
};

static struct ps_column_summary *
summary_of(struct description *d, enum ps_kind kind)
{
	const struct ps_column *column =
	    d->has_fields ? ps_schema_find_kind(d->schema, kind) : NULL;

	return column             ? &d->table.summaries[column - d->schema->columns]
	       : kind == PS_LABEL ? &d->label
	                          : NULL;
}

static int
add_text(struct ps_column_summary *s, const char *text, struct ps_error *err)
{
	if (!s || !text[0])
		return 0;
	s->cells++;
	return ps_column_summary_add_value(s, ps_hash(text, strlen(text), 0), ps_str_of(text), err);
}

static int
add_number(struct ps_column_summary *s, double number, struct ps_error *err)
{
	if (!s || isnan(number))
		return 0;
	s->cells++;
	return ps_column_summary_add_number(s, number, err);
}

static int
add_field_entry(struct description *d, const struct ps_sparse *rows, size_t entry,
                struct ps_error *err)
{
	struct ps_entry_meta meta = ps_sparse_meta(rows, entry);
	const struct ps_column *column;
	struct ps_column_summary *s;

	if (meta.field >= d->schema->fields)
		return ps_fail(err, "damaged: an entry's field is not in the schema");
	column = &d->schema->columns[meta.field];
	s = &d->table.summaries[meta.field];
	s->holds_floats = column->offset == 0;
	s->cells += d->last_rows[meta.field] != d->table.rows;
	d->last_rows[meta.field] = d->table.rows;
	if (rows->keys[entry] == column->key || column->is_vector)
		return ps_column_summary_add_number(s, rows->values[entry] + column->offset, err);
	if (column->has_categories &&
	    ps_cell_looks(ps_str_of(ps_sparse_string(rows, meta.name))) != PS_LOOKS_TEXT)
		return 0;
	return ps_column_summary_add_value(s, rows->keys[entry],
	                                   ps_str_of(ps_sparse_string(rows, meta.name)), err);
}

static void
drop_indices(struct description *d)
{
	for (size_t i = 0; d->indices && i < MAX_INDICES; i++)
		ps_column_summary_free(&d->indices[i]);
	free(d->indices);
	d->indices = NULL;
}

static int
add_entry(struct description *d, const struct ps_sparse *rows, size_t entry, struct ps_error *err)
{
	struct ps_str name = ps_str_of(ps_sparse_string(rows, ps_sparse_meta(rows, entry).name));
	uint64_t key = rows->keys[entry];
	char digits[PS_NUMBER_SIZE];

	if (key >= MAX_INDICES)
		drop_indices(d);
	if (name.text == name.end)
		name = ps_str_of_u64(key, digits);
	if (d->indices && add_number(&d->indices[key], rows->values[entry], err) < 0)
		return -1;
	return ps_column_summary_add_value(&d->features, ps_position(key + 1), name, err);
}

static int
add_rows(void *description, const struct ps_sparse *rows, struct ps_error *err)
{
	struct description *d = description;
	struct ps_column_summary *label = summary_of(d, PS_LABEL), *id = summary_of(d, PS_ID);
	struct ps_column_summary *weight = summary_of(d, PS_WEIGHT);

	for (size_t row = 0; row < rows->rows; row++) {
		struct ps_row_meta meta = rows->row_meta[row];

		d->table.rows++;
		d->features.cells += rows->starts[row] < rows->starts[row + 1];
		if (add_number(label, rows->labels[row], err) < 0 ||
		    add_number(weight, meta.weight, err) < 0 ||
		    add_text(label, ps_sparse_string(rows, meta.word), err) < 0 ||
		    add_text(id, ps_sparse_string(rows, meta.id), err) < 0)
			return -1;
		for (size_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
			if ((d->has_fields ? add_field_entry : add_entry)(d, rows, i, err) < 0)
				return -1;
	}
	return 0;
}

static int
read_features(struct description *d, struct ps_inputs *inputs, struct ps_error *err)
{
	struct ps_scan_options scan = {
		.wants = PS_WANT_NAMES, .is_last = true, .visit = add_rows, .context = d
	};

	ps_column_summary_start(&d->label, &(struct ps_column){ .kind = PS_LABEL }, 2);
	ps_column_summary_start(&d->features, &(struct ps_column){ .kind = PS_LIST }, 2);
	if (!(d->last_rows = calloc(d->schema->fields + 1, sizeof *d->last_rows)) ||
	    (!d->has_fields && !(d->indices = calloc(MAX_INDICES, sizeof *d->indices))))
		return ps_fail_memory(err);
	for (size_t i = 0; d->indices && i < MAX_INDICES; i++) {
		ps_column_summary_start(&d->indices[i], &(struct ps_column){ .kind = PS_NUMBER },
		                        MAX_INDICES);
		d->indices[i].holds_floats = true;
	}
	return ps_inputs_scan(inputs, &scan, err);
}

static void
print_line(const char *name, enum ps_kind kind, struct ps_column_summary *s, uint64_t rows,
           FILE *out)
{
	ps_print_escaped(name, out);
	fprintf(out, "\t%s", ps_kinds[kind].name);
	if (s)
		ps_column_summary_print(s, rows, out);
}

static void
print_column(struct description *d, const struct ps_column *c, FILE *out)
{
	bool was_read = c->kind != PS_IGNORED && c->kind != PS_CROSS;

	print_line(c->name, c->kind, was_read ? &d->table.summaries[c - d->schema->columns] : NULL,
	           d->table.rows, out);
	if (c->has_categories || c->has_words)
		fprintf(out, "\t%s categories too",
		        !c->has_words       ? "whole numbers are"
		        : c->has_categories ? "whole numbers and words are"
		                            : "words are");
	if (c->is_vector)
		fputs("\teach place in the list is a number", out);
	putc('\n', out);
}

static int
print_columns(struct description *d, FILE *out, struct ps_error *err)
{
	const struct ps_schema *s = d->schema;
	uint32_t *order = ps_schema_file_order(s);

	if (!order)
		return ps_fail_memory(err);
	for (size_t i = 0; i < s->count; i++)
		print_column(d, &s->columns[order[i]], out);
	free(order);
	return 0;
}

static void
print_features(struct description *d, FILE *out)
{
	bool has_words = d->schema->format->family == PS_FAMILY_DOCUMENT;
	char digits[PS_NUMBER_SIZE];

	if (d->label.cells > 0) {
		print_line("label", PS_LABEL, &d->label, d->table.rows, out);
		putc('\n', out);
	}
	for (size_t i = 0; d->indices && i < MAX_INDICES; i++) {
		if (d->indices[i].cells == 0)
			continue;
		ps_format_u64(digits, i);
		print_line(digits, PS_NUMBER, &d->indices[i], d->table.rows, out);
		putc('\n', out);
	}
	if (d->indices)
		return;
	print_line(has_words ? "words" : "features", has_words ? PS_WORDS : PS_LIST, &d->features,
	           d->table.rows, out);
	fprintf(out, "\t%.4g in a row\n", (double)d->features.items / (double)d->table.rows);
}

static int
describe(struct description *d, struct ps_inputs *inputs, FILE *out, struct ps_error *err)
{
	if (ps_inputs_infer_schema(inputs, err) < 0 ||
	    ps_table_stats_start(&d->table, d->schema, true, err) < 0)
		return -1;
	d->has_fields = d->schema->format && d->schema->format->family == PS_FAMILY_TABLE;
	if ((d->has_fields && d->schema->source ? ps_inputs_scan_cells(inputs, &d->table, err)
	                                        : read_features(d, inputs, err)) < 0)
		return -1;
	if (d->table.rows == 0)
		return ps_fail(err, "%s: no rows", ps_inputs_name(inputs));
	if (d->has_fields)
		return print_columns(d, out, err);
	print_features(d, out);
	return 0;
}

int
ps_describe(struct ps_inputs *inputs, FILE *out, struct ps_error *err)
{
	struct description d = { .schema = ps_inputs_schema(inputs) };
	int status = describe(&d, inputs, out, err);

	ps_table_stats_free(&d.table);
	ps_column_summary_free(&d.label);
	ps_column_summary_free(&d.features);
	drop_indices(&d);
	free(d.last_rows);
	return status;
}
