#include "data/arrow/column.h"

#include <stdlib.h>

#include "base/util.h"

enum {
	MAX_SCALE = 76
};

struct walk {
	ps_arrow_visitor *visit;
	void *context;
	struct ps_buffer name;
	int leaves;
};

static const struct {
	const char *format; /* or its start */
	enum ps_arrow_type type;
	int32_t width;
	int64_t per_second;
} types[] = {
	{ "n", PS_ARROW_NULL, 0, 0 },
	{ "b", PS_ARROW_BOOLEAN, 0, 0 },
	{ "c", PS_ARROW_SIGNED, 1, 0 },
	{ "s", PS_ARROW_SIGNED, 2, 0 },
	{ "i", PS_ARROW_SIGNED, 4, 0 },
	{ "l", PS_ARROW_SIGNED, 8, 0 },
	{ "C", PS_ARROW_UNSIGNED, 1, 0 },
	{ "S", PS_ARROW_UNSIGNED, 2, 0 },
	{ "I", PS_ARROW_UNSIGNED, 4, 0 },
	{ "L", PS_ARROW_UNSIGNED, 8, 0 },
	{ "e", PS_ARROW_FLOAT, 2, 0 },
	{ "f", PS_ARROW_FLOAT, 4, 0 },
	{ "g", PS_ARROW_FLOAT, 8, 0 },
	{ "d:", PS_ARROW_DECIMAL, 16, 0 },
	{ "u", PS_ARROW_STRING, 4, 0 },
	{ "z", PS_ARROW_STRING, 4, 0 },
	{ "U", PS_ARROW_STRING, 8, 0 },
	{ "Z", PS_ARROW_STRING, 8, 0 },
	{ "vu", PS_ARROW_STRING_VIEW, 16, 0 },
	{ "vz", PS_ARROW_STRING_VIEW, 16, 0 },
	{ "w:", PS_ARROW_FIXED_STRING, 0, 0 },
	{ "tdD", PS_ARROW_TIMESTAMP, 4, 0 },
	{ "tdm", PS_ARROW_TIMESTAMP, 8, 1000 },
	{ "tss:", PS_ARROW_TIMESTAMP, 8, 1 },
	{ "tsm:", PS_ARROW_TIMESTAMP, 8, 1000 },
	{ "tsu:", PS_ARROW_TIMESTAMP, 8, 1000000 },
	{ "tsn:", PS_ARROW_TIMESTAMP, 8, 1000000000 },
	{ "tts", PS_ARROW_TIME_OF_DAY, 4, 1 },
	{ "ttm", PS_ARROW_TIME_OF_DAY, 4, 1000 },
	{ "ttu", PS_ARROW_TIME_OF_DAY, 8, 1000000 },
	{ "ttn", PS_ARROW_TIME_OF_DAY, 8, 1000000000 },
	{ "tDs", PS_ARROW_DURATION, 8, 1 },
	{ "tDm", PS_ARROW_DURATION, 8, 1000 },
	{ "tDu", PS_ARROW_DURATION, 8, 1000000 },
	{ "tDn", PS_ARROW_DURATION, 8, 1000000000 },
};

/* PRECISION,SCALE and perhaps ,BITS. */
static void
read_decimal(struct ps_arrow_column *c, const char *parameters)
{
	char *rest = strchr(parameters, ',');
	long scale = strtol(rest + 1, &rest, 10);

	c->scale = (int32_t)scale;
	if (*rest)
		c->width = (int32_t)strtol(rest + 1, NULL, 10) / 8;
	if (labs(scale) > MAX_SCALE)
		c->type = PS_ARROW_UNUSABLE;
}

static void
read_type(struct ps_arrow_column *c, const char *format)
{
	const char *parameters = NULL;
	size_t i = 0;

	while (i < PS_COUNT(types) && !(parameters = ps_skip_prefix(format, types[i].format)))
		i++;
	c->type = parameters ? types[i].type : PS_ARROW_UNUSABLE;
	c->why = format[0] == 't' ? "intervals" : "values of this type";
	if (!parameters)
		return;
	c->width = types[i].width;
	c->per_second = types[i].per_second;
	if (c->type == PS_ARROW_TIMESTAMP)
		PS_SET_TEXT(c->zone, parameters);
	if (c->type == PS_ARROW_FIXED_STRING)
		c->width = (int32_t)strtol(parameters, NULL, 10);
	if (c->type == PS_ARROW_DECIMAL)
		read_decimal(c, parameters);
}

static void
read_leaf(struct ps_arrow_column *c, const struct ArrowSchema *leaf)
{
	read_type(c, leaf->format);
	if (!leaf->dictionary)
		return;
	c->index_type = c->type;
	c->index_width = c->width;
	read_type(c, leaf->dictionary->format);
}

/* Return false unless it is a struct or a list. */
static bool
read_level(struct ps_arrow_level *level, const char *format)
{
	const char *size = ps_skip_prefix(format, "+w:");
	char last = format[strlen(format) - 1];

	if (size)
		*level =
		    (struct ps_arrow_level){ PS_ARROW_FIXED_LIST, (int32_t)strtol(size, NULL, 10) };
	else if (last == 's')
		*level = (struct ps_arrow_level){ PS_ARROW_STRUCT, 0 };
	else
		*level =
		    (struct ps_arrow_level){ format[1] == 'v' ? PS_ARROW_LIST_VIEW : PS_ARROW_LIST,
			                     last == 'L' ? 8 : 4 };
	return format[0] == '+' && (size || strchr("slL", last));
}

/* Its values would be numbered without regard to its indices. */
static bool
is_spark_vector(const struct ArrowSchema *s)
{
	static const char *const names[] = { "type", "size", "indices", "values" };
	bool is_same = s->n_children == PS_COUNT(names);

	for (size_t i = 0; is_same && i < PS_COUNT(names); i++)
		is_same = strcmp(s->children[i]->name, names[i]) == 0;
	return is_same;
}

static int
count_leaves(const struct ArrowSchema *s)
{
	int count = s->n_children == 0;

	for (int64_t i = 0; i < s->n_children; i++)
		count += count_leaves(s->children[i]);
	return count;
}

static int
visit_column(struct walk *w, const struct ArrowSchema *s, struct ps_arrow_column *c,
             struct ps_error *err)
{
	const char *name = w->name.size ? (const char *)w->name.data : "";

	if (w->name.failed)
		return ps_fail_memory(err);
	if (strcmp(s->format, "+m") == 0)
		c->why = "maps";
	else if (is_spark_vector(s))
		c->why = "Spark's vectors, which vector_to_array turns into lists,";
	else if (s->n_children > 0)
		c->why = c->depth == PS_ARROW_DEPTH ? "values nested so deep" : "unions";
	else
		read_leaf(c, s);
	c->leaf = w->leaves;
	w->leaves += count_leaves(s);
	return w->visit(w->context, (struct ps_str){ name, name + w->name.size }, c, err);
}

static int
descend(struct walk *w, const struct ArrowSchema *s, struct ps_arrow_column c, struct ps_error *err)
{
	size_t name_size = w->name.size;
	struct ps_arrow_level level;

	if (!read_level(&level, s->format) || c.depth == PS_ARROW_DEPTH ||
	    (c.depth > 0 && is_spark_vector(s)))
		return visit_column(w, s, &c, err);
	c.levels[c.depth++] = level;
	c.is_list |= level.type != PS_ARROW_STRUCT;
	for (int64_t i = 0; i < s->n_children; i++) {
		w->name.size = name_size;
		if (level.type == PS_ARROW_STRUCT)
			ps_put_printf(&w->name, "%s%s", c.depth > 1 ? "." : "",
			              s->children[i]->name);
		if (descend(w, s->children[i], c, err) < 0)
			return -1;
	}
	return 0;
}

int
ps_arrow_visit_columns(const struct ArrowSchema *batch, ps_arrow_visitor *visit, void *context,
                       struct ps_error *err)
{
	struct walk w = { .visit = visit, .context = context };
	int status = descend(&w, batch, (struct ps_arrow_column){ 0 }, err);

	ps_buffer_free(&w.name);
	return status;
}

enum ps_kind
ps_arrow_kind(const struct ps_arrow_column *c)
{
	if (c->is_list)
		return PS_LIST;
	if (c->type <= PS_ARROW_NULL)
		return PS_OPEN;
	if (c->type == PS_ARROW_TIMESTAMP || c->type == PS_ARROW_TIME_OF_DAY)
		return PS_TIME;
	return c->type >= PS_ARROW_SIGNED && c->type <= PS_ARROW_DURATION ? PS_NUMBER : PS_CATEGORY;
}
