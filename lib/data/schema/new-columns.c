/* Giving a model's schema the columns that a table has gained, under --init. */
#include <stdlib.h>

#include "data/schema/column-options.h"

/* Unless both have names, a column goes by its number. */
static struct ps_column *
find_same(const struct ps_schema *schema, const struct ps_schema *found,
          const struct ps_column *column)
{
	if (schema->has_header == found->has_header)
		return ps_schema_find(schema, column->key);
	for (size_t i = 0; i < schema->count; i++)
		if (schema->columns[i].number == column->number)
			return &schema->columns[i];
	return NULL;
}

/* All but what says which column it is. */
static void
take_kind(struct ps_column *column, struct ps_column from)
{
	from.name = column->name;
	from.key = column->key;
	from.number = column->number;
	from.is_added = column->is_added;
	*column = from;
}

static void
decide_open(struct ps_column *open, const struct ps_column *from)
{
	if (!from->kind)
		open->is_undecided = true;
	else if (!from->is_empty)
		take_kind(open, *from);
}

/* Add the column to those that are new: as a feature, or else to keep its place. */
static int
note_new(struct ps_schema *added, const struct ps_column *column, bool is_feature,
         struct ps_error *err)
{
	struct ps_str name = ps_str_of(added->has_header ? column->name : "");

	if (ps_schema_add(added, name, PS_IGNORED, column->number, err) < 0)
		return -1;
	if (is_feature) {
		take_kind(&added->columns[added->count - 1], *column);
		added->columns[added->count - 1].is_added = true;
	}
	return 0;
}

/* Rows without names will have the new table's order; the columns that it lacks come last. */
static void
renumber(struct ps_schema *schema, const struct ps_schema *found)
{
	uint32_t last = (uint32_t)ps_schema_width(found);

	for (struct ps_column *c = schema->columns; c < schema->columns + schema->count; c++) {
		const struct ps_column *its = ps_schema_find(found, c->key);

		if (c->number > 0)
			c->number = its ? its->number : ++last;
	}
}

/* Move the columns in: features after the old fields, and the others at the end. */
static int
insert(struct ps_schema *schema, struct ps_schema *added, struct ps_error *err)
{
	size_t count = schema->count + added->count, at = 0;
	struct ps_column *all;

	if (count > PS_MAX_COLUMNS)
		return ps_fail(err, "more than %d columns", PS_MAX_COLUMNS);
	if (!(all = calloc(count, sizeof *all)))
		return ps_fail_memory(err);
	for (int features = 1; features >= 0; features--)
		for (size_t i = 0; i < count; i++) {
			const struct ps_column *c =
			    i < schema->count
			        ? &schema->columns[i]
			        : &added->columns[added->by_key[i - schema->count].index];

			if ((c->kind <= PS_CROSS) == features)
				all[at++] = *c;
		}
	free(schema->columns);
	schema->columns = all;
	schema->count = schema->room = count;
	added->count = 0;
	return ps_schema_index(schema, err);
}

static int
find_new(struct ps_schema *schema, const struct ps_schema *found, const bool *is_ignored,
         struct ps_schema *added, struct ps_error *err)
{
	for (size_t i = 0; i < found->count; i++) {
		const struct ps_column *column = &found->columns[i];
		struct ps_column *known = find_same(schema, found, column);
		bool is_feature = column->kind < PS_CROSS && !is_ignored[i];

		if (known && known->kind == PS_OPEN && is_feature)
			decide_open(known, column);
		if (!known && column->kind != PS_CROSS &&
		    note_new(added, column, is_feature, err) < 0)
			return -1;
	}
	return ps_schema_index(added, err) < 0 ? -1 : ps_columns_check_names(added, err);
}

/* Without a header, nothing says which of a table's columns are new to a model that has names. */
int
ps_schema_extend(struct ps_schema *schema, const struct ps_schema *found,
                 const struct ps_text_options *options, struct ps_error *err)
{
	struct ps_schema added = { .is_v1 = schema->is_v1, .has_header = schema->has_header };
	bool *is_ignored = ps_columns_named(found, options, PS_IGNORED);
	int status =
	    is_ignored ? find_new(schema, found, is_ignored, &added, err) : ps_fail_memory(err);

	if (status == 0 && added.fields > 0 && (found->has_header || !schema->has_header)) {
		if (schema->has_header)
			renumber(schema, found);
		status = insert(schema, &added, err);
	}
	free(is_ignored);
	ps_schema_free(&added);
	return status;
}
