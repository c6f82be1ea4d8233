/* A table's columns are its own.  Other rows have their namespaces or fields for columns; or, if
 * there is only one of those, their keys. */
#include <stdlib.h>

#include "base/number.h"
#include "base/util.h"
#include "learn/importance/sample.h"

static int
add_column(struct ps_sample *s, struct ps_str name, struct ps_error *err)
{
	s->columns[s->column_count] = strndup(name.text, ps_str_size(name));
	return s->columns[s->column_count++] ? 0 : ps_fail_memory(err);
}

/* A column's number is its field, so that of a cross has no name. */
static int
use_table(struct ps_sample *s, struct ps_error *err)
{
	const struct ps_column *columns = s->schema->columns;

	s->columns = (char **)calloc(s->schema->fields + 1, sizeof *s->columns);
	s->crosses = calloc(s->schema->fields + 1, sizeof *s->crosses);
	if (!s->columns || !s->crosses)
		return ps_fail_memory(err);
	for (struct ps_sampled_entry *e = s->entries; e < s->entries + s->entry_count; e++) {
		bool is_cross = columns[e->field].kind == PS_CROSS;

		e->column = is_cross ? PS_NO_COLUMN : e->field;
		s->crosses[e->field] = is_cross;
	}
	for (uint32_t field = 0; field < s->schema->fields; field++) {
		if (s->crosses[field])
			s->crosses[s->cross_count++] = field;
		if (columns[field].kind == PS_CROSS)
			s->column_count++;
		else if (add_column(s, ps_str_of(columns[field].name), err) < 0)
			return -1;
	}
	return 0;
}

/* A field of vw is only its namespace's first byte, and 0 if that has no name. */
static struct ps_str
field_name(const struct ps_sample *s, const struct ps_sampled_entry *e, char room[PS_NUMBER_SIZE])
{
	const char *name;

	if (s->schema->format->family != PS_FAMILY_VW)
		return ps_str_of_u64(e->field, room);
	name = ps_sample_name(s, e->key);
	if (e->field && name[0])
		return (struct ps_str){ name, strchrnul(name + 1, '^') };
	room[0] = (char)(e->field ? e->field : '|');
	return (struct ps_str){ room, room + 1 };
}

static struct ps_str
key_name(const struct ps_sample *s, const struct ps_sampled_entry *e, char room[PS_NUMBER_SIZE])
{
	const char *name = ps_sample_name(s, e->key);

	return name[0] ? ps_str_of(name) : ps_str_of_u64(e->key, room);
}

/* Equal for the entries of one column. */
static uint64_t
column_hash(const struct ps_sample *s, const struct ps_sampled_entry *e, bool by_key)
{
	char room[PS_NUMBER_SIZE];
	struct ps_str name;

	if (by_key || s->schema->format->family != PS_FAMILY_VW)
		return ps_position(by_key ? e->key : e->field);
	name = field_name(s, e, room);
	return ps_hash(name.text, ps_str_size(name), 0);
}

static bool
has_one_field(const struct ps_sample *s)
{
	uint64_t first = s->entry_count ? column_hash(s, s->entries, false) : 0;

	for (size_t i = 1; i < s->entry_count; i++)
		if (column_hash(s, &s->entries[i], false) != first)
			return false;
	return true;
}

static int
count_entries(const struct ps_sample *s, bool by_key, struct ps_map *counts)
{
	for (size_t i = 0; i < s->entry_count; i++) {
		uint64_t hash = column_hash(s, &s->entries[i], by_key);
		struct ps_map_slot *slot;

		if (ps_map_reserve(counts, 1) < 0)
			return -1;
		slot = ps_map_slot(counts, hash);
		ps_map_store(counts, slot, hash, slot->value + 1);
	}
	return 0;
}

/* The count at which the list of the commonest ends; and how many with just that count it has. */
static int
find_cutoff(const struct ps_map *counts, uint64_t *least, size_t *ties)
{
	uint64_t *sorted = malloc((2 * counts->count + 1) * sizeof *sorted);
	size_t count = 0, first = counts->count - PS_MIN(counts->count, PS_LISTED_COLUMNS);

	if (!sorted)
		return -1;
	sorted[0] = 0;
	for (size_t i = 0; i < counts->capacity; i++)
		if (counts->slots[i].value)
			sorted[count++] = counts->slots[i].value;
	ps_sort_keys(sorted, sorted + count, count);
	*least = sorted[first];
	*ties = ps_lower_bound(sorted + first, count - first, *least + 1);
	free(sorted);
	return 0;
}

/* `numbers` gets each listed column's number plus 1. */
static int
list_commonest(struct ps_sample *s, struct ps_map *counts, struct ps_map *numbers,
               struct ps_error *err)
{
	bool by_key = has_one_field(s);
	char room[PS_NUMBER_SIZE];
	uint64_t least;
	size_t ties;

	s->columns = (char **)calloc(PS_LISTED_COLUMNS, sizeof *s->columns);
	if (!s->columns || ps_map_reserve(numbers, PS_LISTED_COLUMNS) < 0 ||
	    count_entries(s, by_key, counts) < 0 || find_cutoff(counts, &least, &ties) < 0)
		return ps_fail_memory(err);
	for (struct ps_sampled_entry *e = s->entries; e < s->entries + s->entry_count; e++) {
		uint64_t hash = column_hash(s, e, by_key);
		struct ps_map_slot *slot = ps_map_slot(numbers, hash);
		uint64_t count = slot->value ? 0 : ps_map_get(counts, hash);

		if (count > least || (count == least && ties > 0)) {
			ties -= count == least;
			if (add_column(s, (by_key ? key_name : field_name)(s, e, room), err) < 0)
				return -1;
			ps_map_store(numbers, slot, hash, s->column_count);
		}
		e->column = slot->value ? (uint16_t)(slot->value - 1) : PS_NO_COLUMN;
	}
	s->unlisted_columns = counts->count - s->column_count;
	return 0;
}

static int
sort_by_column(struct ps_sample *s, struct ps_error *err)
{
	struct ps_sampled_entry *copy;
	struct ps_sort_item *items;
	size_t longest = 1;
	bool failed;

	for (size_t r = 0; r < s->row_count; r++)
		longest = PS_MAX(longest, s->rows[r].count);
	copy = malloc(longest * sizeof *copy);
	items = malloc(2 * longest * sizeof *items);
	failed = !copy || !items;
	for (size_t r = 0; !failed && r < s->row_count; r++) {
		struct ps_sampled_entry *entries = s->entries + s->rows[r].first;
		uint32_t count = s->rows[r].count;

		memcpy(copy, entries, count * sizeof *copy);
		for (uint32_t i = 0; i < count; i++)
			items[i] = (struct ps_sort_item){ entries[i].column, i };
		ps_sort(items, items + count, count);
		for (uint32_t i = 0; i < count; i++)
			entries[i] = copy[items[i].index];
	}
	free(copy);
	free(items);
	return failed ? ps_fail_memory(err) : 0;
}

int
ps_sample_find_columns(struct ps_sample *s, struct ps_error *err)
{
	struct ps_map counts = { 0 }, numbers = { 0 };
	int status =
	    s->schema->fields > 0 ? use_table(s, err) : list_commonest(s, &counts, &numbers, err);

	ps_map_free(&counts);
	ps_map_free(&numbers);
	return status < 0 ? -1 : sort_by_column(s, err);
}
