/* Reading records as if their text had been converted by another schema of the same table. */
#include <math.h>
#include <stdlib.h>

#include "base/hash.h"
#include "data/feature/group.h"
#include "data/feature/row-builder.h"
#include "data/input/private.h"
#include "data/schema/column-options.h"

#define LEFT_OUT UINT32_MAX
#define ADVICE "convert all the text with the same options"

static int
compare_formats(const struct ps_schema *wanted, const struct ps_schema *stored,
                struct ps_error *err)
{
	if (wanted->format->family != stored->format->family)
		return ps_fail(err,
		               "these records come from format %s, but the model or the first "
		               "input from %s",
		               stored->format->name, wanted->format->name);
	if (wanted->is_v1 != stored->is_v1)
		return ps_fail(
		    err,
		    "these records have the keys of version %d, but the model or the first "
		    "input has those of version %d; %s",
		    2 - stored->is_v1, 2 - wanted->is_v1,
		    stored->is_v1 ? "convert their text again with ps-partition"
		                  : "give their text instead, or start again from text");
	if (wanted->width != stored->width)
		return ps_fail(err,
		               "these rows have %u cells, but those of the model or the first "
		               "input have %u",
		               stored->width, wanted->width);
	if (wanted->ngrams != stored->ngrams)
		return ps_fail(err, "these records have --ngrams %u, not %u; " ADVICE,
		               stored->ngrams, wanted->ngrams);
	return 0;
}

static int
refuse_kind(const struct ps_column *stored, const struct ps_column *wanted, struct ps_error *err)
{
	const char *option = ps_kinds[wanted->kind].option;

	ps_error_set(
	    err, PS_ERROR_FAILURE, 0,
	    "column \"%s\" holds %s in these records, but %s in the model or the first input",
	    stored->name, ps_kinds[stored->kind].plural, ps_kinds[wanted->kind].plural);
	return option ? ps_fail(err, "%s; convert with %s '%s'", err->text, option, stored->name)
	              : ps_fail(err, "%s; give their text instead", err->text);
}

/* Whether an option leaves out the column, or a member of it. */
static bool
is_ignored(const struct ps_schema *schema, const bool *named, const struct ps_column *column)
{
	bool found = named[column - schema->columns];

	for (uint32_t i = 0; i < column->member_count; i++)
		found |= named[column->members[i]];
	return found;
}

/* A model has learned nothing of a column that was empty, whatever it holds now. */
static int
map_field(struct ps_adapter *a, const bool *named, uint32_t field, struct ps_error *err)
{
	const struct ps_column *stored = &a->stored.columns[field];
	const struct ps_column *wanted = ps_schema_find(a->wanted, stored->key);

	a->fields[field] = LEFT_OUT;
	if (is_ignored(&a->stored, named, stored) ||
	    (wanted ? wanted->kind >= PS_ID
	            : ps_column_takes_others(stored) && a->options->is_new_data))
		return 0;
	if ((!wanted || wanted->kind > PS_CROSS) && a->options->only_categorical)
		return 0;
	if (!wanted || wanted->kind > PS_CROSS)
		return ps_fail(err,
		               "these records use the column \"%s\", unlike the model or the first "
		               "input; " ADVICE ", or give --ignore '%s'",
		               stored->name, stored->name);
	if (stored->kind == wanted->kind && stored->is_vector != wanted->is_vector)
		return ps_fail(
		    err,
		    "column \"%s\" holds vectors of numbers either in these records or in the "
		    "model or the first input, but not in both; give their text instead",
		    stored->name);
	if (stored->kind == wanted->kind || stored->is_empty ||
	    (wanted->kind == PS_OPEN && stored->kind <= PS_CATEGORY))
		a->fields[field] = (uint32_t)(wanted - a->wanted->columns);
	else if (!wanted->is_empty || !a->options->is_new_data)
		return refuse_kind(stored, wanted, err);
	return 0;
}

static int
check_wanted(const struct ps_adapter *a, const bool *named, struct ps_error *err)
{
	for (size_t i = 0; i < a->wanted->fields; i++) {
		const struct ps_column *wanted = &a->wanted->columns[i];
		const struct ps_column *stored = ps_schema_find(&a->stored, wanted->key);

		if ((!stored || stored->kind > PS_CROSS) && !is_ignored(a->wanted, named, wanted) &&
		    !ps_column_takes_others(wanted))
			return ps_fail(
			    err,
			    "these records lack the column \"%s\", unlike the model or the "
			    "first input; " ADVICE ", or give --ignore '%s'",
			    wanted->name, wanted->name);
	}
	return 0;
}

static bool
is_unchanged(const struct ps_adapter *a, uint32_t field)
{
	const struct ps_column *stored = &a->stored.columns[field], *wanted;

	if (a->fields[field] != field)
		return false;
	wanted = &a->wanted->columns[field];
	return stored->kind == wanted->kind && stored->offset == wanted->offset &&
	       stored->has_categories == wanted->has_categories;
}

static int
map_fields(struct ps_adapter *a, struct ps_error *err)
{
	bool *stored = ps_columns_named(&a->stored, a->options, PS_IGNORED);
	bool *wanted = ps_columns_named(a->wanted, a->options, PS_IGNORED);
	int status;

	a->fields = calloc(a->stored.fields + 1, sizeof *a->fields);
	status = a->fields && stored && wanted ? 0 : ps_fail_memory(err);
	for (uint32_t field = 0; status == 0 && field < a->stored.fields; field++) {
		status = map_field(a, stored, field, err);
		a->is_needed |= !is_unchanged(a, field);
	}
	if (status == 0)
		status = check_wanted(a, wanted, err);
	free(stored);
	free(wanted);
	return status;
}

int
ps_adapter_start(struct ps_adapter *a, struct ps_bytes stored, struct ps_error *err)
{
	ps_adapter_free(a);
	if (ps_schema_decode(&a->stored, stored, err) < 0)
		return -1;
	if (!a->wanted->format)
		return 0;
	if (compare_formats(a->wanted, &a->stored, err) < 0 ||
	    (a->options->group &&
	     ps_group_find_stored(&a->stored, a->options->group, &a->group, err) < 0))
		return -1;
	a->is_needed = a->group;
	return map_fields(a, err);
}

/* The adapted entries are written after the stored ones. */
struct output {
	struct ps_row_builder row;
	const struct ps_column *column;
	uint32_t field;
};

static void
put_category(struct output *out, struct ps_str text)
{
	ps_add_feature(&out->row, ps_hash(text.text, ps_str_size(text), out->column->key), 1,
	               out->field, ps_keep_name(&out->row, text));
}

static int
put_whole(struct output *out, float stored, double number, struct ps_error *err)
{
	char text[1 + PS_NUMBER_SIZE] = "-";
	size_t digits;

	if (fabsf(stored) >= PS_EXACT_FLOAT_LIMIT || fabs(number) >= PS_EXACT_DOUBLE_LIMIT)
		return ps_fail(
		    err,
		    "column \"%s\" is wanted as categories too, but these records have "
		    "rounded its numbers; give their text instead, or --categorical to all",
		    out->column->name);
	digits = ps_format_u64(text + 1, (uint64_t)fabs(number));
	put_category(out, (struct ps_str){ text + (number >= 0), text + 1 + digits });
	return 0;
}

static int
adapt_number(struct output *out, const struct ps_column *stored, float value, struct ps_error *err)
{
	const struct ps_column *wanted = out->column;
	double number = value + stored->offset;
	float moved = stored->offset == wanted->offset ? value : (float)(number - wanted->offset);
	char room[PS_NUMBER_SIZE];

	if (!isfinite(moved))
		return ps_fail(err, "column \"%s\": too large for a 32-bit float", wanted->name);
	if (wanted->kind == PS_NUMBER)
		ps_add_feature(&out->row, wanted->key, moved, out->field, 0);
	else if (number != 0)
		put_category(out, ps_magnitude_name(number, room));
	if (ps_column_has_categories(wanted) && !stored->has_categories && number == trunc(number))
		return put_whole(out, value, number, err);
	return 0;
}

static int
adapt_entry(const struct ps_adapter *a, struct output *out, size_t entry, struct ps_error *err)
{
	const struct ps_sparse *rows = out->row.rows;
	struct ps_entry_meta meta = ps_sparse_meta(rows, entry);
	const struct ps_column *stored;

	if (meta.field >= a->stored.fields)
		return ps_fail(err, "damaged: an entry's field is not in the schema");
	if ((out->field = a->fields[meta.field]) == LEFT_OUT)
		return 0;
	stored = &a->stored.columns[meta.field];
	out->column = &a->wanted->columns[out->field];
	if (stored->is_empty && stored->kind != out->column->kind)
		return refuse_kind(stored, out->column, err);
	if (stored->kind == PS_NUMBER && rows->keys[entry] == stored->key)
		return adapt_number(out, stored, rows->values[entry], err);
	if (stored->kind != PS_NUMBER || ps_column_has_categories(out->column) || stored->has_words)
		ps_add_feature(&out->row, rows->keys[entry], rows->values[entry], out->field,
		               meta.name);
	return 0;
}

int
ps_adapt_row(const struct ps_adapter *a, struct ps_sparse *rows, struct ps_error *err)
{
	size_t first = rows->starts[rows->rows - 1], end = rows->entries, count;
	struct output out = { .row.rows = rows };

	if (rows->shape.width)
		return ps_fail(err, "damaged: a table's rows are stored as a matrix");
	if (a->group && ps_group_stored_row(&a->stored, a->group, rows, err) < 0)
		return -1;
	if (a->stored.format->family != PS_FAMILY_TABLE)
		return 0;
	if (ps_sparse_reserve(rows, 0, 2 * (end - first), err) < 0)
		return -1;
	for (size_t entry = first; entry < end; entry++)
		if (adapt_entry(a, &out, entry, err) < 0)
			return -1;
	count = out.row.count;
	memmove(rows->keys + first, rows->keys + end, count * sizeof *rows->keys);
	memmove(rows->values + first, rows->values + end, count * sizeof *rows->values);
	memmove(rows->meta + first, rows->meta + end, count * sizeof *rows->meta);
	rows->starts[rows->rows] = (uint32_t)(rows->entries = first + count);
	ps_sparse_end_meta(rows);
	return ps_sparse_check(rows, err) < 0 ? -1 : ps_sparse_sort_row(rows, err);
}

void
ps_adapter_free(struct ps_adapter *a)
{
	ps_schema_free(&a->stored);
	free(a->fields);
	a->fields = NULL;
	a->group = NULL;
	a->is_needed = false;
}
