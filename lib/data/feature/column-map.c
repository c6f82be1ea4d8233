/* Matching a file's columns with the schema's: by name, or else by position. */
#include "data/feature/column-map.h"

#include <stdlib.h>

#include "data/schema/column-options.h"

#define NO_COLUMN "no column is named \"%s\", as in the model or the first input; "

static void
bind(struct ps_column_map *map, size_t place, const struct ps_schema *schema,
     const struct ps_column *column)
{
	uint32_t field = (uint32_t)(column - schema->columns);

	map->bindings[place] =
	    (struct ps_binding){ .kind = column->kind,
		                 .field = field,
		                 .key = column->key,
		                 .is_bound = true,
		                 .has_categories = column->has_categories,
		                 .has_dates = column->has_dates && !schema->is_v1,
		                 .has_offset = column->offset != 0 };
	map->places[field] = (uint32_t)place + 1;
}

static void
drop(struct ps_column_map *map, size_t place)
{
	map->places[map->bindings[place].field] = 0;
	map->bindings[place].kind = PS_IGNORED;
}

int
ps_refuse_width(size_t width, size_t wanted, struct ps_error *err)
{
	return ps_fail(err, "%zu column%s, but the model or the first input has %zu", width,
	               width == 1 ? "" : "s", wanted);
}

/* Which of the schema's columns a file without names lacks. */
struct absent {
	bool label, dropped;
	bool others; /* all but the features */
};

/* Rows to predict may lack the label, unless they may as well be from before a column was added. */
static int
find_absent(const struct ps_parser *p, const bool *is_dropped, size_t width, struct absent *absent,
            struct ps_error *err)
{
	size_t numbered = ps_schema_width(p->schema), dropped = 0;
	bool may_lack_label = p->options->any_label && ps_schema_find_kind(p->schema, PS_LABEL);

	for (size_t i = 0; i < p->schema->fields; i++)
		dropped += is_dropped[i] && p->schema->columns[i].number > 0;
	absent->dropped = dropped > 0 && (width + dropped == numbered ||
	                                  (may_lack_label && width + dropped + 1 == numbered));
	absent->label = may_lack_label && width + (absent->dropped ? dropped : 0) + 1 == numbered;
	absent->others =
	    p->options->any_label && p->options->only_categorical && width == p->schema->fields;
	if (absent->others)
		return 0;
	if (may_lack_label && width + 1 == numbered &&
	    (dropped == 1 || ps_schema_is_extended(p->schema)))
		return ps_fail(
		    err,
		    "%zu columns of %zu: these rows may lack the label or another column; "
		    "give them a header",
		    width, numbered);
	return width == numbered || absent->label || absent->dropped
	           ? 0
	           : ps_refuse_width(width, numbered, err);
}

/* Rows without names may end in one more column, for --group. */
static bool
ends_in_group(const struct ps_column_map *map, const struct ps_parser *p)
{
	uint64_t number;

	return p->options->group && ps_read_u64(ps_str_of(p->options->group), &number) &&
	       number == map->own.count && number == ps_schema_width(p->schema) + 1;
}

static int
match_by_position(struct ps_column_map *map, const struct ps_parser *p, const bool *is_dropped,
                  struct ps_error *err)
{
	const struct ps_schema *s = p->schema;
	size_t width = map->own.count - ends_in_group(map, p), place = 0;
	uint32_t *by_number; /* the index of each column, plus 1 */
	struct absent absent;

	if (find_absent(p, is_dropped, width, &absent, err) < 0)
		return -1;
	if (!(by_number = calloc(s->count + 1, sizeof *by_number)))
		return ps_fail_memory(err);
	for (uint32_t i = 0; i < s->count; i++)
		if (s->columns[i].number <= s->count)
			by_number[s->columns[i].number] = i + 1;
	for (size_t number = 1; number <= s->count && place < width; number++) {
		size_t i = (size_t)by_number[number] - 1;

		if (!by_number[number] || (absent.label && s->columns[i].kind == PS_LABEL) ||
		    (absent.dropped && is_dropped[i]) || (absent.others && i >= s->fields))
			continue;
		bind(map, place, s, &s->columns[i]);
		if (is_dropped[i])
			drop(map, place);
		place++;
	}
	free(by_number);
	return 0;
}

/* Columns that are in their old places go first, since an ignored one may share a name. */
static void
match_by_name(struct ps_column_map *map, const struct ps_schema *schema)
{
	const struct ps_schema *own = &map->own;

	for (size_t i = 0; i < schema->count; i++) {
		size_t place = (size_t)schema->columns[i].number - 1;

		if (place < own->count && own->columns[place].key == schema->columns[i].key)
			bind(map, place, schema, &schema->columns[i]);
	}
	for (size_t i = 0; i < own->count; i++) {
		const struct ps_column *its = ps_schema_find(schema, own->columns[i].key);

		if (its && its->number > 0 && !map->bindings[i].is_bound &&
		    !map->places[its - schema->columns])
			bind(map, i, schema, its);
	}
}

/* The options decide on columns that the schema lacks; with new data, on all but its features,
 * which they can only leave out. */
static int
apply_role(struct ps_column_map *map, const struct ps_parser *p, enum ps_kind kind,
           const bool *is_named, struct ps_error *err)
{
	struct ps_schema *own = &map->own;
	bool is_new = p->options->is_new_data;

	if (ps_columns_assign(own, p->options, kind, is_new && (kind == PS_ID || kind == PS_WEIGHT),
	                      err) < 0)
		return -1;
	for (size_t i = 0; i < own->count; i++) {
		struct ps_binding *binding = &map->bindings[i];

		if (own->columns[i].kind != kind)
			continue;
		if (kind == PS_ID && (is_new || !binding->kind))
			map->id = i + 1;
		if (kind == PS_IGNORED && is_new && map->own.has_header && binding->kind &&
		    binding->kind < PS_CROSS && is_named[i])
			drop(map, i);
		if (binding->kind && (!is_new || binding->kind <= PS_CROSS))
			continue;
		for (size_t other = 0; kind != PS_IGNORED && other < own->count; other++)
			if (map->bindings[other].kind == kind)
				map->bindings[other].kind = PS_IGNORED;
		binding->kind = kind;
	}
	return 0;
}

/* Rows without names may go by the schema's. */
static int
match_group(struct ps_column_map *map, const struct ps_parser *p, struct ps_error *err)
{
	const struct ps_schema *s = p->schema;
	const struct ps_column *own =
	    ps_column_select(&map->own, "--group", p->options->group, err);
	const struct ps_column *its =
	    ps_schema_find(s, ps_column_key(s, ps_str_of(p->options->group)));
	struct ps_binding *binding;

	map->id = own ? own->number : its ? map->places[its - s->columns] : 0;
	if (!map->id)
		return -1;
	binding = &map->bindings[map->id - 1];
	map->group_key = binding->is_bound ? binding->key : map->own.columns[map->id - 1].key;
	binding->kind = binding->kind ? binding->kind : PS_IGNORED;
	return 0;
}

static int
check_match(struct ps_column_map *map, const struct ps_parser *p, const bool *may_be_absent,
            struct ps_error *err)
{
	const struct ps_column *label = ps_schema_find_kind(p->schema, PS_LABEL);
	const struct ps_column *lacking = p->options->any_label ? NULL : label;
	const struct ps_schema *own = &map->own;

	for (size_t i = 0; i < own->count; i++)
		lacking = map->bindings[i].kind == PS_LABEL ? NULL : lacking;
	if (lacking)
		return ps_fail(err, NO_COLUMN "name the label with --label", lacking->name);
	for (size_t field = 0; field < p->schema->fields; field++) {
		const struct ps_column *c = &p->schema->columns[field];

		if (c->number > 0 && !may_be_absent[field] && !c->is_optional &&
		    !map->may_lack_features)
			return ps_fail(err, NO_COLUMN "to do without it, give --ignore '%s'",
			               c->name, c->name);
	}
	for (size_t i = 0; i < own->count; i++)
		if (!map->bindings[i].kind && p->options->only_categorical)
			map->bindings[i].kind = PS_IGNORED;
		else if (!map->bindings[i].kind && !map->is_sparse)
			return ps_fail(err,
			               "column \"%s\" is not in the model or the first input; give "
			               "--ignore '%s'",
			               own->columns[i].name, own->columns[i].name);
	return 0;
}

/* may_be_absent starts as the features that --ignore names in the schema. */
static int
match(struct ps_column_map *map, const struct ps_parser *p, bool *may_be_absent,
      struct ps_error *err)
{
	bool *is_ignored;
	int status = 0;

	if (map->own.has_header && p->schema->has_header)
		match_by_name(map, p->schema);
	else if (match_by_position(map, p, may_be_absent, err) < 0)
		return -1;
	if (p->stats && p->is_sampling)
		return 0;
	for (uint32_t field = 0; field < p->schema->fields; field++) {
		if (p->schema->columns[field].kind == PS_CROSS && !may_be_absent[field])
			map->crosses[map->cross_count++] = field;
		if (ps_column_takes_others(&p->schema->columns[field]) && !may_be_absent[field])
			map->others = &p->schema->columns[field];
		may_be_absent[field] |= map->places[field] != 0;
	}
	if (!(is_ignored = ps_columns_named(&map->own, p->options, PS_IGNORED)))
		return ps_fail_memory(err);
	for (int kind = PS_LABEL; status == 0 && kind < PS_KINDS; kind++)
		status = apply_role(map, p, kind, is_ignored, err);
	free(is_ignored);
	if (status == 0 && p->options->group)
		status = match_group(map, p, err);
	return status < 0 ? -1 : check_match(map, p, may_be_absent, err);
}

int
ps_match_columns(struct ps_column_map *map, const struct ps_parser *p, struct ps_error *err)
{
	const struct ps_schema *s = p->schema;
	bool *is_dropped = ps_columns_named(s, p->options, PS_IGNORED);
	int status;

	map->bindings = calloc(map->own.count + 1, sizeof *map->bindings);
	map->places = calloc(s->count + 1, sizeof *map->places);
	map->crosses = calloc(s->fields + 1, sizeof *map->crosses);
	status =
	    map->bindings && map->places && map->crosses && is_dropped ? 0 : ps_fail_memory(err);
	for (size_t i = 0; status == 0 && i < s->count; i++)
		is_dropped[i] &= p->options->is_new_data && i < s->fields;
	if (status == 0)
		status = match(map, p, is_dropped, err);
	free(is_dropped);
	return status;
}

bool
ps_needs_text(const struct ps_column_map *map, const struct ps_schema *schema, size_t place)
{
	bool is_crossed = false;

	for (size_t i = 0; i < map->cross_count; i++) {
		const struct ps_column *cross = &schema->columns[map->crosses[i]];

		for (uint32_t k = 0; k < cross->member_count; k++)
			is_crossed |= map->places[cross->members[k]] == place + 1;
	}
	return is_crossed || map->id == place + 1;
}

void
ps_column_map_free(struct ps_column_map *map)
{
	ps_schema_free(&map->own);
	free(map->bindings);
	free(map->places);
	free(map->crosses);
}
