#include "data/record/sparse.h"

#include <stdlib.h>

#include "base/util.h"

enum {
	MAX_ENTRIES = INT32_MAX,
	MAX_TEXT = INT32_MAX
};

void
ps_sparse_free(struct ps_sparse *s)
{
	free(s->labels);
	free(s->row_meta);
	free(s->origins);
	free(s->starts);
	free(s->keys);
	free(s->values);
	free(s->meta);
	ps_buffer_free(&s->strings);
	ps_buffer_free(&s->cells);
	ps_buffer_free(&s->sorting);
	*s = (struct ps_sparse){ 0 };
}

/* Unlike PS_RESERVE this leaves new memory untouched, so room that is never used costs nothing. */
#define RESIZE(array, count) resize(&(array), (count) * sizeof *(array))

static bool
resize(void *array_address, size_t size)
{
	void *items;

	memcpy(&items, array_address, sizeof items);
	items = realloc(items, size);
	if (items)
		memcpy(array_address, &items, sizeof items);
	return items != NULL;
}

static bool
grow(struct ps_sparse *s, size_t rows, size_t entries)
{
	if (rows >= s->row_room) {
		rows = 2 * rows + 1;
		if (!RESIZE(s->labels, rows) || !RESIZE(s->row_meta, rows) ||
		    !RESIZE(s->origins, rows) || !RESIZE(s->starts, rows))
			return false;
		s->row_room = rows;
		s->starts[0] = 0;
	}
	if (entries >= s->entry_room) {
		entries += entries / 2 + 1;
		if (!RESIZE(s->keys, entries) || !RESIZE(s->values, entries) ||
		    !RESIZE(s->meta, entries))
			return false;
		s->entry_room = entries;
	}
	return true;
}

int
ps_sparse_reserve(struct ps_sparse *s, size_t rows, size_t entries, struct ps_error *err)
{
	rows += s->rows;
	entries += s->entries;
	if (rows < s->row_room && entries < s->entry_room)
		return 0;
	s->failed = entries > MAX_ENTRIES || !grow(s, rows, entries);
	if (entries > MAX_ENTRIES)
		return ps_fail(err, "a batch of more than %d entries", MAX_ENTRIES);
	return s->failed ? ps_fail_memory(err) : 0;
}

uint32_t
ps_sparse_add_string(struct ps_sparse *s, const char *text, size_t size)
{
	size_t offset = s->strings.size ? s->strings.size : 1;
	char *copy;

	if (size == 0)
		return 0;
	if (offset + size >= s->strings.capacity &&
	    (offset + size > MAX_TEXT || !ps_put_space(&s->strings, size + 2))) {
		s->failed = true;
		return 0;
	}
	copy = (char *)s->strings.data + offset;
	memcpy(copy, text, size);
	copy[size] = '\0';
	s->strings.size = offset + size + 1;
	return (uint32_t)offset;
}

int
ps_sparse_check(struct ps_sparse *s, struct ps_error *err)
{
	return s->failed ? ps_fail_memory(err) : 0;
}

void
ps_sparse_end_meta(struct ps_sparse *s)
{
	size_t first = s->starts[s->rows - 1];

	if (s->meta_count < first)
		memset(s->meta + s->meta_count, 0, (first - s->meta_count) * sizeof *s->meta);
	s->meta_count = s->entries;
}

void
ps_sparse_truncate(struct ps_sparse *s, size_t rows)
{
	s->rows = rows;
	s->entries = rows ? s->starts[rows] : 0;
	s->meta_count = PS_MIN(s->meta_count, s->entries);
}

static size_t
add_nonzero_cells(struct ps_sparse *s, struct ps_dense_shape shape, const unsigned char *cells)
{
	size_t at = s->entries;

	for (uint32_t c = 0; c < shape.width; c++) {
		float value = cells[c];

		if (shape.cell_size == sizeof value)
			memcpy(&value, cells + c * sizeof value, sizeof value);
		s->keys[at] = c + 1;
		s->values[at] = value;
		at += value != 0;
	}
	return at - s->entries;
}

int
ps_sparse_add_cells(struct ps_sparse *s, double label, struct ps_dense_shape shape,
                    const void *cells, struct ps_error *err)
{
	bool dense = s->wants & PS_WANT_MATRIX;

	if (ps_sparse_reserve(s, 1, dense ? 0 : shape.width, err) < 0)
		return -1;
	if (dense) {
		if (s->rows > 0 && memcmp(&s->shape, &shape, sizeof shape) != 0)
			return ps_fail(err, "dense rows of different shapes do not mix");
		s->shape = shape;
		ps_put(&s->cells, cells, ps_shape_bytes(shape));
		s->failed |= s->cells.failed;
	}
	ps_sparse_end_row(s, label, dense ? 0 : add_nonzero_cells(s, shape, cells));
	return ps_sparse_check(s, err);
}

static uint32_t
copy_string(struct ps_sparse *s, const char *text)
{
	return text[0] ? ps_sparse_add_string(s, text, strlen(text)) : 0;
}

static void
set_row_meta(struct ps_sparse *s, float weight, const char *word, const char *id)
{
	struct ps_row_meta *meta = &s->row_meta[s->rows - 1];

	meta->weight = weight;
	meta->word = copy_string(s, word);
	meta->id = copy_string(s, id);
}

static int
copy_entries(struct ps_sparse *s, const struct ps_sparse *from, size_t row, struct ps_error *err)
{
	size_t first = from->starts[row], count = from->starts[row + 1] - first, to = s->entries;

	if (ps_sparse_reserve(s, 1, count, err) < 0)
		return -1;
	memcpy(s->keys + to, from->keys + first, count * sizeof *s->keys);
	memcpy(s->values + to, from->values + first, count * sizeof *s->values);
	ps_sparse_end_row(s, from->labels[row], count);
	if (first >= from->meta_count)
		return 0;
	for (size_t i = 0; i < count; i++) {
		struct ps_entry_meta meta = from->meta[first + i];

		meta.name = copy_string(s, ps_sparse_string(from, meta.name));
		s->meta[to + i] = meta;
	}
	ps_sparse_end_meta(s);
	return 0;
}

int
ps_sparse_copy_row(struct ps_sparse *s, const struct ps_sparse *from, size_t row,
                   struct ps_error *err)
{
	struct ps_row_meta meta = from->row_meta[row];

	if ((from->shape.width
	         ? ps_sparse_add_cells(s, from->labels[row], from->shape,
	                               from->cells.data + row * ps_shape_bytes(from->shape), err)
	         : copy_entries(s, from, row, err)) < 0)
		return -1;
	s->origins[s->rows - 1] = from->origins[row];
	set_row_meta(s, meta.weight, ps_sparse_string(from, meta.word),
	             ps_sparse_string(from, meta.id));
	return ps_sparse_check(s, err);
}

static int
copy_plain_rows(struct ps_sparse *s, const struct ps_sparse *from, size_t first, size_t count,
                struct ps_error *err)
{
	size_t entry = from->starts[first], entries = from->starts[first + count] - entry;
	size_t with_meta = PS_MIN(entries, from->meta_count - PS_MIN(from->meta_count, entry));

	if (ps_sparse_reserve(s, count, entries, err) < 0)
		return -1;
	for (size_t row = first, to = s->rows; row < first + count; row++, to++) {
		s->labels[to] = from->labels[row];
		s->row_meta[to] = from->row_meta[row];
		s->origins[to] = from->origins[row];
		s->starts[to + 1] = (uint32_t)(from->starts[row + 1] - entry + s->entries);
	}
	memcpy(s->keys + s->entries, from->keys + entry, entries * sizeof *s->keys);
	memcpy(s->values + s->entries, from->values + entry, entries * sizeof *s->values);
	if (with_meta > 0) {
		memset(s->meta + s->meta_count, 0, (s->entries - s->meta_count) * sizeof *s->meta);
		memcpy(s->meta + s->entries, from->meta + entry, with_meta * sizeof *s->meta);
		s->meta_count = s->entries + with_meta;
	}
	s->rows += count;
	s->entries += entries;
	return 0;
}

int
ps_sparse_copy_rows(struct ps_sparse *s, const struct ps_sparse *from, size_t first, size_t count,
                    struct ps_error *err)
{
	if (from->strings.size == 0 && from->shape.width == 0)
		return copy_plain_rows(s, from, first, count, err);
	for (size_t row = first; row < first + count; row++)
		if (ps_sparse_copy_row(s, from, row, err) < 0)
			return -1;
	return 0;
}

static void
expand_meta(struct ps_sparse *s, const struct ps_block *b, uint32_t row)
{
	struct ps_entry_meta *to = s->meta + s->starts[s->rows - 1];
	bool named = s->wants & PS_WANT_NAMES;

	for (uint32_t i = b->starts[row]; i < b->starts[row + 1]; i++, to++) {
		to->field = b->fields ? b->fields[i] : 0;
		to->name = named ? copy_string(s, ps_string_at(b->names, ps_block_index(b, i))) : 0;
	}
	ps_sparse_end_meta(s);
}

static int
expand_entries(struct ps_sparse *s, const struct ps_block *b, const uint64_t *keys, uint32_t row,
               struct ps_error *err)
{
	const struct ps_block own = { .narrow = b->narrow, .wide = b->wide, .values = b->values };
	uint32_t first = b->starts[row], count = b->starts[row + 1] - first;
	uint64_t *to_keys;
	float *to_values;

	if (ps_sparse_reserve(s, 1, count, err) < 0)
		return -1;
	to_keys = s->keys + s->entries;
	to_values = s->values + s->entries;
	for (uint32_t i = 0; i < count; i++) {
		to_keys[i] = keys[ps_block_index(&own, first + i)];
		to_values[i] = ps_block_value(&own, first + i);
	}
	ps_sparse_end_row(s, b->labels[row], count);
	if (b->fields || b->names.offsets)
		expand_meta(s, b, row);
	return 0;
}

int
ps_sparse_expand_row(struct ps_sparse *s, const struct ps_block *b, const uint64_t *keys,
                     uint32_t row, struct ps_error *err)
{
	const char *cells = b->cells;

	if ((cells ? ps_sparse_add_cells(s, b->labels[row], b->shape,
	                                 cells + row * ps_shape_bytes(b->shape), err)
	           : expand_entries(s, b, keys, row, err)) < 0)
		return -1;
	set_row_meta(s, ps_block_weight(b, row), ps_string_at(b->words, row),
	             ps_string_at(b->ids, row));
	return ps_sparse_check(s, err);
}

int
ps_sparse_expand_block(struct ps_sparse *s, const struct ps_block *block, const uint64_t *keys,
                       struct ps_error *err)
{
	for (uint32_t row = 0; row < block->rows; row++)
		if (ps_sparse_expand_row(s, block, keys, row, err) < 0)
			return -1;
	return 0;
}
