/* A group's name is the key that its value has as a category, which is all that records keep. */
#include "data/feature/group.h"

#include "base/hash.h"
#include "data/feature/cell.h"
#include "data/schema/column-options.h"

int
ps_group_check_format(const struct ps_text_options *options, const struct ps_text_format *format,
                      struct ps_error *err)
{
	if (!options->group || format->options & PS_TAKES_ROLES)
		return 0;
	if (!format->group)
		return ps_fail_usage(err, "--group does not apply to format %s", format->name);
	if (ps_is_word(ps_str_of(options->group), format->group))
		return 0;
	return ps_fail_usage(err, "--group \"%s\": format %s has no columns; give --group %s",
	                     ps_show(ps_str_of(options->group)).text, format->name, format->group);
}

static uint32_t
add_name(struct ps_sparse *rows, uint64_t key)
{
	char digits[PS_NUMBER_SIZE];

	return ps_sparse_add_string(rows, digits, ps_format_u64(digits, key));
}

static int
name_cell(struct ps_str cell, uint64_t column_key, const struct ps_dialect *dialect,
          struct ps_buffer *room, struct ps_sparse *rows, uint32_t *id, struct ps_error *err)
{
	int type = ps_normalise_cell(&cell, dialect, room, err);

	*id = type > 0 ? add_name(rows, ps_hash(cell.text, ps_str_size(cell), column_key)) : 0;
	return type < 0 ? -1 : ps_sparse_check(rows, err);
}

int
ps_group_of_cell(struct ps_parser *p, struct ps_str cell, uint64_t column_key,
                 struct ps_sparse *rows, uint32_t *id, struct ps_error *err)
{
	return name_cell(cell, column_key, &p->dialect, &p->folded, rows, id, err);
}

static int
refuse_stored(const char *group, struct ps_error *err)
{
	return ps_fail(err,
	               "--group \"%s\": records do not keep this column's values; give their text "
	               "instead",
	               ps_show(ps_str_of(group)).text);
}

int
ps_group_find_stored(const struct ps_schema *stored, const char *group,
                     const struct ps_column **column, struct ps_error *err)
{
	const struct ps_column *c;

	*column = NULL;
	if (stored->format->family == PS_FAMILY_VW)
		return 0;
	if (stored->count == 0)
		return refuse_stored(group, err);
	if (!(c = ps_column_select(stored, "--group", group, err)))
		return ps_fail(err, "%s; for another, give these records' text", err->text);
	*column = c;
	if (c->kind == PS_ID || (c->kind <= PS_CATEGORY && !stored->is_v1))
		return 0;
	refuse_stored(group, err);
	if (c->kind == PS_IGNORED)
		return ps_fail(err, "%s, or convert it with --id '%s'", err->text, c->name);
	return -1;
}

static int
name_text(const struct ps_column *column, const char *text, const struct ps_dialect *dialect,
          struct ps_sparse *rows, struct ps_error *err)
{
	struct ps_buffer room = { 0 };
	int status = name_cell(ps_str_of(text), column->key, dialect, &room, rows,
	                       &rows->row_meta[rows->rows - 1].id, err);

	ps_buffer_free(&room);
	return status;
}

static int
name_number(const struct ps_column *column, float value, struct ps_sparse *rows,
            struct ps_error *err)
{
	static const struct ps_dialect plain = { .decimals = PS_DECIMAL_POINT };
	char text[PS_NUMBER_SIZE];

	if (fabsf(value) >= PS_EXACT_FLOAT_LIMIT)
		return ps_fail(err,
		               "--group \"%s\": these records have rounded its numbers; give their "
		               "text instead",
		               column->name);
	if (column->offset == 0)
		ps_format_float(text, value);
	else
		ps_format_double(text, value + column->offset);
	return name_text(column, text, &plain, rows, err);
}

int
ps_group_stored_row(const struct ps_schema *stored, const struct ps_column *column,
                    struct ps_sparse *rows, struct ps_error *err)
{
	uint32_t *id = &rows->row_meta[rows->rows - 1].id;
	const float *number = NULL;

	if (column->kind == PS_ID)
		return name_text(column, ps_sparse_string(rows, *id), &stored->dialect, rows, err);
	*id = 0;
	for (size_t i = rows->starts[rows->rows - 1]; i < rows->entries; i++) {
		if (ps_sparse_meta(rows, i).field != (size_t)(column - stored->columns))
			continue;
		if (rows->keys[i] != column->key) {
			*id = add_name(rows, rows->keys[i]);
			return ps_sparse_check(rows, err);
		}
		number = &rows->values[i];
	}
	return number ? name_number(column, *number, rows, err) : 0;
}
