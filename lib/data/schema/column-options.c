#include "data/schema/column-options.h"

#include <stdlib.h>
#include <strings.h>

#include "base/number.h"
#include "base/util.h"

enum {
	LISTED_NAMES = 12
};

/* The columns that one item of a list stands for. */
struct selection {
	const struct ps_column *named; /* or else */
	struct ps_str
	    parent; /* those whose names are this, a dot and more; or else those numbered */
	uint64_t first, last;
};

/* An empty separator takes all. */
static bool
next_item(struct ps_str *rest, const char *separators, struct ps_str *item)
{
	if (!rest->text || rest->text > rest->end)
		return false;
	*item = (struct ps_str){ rest->text, rest->text };
	while (item->end < rest->end && !strchr(separators, *item->end))
		item->end++;
	rest->text = item->end + 1;
	*item = ps_trim(*item);
	return true;
}

static struct ps_str
list_of(const struct ps_text_options *options, enum ps_kind kind)
{
	return options->columns[kind] ? ps_str_of(options->columns[kind]) : (struct ps_str){ 0 };
}

static const char *
separators_of(enum ps_kind kind)
{
	return kind >= PS_LABEL && kind <= PS_ID ? "" : ",";
}

/* N, or FIRST-LAST. */
static bool
read_numbers(struct ps_str item, struct selection *selection)
{
	const char *end = ps_parse_u64(item.text, item.end, &selection->first);

	selection->last = selection->first;
	if (end && end < item.end && *end == '-')
		end = ps_parse_u64(end + 1, item.end, &selection->last);
	return end == item.end;
}

bool
ps_options_name_columns(const struct ps_text_options *options)
{
	struct selection ignored = { 0 };

	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		for (struct ps_str rest = list_of(options, kind), item;
		     next_item(&rest, ",:", &item);)
			if (!read_numbers(item, &ignored))
				return true;
	return false;
}

bool
ps_options_name_column(const struct ps_text_options *options, const struct ps_schema *s,
                       uint64_t key)
{
	if (options->group && ps_column_key(s, ps_str_of(options->group)) == key)
		return true;
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		for (struct ps_str rest = list_of(options, kind), item;
		     next_item(&rest, kind == PS_CROSS ? ",:" : separators_of(kind), &item);)
			if (ps_column_key(s, item) == key)
				return true;
	return false;
}

bool
ps_is_usual_label(const char *name)
{
	static const char *const usual[] = { "label", "target", "class", "y" };

	for (size_t i = 0; i < PS_COUNT(usual); i++)
		if (ps_is_word(ps_str_of(name), usual[i]))
			return true;
	return false;
}

static int
refuse_item(const struct ps_schema *s, const char *option, struct ps_str item, struct ps_error *err)
{
	size_t width = ps_schema_width(s), listed = 0;

	ps_error_set(err, PS_ERROR_FAILURE, 0, "%s \"%s\": no such column among the %zu:", option,
	             ps_show(item).text, width);
	for (size_t number = 1; number <= width && listed < LISTED_NAMES; number++)
		for (size_t i = 0; i < s->count; i++)
			if (s->columns[i].number == number)
				ps_error_set(err, PS_ERROR_FAILURE, 0, "%s%s %s", err->text,
				             listed++ ? "," : "",
				             ps_show(ps_str_of(s->columns[i].name)).text);
	return ps_fail(err, "%s%s; give a name, or a number from 1 to %zu", err->text,
	               listed < width ? ", ..." : "", width);
}

static bool
is_nested_in(struct ps_str name, struct ps_str parent)
{
	size_t size = ps_str_size(parent);

	return ps_str_size(name) > size && name.text[size] == '.' &&
	       strncasecmp(name.text, parent.text, size) == 0;
}

bool
ps_options_ignore_parent(const struct ps_text_options *options, struct ps_str name)
{
	for (struct ps_str rest = list_of(options, PS_IGNORED), item; next_item(&rest, ",", &item);)
		if (is_nested_in(name, item))
			return true;
	return false;
}

/* A name comes before a number, and that before the name of what holds several columns. */
static int
select_columns(const struct ps_schema *s, enum ps_kind kind, struct ps_str item,
               struct selection *selection, struct ps_error *err)
{
	*selection = (struct selection){ .named = ps_schema_find(s, ps_column_key(s, item)) };
	if (selection->named ||
	    (read_numbers(item, selection) && selection->first >= 1 &&
	     selection->first <= selection->last && selection->last <= ps_schema_width(s) &&
	     (selection->first == selection->last || (kind != PS_CROSS && *separators_of(kind)))))
		return 0;
	*selection = (struct selection){ .parent = item };
	for (size_t i = 0; kind != PS_CROSS && *separators_of(kind) && i < s->count; i++)
		if (is_nested_in(ps_str_of(s->columns[i].name), item))
			return 0;
	*selection = (struct selection){ .first = 1 };
	return refuse_item(s, ps_kinds[kind].option, item, err);
}

static bool
is_selected(const struct selection *selection, const struct ps_column *column)
{
	if (selection->named)
		return column->key == selection->named->key;
	if (selection->parent.text)
		return is_nested_in(ps_str_of(column->name), selection->parent);
	return column->number >= selection->first && column->number <= selection->last;
}

const struct ps_column *
ps_column_select(const struct ps_schema *s, const char *option, const char *text,
                 struct ps_error *err)
{
	struct ps_str item = ps_trim(ps_str_of(text));
	struct selection selection;

	if (select_columns(s, PS_ID, item, &selection, err) == 0)
		for (const struct ps_column *c = s->columns; c < s->columns + s->count; c++)
			if (is_selected(&selection, c))
				return c;
	refuse_item(s, option, item, err);
	return NULL;
}

int
ps_columns_add_named(struct ps_schema *s, const char *list, enum ps_kind kind, struct ps_error *err)
{
	struct selection selection;

	for (struct ps_str rest = list ? ps_str_of(list) : (struct ps_str){ 0 }, item;
	     next_item(&rest, separators_of(kind), &item);)
		if (select_columns(s, kind, item, &selection, err) < 0 && item.text < item.end &&
		    !read_numbers(item, &selection) &&
		    (ps_schema_add(s, item, 0, (uint32_t)ps_schema_width(s) + 1, err) < 0 ||
		     ps_schema_index(s, err) < 0))
			return -1;
	return 0;
}

static int
assign_item(struct ps_schema *s, enum ps_kind kind, const struct selection *selection,
            struct ps_error *err)
{
	for (struct ps_column *c = s->columns; c < s->columns + s->count; c++) {
		if (!is_selected(selection, c))
			continue;
		if (c->kind && c->kind != kind && c->kind != PS_IGNORED &&
		    !(ps_column_takes_others(c) && kind == PS_IGNORED))
			return ps_fail_usage(err, "column \"%s\" is given to both %s and %s",
			                     c->name, ps_kinds[c->kind].option,
			                     ps_kinds[kind].option);
		c->kind = kind;
	}
	return 0;
}

int
ps_columns_assign(struct ps_schema *s, const struct ps_text_options *options, enum ps_kind kind,
                  bool strict, struct ps_error *err)
{
	struct selection selection;

	for (struct ps_str rest = list_of(options, kind), item;
	     next_item(&rest, separators_of(kind), &item);)
		if ((select_columns(s, kind, item, &selection, err) < 0 && strict) ||
		    assign_item(s, kind, &selection, err) < 0)
			return -1;
	return 0;
}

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
int
ps_columns_assign_all(struct ps_schema *columns, const struct ps_text_options *options,
                      bool is_beside_model, struct ps_error *err)
{
	for (int kind = PS_NUMBER; kind < PS_KINDS; kind++)
		if (kind != PS_CROSS &&
		    ps_columns_assign(columns, options, kind, !is_beside_model, err) < 0)
			return -1;
	if (!options->columns[PS_LABEL] && !is_beside_model)
		choose_usual_label(columns);
	for (struct ps_column *c = columns->columns; c < columns->columns + columns->count; c++) {
		if (!c->kind && options->only_categorical)
			c->kind = PS_IGNORED;
		c->is_undecided = c->kind <= PS_CATEGORY;
	}
	return is_beside_model ? 0 : ps_columns_check_names(columns, err);
}

bool *
ps_columns_named(const struct ps_schema *s, const struct ps_text_options *options,
                 enum ps_kind kind)
{
	bool *named = calloc(s->count + 1, sizeof *named);
	struct ps_error ignored;
	struct selection selection;

	for (struct ps_str rest = list_of(options, kind), item;
	     named && next_item(&rest, kind == PS_CROSS ? ",:" : ",", &item);) {
		select_columns(s, kind, item, &selection, &ignored);
		for (size_t i = 0; i < s->count; i++)
			named[i] |= is_selected(&selection, &s->columns[i]);
	}
	return named;
}

int
ps_columns_check_names(const struct ps_schema *s, struct ps_error *err)
{
	const struct ps_column *last = NULL;

	for (size_t i = 0; i < s->count; i++) {
		const struct ps_column *c = &s->columns[s->by_key[i].index];

		if (c->kind == PS_IGNORED)
			continue;
		if (last && last->key == c->key)
			return ps_fail(
			    err,
			    "columns %u and %u are both named \"%s\"; rename one, or give "
			    "--ignore %u",
			    last->number, c->number, c->name, c->number);
		last = c;
	}
	return 0;
}

/* The column loses its kind, which shows that it has been moved. */
static int
move_column(struct ps_schema *to, struct ps_column *column, struct ps_error *err)
{
	char *name;

	if (!column->kind)
		return 0;
	if (ps_schema_add(to, ps_str_of(column->name), 0, 0, err) < 0)
		return -1;
	name = to->columns[to->count - 1].name;
	to->columns[to->count - 1] = *column;
	to->columns[to->count - 1].name = name;
	column->kind = 0;
	return 0;
}

/* The --categorical columns in the order given; then by key, so that the file's order does not
 * matter. */
static int
move_features(struct ps_schema *to, struct ps_schema *from, const struct ps_text_options *options,
              struct ps_error *err)
{
	struct selection selection;

	for (struct ps_str rest = list_of(options, PS_CATEGORY), item;
	     next_item(&rest, ",", &item);) {
		if (select_columns(from, PS_CATEGORY, item, &selection, err) < 0)
			return -1;
		for (struct ps_column *c = from->columns; c < from->columns + from->count; c++)
			if (is_selected(&selection, c) && c->kind == PS_CATEGORY &&
			    move_column(to, c, err) < 0)
				return -1;
	}
	for (size_t i = 0; i < from->count; i++) {
		struct ps_column *c = &from->columns[from->by_key[i].index];

		if (c->kind < PS_CROSS && move_column(to, c, err) < 0)
			return -1;
	}
	return 0;
}

/* Find the fields of the columns that A:B joins, and make its name of theirs. */
static int
read_cross(const struct ps_schema *schema, const struct ps_schema *names, struct ps_str text,
           struct ps_column *cross, struct ps_buffer *name, struct ps_error *err)
{
	struct selection selection;

	for (struct ps_str rest = text, item; next_item(&rest, ":", &item);) {
		uint32_t field = 0;

		if (select_columns(names, PS_CROSS, item, &selection, err) < 0)
			return -1;
		while (field < schema->count && !is_selected(&selection, &schema->columns[field]))
			field++;
		if (field == schema->count || schema->columns[field].kind != PS_CATEGORY)
			return ps_fail_usage(err,
			                     "--cross %s: only categories can be crossed; give "
			                     "--categorical %s",
			                     ps_show(text).text, ps_show(item).text);
		if (cross->member_count < PS_MAX_CROSSED)
			cross->members[cross->member_count] = field;
		ps_put_printf(name, "%s%s", cross->member_count++ ? ":" : "",
		              schema->columns[field].name);
	}
	if (cross->member_count < 2 || cross->member_count > PS_MAX_CROSSED)
		return ps_fail_usage(err,
		                     "--cross %s: expected 2 to %d columns with colons between",
		                     ps_show(text).text, PS_MAX_CROSSED);
	return name->failed ? ps_fail_memory(err) : 0;
}

static int
add_cross(struct ps_schema *schema, const struct ps_schema *names, struct ps_str text,
          struct ps_error *err)
{
	struct ps_column cross = { 0 }, *added;
	struct ps_buffer name = { 0 };
	bool failed = read_cross(schema, names, text, &cross, &name, err) < 0 ||
	              ps_schema_add(schema, ps_str_of(ps_buffer_text(&name)), PS_CROSS, 0, err) < 0;

	ps_buffer_free(&name);
	if (failed)
		return -1;
	added = &schema->columns[schema->count - 1];
	added->member_count = cross.member_count;
	memcpy(added->members, cross.members, sizeof cross.members);
	return 0;
}

static int
arrange(struct ps_schema *schema, struct ps_schema *columns, const struct ps_text_options *options,
        struct ps_error *err)
{
	if (move_features(schema, columns, options, err) < 0)
		return -1;
	for (struct ps_str rest = list_of(options, PS_CROSS), item; next_item(&rest, ",", &item);)
		if (add_cross(schema, columns, item, err) < 0)
			return -1;
	for (size_t i = 0; i < columns->count; i++)
		if (move_column(schema, &columns->columns[i], err) < 0)
			return -1;
	return ps_schema_index(schema, err);
}

int
ps_columns_arrange(struct ps_schema *schema, const struct ps_text_options *options,
                   struct ps_error *err)
{
	struct ps_schema columns = { 0 };
	int status;

	ps_schema_swap_columns(schema, &columns);
	status = arrange(schema, &columns, options, err);
	ps_schema_free(&columns);
	return status;
}

static int
check_cross(const struct ps_schema *s, struct ps_str item, struct ps_error *err)
{
	struct ps_column cross = { 0 };
	struct ps_buffer name = { 0 };
	int status = read_cross(s, s, item, &cross, &name, err);

	if (status == 0 && !ps_schema_find(s, ps_column_key(s, ps_str_of(ps_buffer_text(&name)))))
		status =
		    ps_fail_usage(err, "--cross %s: the model or the records have no such cross",
		                  ps_show(item).text);
	ps_buffer_free(&name);
	return status;
}

static int
check_item(const struct ps_schema *s, enum ps_kind kind, struct ps_str item, struct ps_error *err)
{
	struct selection selection;

	if (kind == PS_CROSS)
		return check_cross(s, item, err);
	if (select_columns(s, kind, item, &selection, err) < 0)
		return -1;
	for (const struct ps_column *c = s->columns; c < s->columns + s->count; c++)
		if (is_selected(&selection, c) && c->kind != kind)
			return ps_fail_usage(
			    err, "%s %s: the model or the records have column \"%s\" as %s",
			    ps_kinds[kind].option, ps_show(item).text, c->name,
			    ps_kinds[c->kind].plural);
	return 0;
}

int
ps_columns_check_options(const struct ps_schema *s, const struct ps_text_options *options,
                         struct ps_error *err)
{
	int last = options->is_new_data ? PS_CROSS : PS_IGNORED;

	if (options->ngrams && options->ngrams != s->ngrams)
		return ps_fail_usage(err, "--ngrams %u: the model or the records have %u",
		                     options->ngrams, s->ngrams);
	for (int kind = PS_NUMBER; s->format->family == PS_FAMILY_TABLE && kind <= last; kind++)
		for (struct ps_str rest = list_of(options, kind), item;
		     next_item(&rest, separators_of(kind), &item);)
			if (check_item(s, kind, item, err) < 0)
				return -1;
	return 0;
}

bool
ps_categories_come_first(const struct ps_schema *s, const struct ps_text_options *options,
                         size_t count)
{
	struct ps_error ignored;
	struct selection selection;
	size_t next = 0;

	for (struct ps_str rest = list_of(options, PS_CATEGORY), item;
	     next_item(&rest, ",", &item);) {
		if (select_columns(s, PS_CATEGORY, item, &selection, &ignored) < 0)
			return false;
		for (size_t field = 0; field < s->fields; field++)
			if (is_selected(&selection, &s->columns[field]) && field != next++)
				return false;
	}
	return next == count;
}
