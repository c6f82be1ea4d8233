#include "data/schema/schema.h"

#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/number.h"
#include "base/util.h"
#include "data/lex/unicode.h"

const struct ps_kind_names ps_kinds[PS_KINDS] = {
	[PS_NUMBER] = { "--numeric", "number", "numbers" },
	[PS_CATEGORY] = { "--categorical", "category", "categories" },
	[PS_WORDS] = { "--words", "text", "text" },
	[PS_LIST] = { "--lists", "list", "lists" },
	[PS_TIME] = { "--times", "time", "times" },
	[PS_OPEN] = { NULL, "open", "open" },
	[PS_CROSS] = { "--cross", "cross", "crosses" },
	[PS_LABEL] = { "--label", "label", "label" },
	[PS_WEIGHT] = { "--weight", "weight", "weight" },
	[PS_ID] = { "--id", "id", "id" },
	[PS_IGNORED] = { "--ignore", "ignored", "ignored" },
};

void
ps_schema_free_columns(struct ps_schema *schema)
{
	for (; schema->count > 0; schema->count--)
		free(schema->columns[schema->count - 1].name);
}

void
ps_schema_free(struct ps_schema *schema)
{
	ps_schema_free_columns(schema);
	free(schema->columns);
	free(schema->by_key);
	free(schema->votes);
	memset(schema, 0, sizeof *schema);
}

void
ps_schema_set_typed(struct ps_schema *schema, const struct ps_text_options *options)
{
	schema->has_header = true;
	schema->ngrams = PS_MAX(options->ngrams, 1);
	schema->dialect = (struct ps_dialect){ .delimiter = ',' };
}

uint64_t
ps_column_key(const struct ps_schema *schema, struct ps_str name)
{
	char folded[PS_LONGEST_NAME + PS_UTF8_SIZE], *to = folded;
	int32_t room[PS_LONGEST_NAME];

	if (!schema->is_v1 && !ps_is_ascii(name))
		name = ps_fold_short(name, room, PS_COUNT(room));
	for (const char *at = name.text; at < name.end && to < folded + PS_LONGEST_NAME;) {
		uint32_t c = ps_utf8_take(&at, name.end);

		c = schema->is_v1 || c < 0x80 ? ps_v1_fold(c) : c;
		if (c != ' ' && c != '_' && c != '\t' && c != '\n')
			to = ps_utf8_put(to, c);
		else if (to == folded || to[-1] != '_')
			*to++ = '_';
	}
	return ps_hash(folded, (size_t)(to - folded), 0);
}

int
ps_schema_add(struct ps_schema *schema, struct ps_str name, enum ps_kind kind, uint32_t number,
              struct ps_error *err)
{
	char digits[PS_NUMBER_SIZE];
	struct ps_column column = { .kind = kind, .number = number };

	if (name.text == name.end)
		name = ps_str_of_u64(number, digits);
	if (schema->count == PS_MAX_COLUMNS)
		return ps_fail(err, "more than %d columns", PS_MAX_COLUMNS);
	if (ps_str_size(name) > PS_LONGEST_NAME)
		return ps_fail(err, "column %u has a name of more than %d bytes", number,
		               PS_LONGEST_NAME);
	if (PS_RESERVE(schema->columns, schema->room, schema->count + 1) < 0 ||
	    !(column.name = strndup(name.text, ps_str_size(name))))
		return ps_fail_memory(err);
	column.key = ps_column_key(schema, name);
	schema->columns[schema->count++] = column;
	return 0;
}

static const struct ps_sort_item *
search(const struct ps_schema *schema, uint64_t key)
{
	size_t low = 0, high = schema->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (schema->by_key[middle].key < key)
			low = middle + 1;
		else
			high = middle;
	}
	return low < schema->count && schema->by_key[low].key == key ? &schema->by_key[low] : NULL;
}

int
ps_schema_merge(struct ps_schema *schema, const struct ps_schema *other, struct ps_error *err)
{
	bool *is_new = calloc(other->count + 1, sizeof *is_new);
	int status = is_new ? 0 : ps_fail_memory(err);

	for (size_t i = 0; status == 0 && i < other->count; i++)
		is_new[i] = !other->columns[i].kind && !search(schema, other->columns[i].key);
	for (size_t i = 0; status == 0 && i < other->count; i++)
		if (is_new[i])
			status = ps_schema_add(schema, ps_str_of(other->columns[i].name), 0,
			                       (uint32_t)schema->count + 1, err);
	free(is_new);
	return status < 0 ? -1 : ps_schema_index(schema, err);
}

void
ps_schema_swap_columns(struct ps_schema *a, struct ps_schema *b)
{
	struct ps_schema *const to[] = { a, b }, from[] = { *b, *a };

	for (size_t i = 0; i < PS_COUNT(to); i++) {
		to[i]->columns = from[i].columns;
		to[i]->count = from[i].count;
		to[i]->room = from[i].room;
		to[i]->fields = from[i].fields;
		to[i]->by_key = from[i].by_key;
	}
}

int
ps_schema_index(struct ps_schema *schema, struct ps_error *err)
{
	free(schema->by_key);
	schema->by_key = calloc(2 * schema->count + 1, sizeof *schema->by_key);
	if (!schema->by_key)
		return ps_fail_memory(err);
	schema->fields = 0;
	for (uint32_t i = 0; i < schema->count; i++) {
		schema->by_key[i] = (struct ps_sort_item){ schema->columns[i].key, i };
		schema->fields += schema->columns[i].kind <= PS_CROSS;
	}
	ps_sort(schema->by_key, schema->by_key + schema->count, schema->count);
	return 0;
}

struct ps_column *
ps_schema_find(const struct ps_schema *schema, uint64_t key)
{
	const struct ps_sort_item *found = search(schema, key);

	return found ? &schema->columns[found->index] : NULL;
}

size_t
ps_schema_width(const struct ps_schema *schema)
{
	size_t width = 0;

	for (size_t i = 0; i < schema->count; i++)
		width += schema->columns[i].number > 0;
	return width;
}

uint32_t *
ps_schema_file_order(const struct ps_schema *schema)
{
	struct ps_sort_item *items = calloc(2 * schema->count + 1, sizeof *items);
	uint32_t *order = items ? calloc(schema->count + 1, sizeof *order) : NULL;

	for (uint32_t i = 0; order && i < schema->count; i++)
		items[i] = (struct ps_sort_item){ schema->columns[i].number - 1, i };
	if (order)
		ps_sort(items, items + schema->count, schema->count);
	for (size_t i = 0; order && i < schema->count; i++)
		order[i] = items[i].index;
	free(items);
	return order;
}

bool
ps_schema_is_extended(const struct ps_schema *schema)
{
	for (size_t i = 0; i < schema->fields; i++)
		if (schema->columns[i].is_added)
			return true;
	return false;
}

const struct ps_column *
ps_schema_find_kind(const struct ps_schema *schema, enum ps_kind kind)
{
	for (size_t i = 0; i < schema->count; i++)
		if (schema->columns[i].kind == kind)
			return &schema->columns[i];
	return NULL;
}
