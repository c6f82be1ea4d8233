#include "data/record/localize.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/sort.h"

enum {
	CROWDED = 32 /* keys in a bucket, beyond which insertion would be slow */
};

/* A key's id is 1 + the first entry that has it.  The loops are short and have few branches that
 * depend on the data, so that the processor overlaps their cache misses. */
struct work {
	struct ps_sort_item *items; /* (position, id), sorted */
	uint64_t *positions;        /* of the distinct keys, in order of appearance */
	uint32_t *table;            /* ids by hash; then buckets; then each id's rank */
	uint32_t *ids;              /* by entry */
	uint32_t *firsts, *places;  /* by distinct key: its id, and its place in items */
};

static int
bits_for(size_t count)
{
	return 64 - __builtin_clzll(count | 1);
}

static int
prepare(struct work *w, size_t entries, struct ps_buffer *scratch)
{
	size_t room = entries + 1, slots = (size_t)2 << bits_for(entries);

	ps_buffer_clear(scratch);
	w->items = ps_put_space(scratch, room * (sizeof *w->items + sizeof *w->positions) +
	                                     (slots + 3 * room) * sizeof(uint32_t));
	if (!w->items)
		return -1;
	w->positions = (uint64_t *)(w->items + room);
	w->table = (uint32_t *)(w->positions + room);
	w->ids = w->table + slots;
	w->firsts = w->ids + room;
	w->places = w->firsts + room;
	memset(w->table, 0, slots * sizeof *w->table);
	return 0;
}

/* Whether a key is new is a coin toss, so an empty slot is treated as holding the key itself.  With
 * that, and slots of 4 bytes, this is faster than a struct ps_map. */
static void
identify_keys(const struct work *w, const uint64_t *keys, uint32_t entries)
{
	uint32_t *restrict table = w->table, *restrict ids = w->ids;
	int shift = 63 - bits_for(entries);
	size_t mask = UINT64_MAX >> shift;

	for (uint32_t own = 1; own <= entries; own++) {
		uint64_t key = keys[own - 1];
		size_t slot = (key ^ key >> 29) * 0x9e3779b97f4a7c15U >> shift;
		uint32_t id;

		for (;; slot = (slot + 1) & mask) {
			id = table[slot] ? table[slot] : own;
			if (__builtin_expect(keys[(size_t)id - 1] == key, 1))
				break;
		}
		ids[own - 1] = table[slot] = id;
	}
}

static uint32_t
list_distinct(const struct work *w, uint32_t entries)
{
	uint32_t *restrict firsts = w->firsts, *restrict ids = w->ids, count = 0;

#pragma GCC unroll 4
	for (uint32_t i = 0; i < entries; i++) {
		firsts[count] = i + 1;
		count += ids[i] == i + 1;
	}
	return count;
}

/* Positions are uniform, so one pass by their top bits leaves them all but sorted.
 * Return whether it did. */
static bool
bucket_sort(const struct work *w, const uint64_t *keys, uint32_t count)
{
	int shift = 63 - bits_for(count);
	size_t buckets = (UINT64_MAX >> shift) + 1;
	uint32_t *restrict starts = w->table, *restrict places = w->places, total = 0, sizes = 0;
	uint64_t *restrict positions = w->positions;

	memset(starts, 0, buckets * sizeof *starts);
	for (uint32_t i = 0; i < count; i++)
		positions[i] = ps_position(keys[w->firsts[i] - 1]);
	for (uint32_t i = 0; i < count; i++) {
		places[i] = starts[positions[i] >> shift]++;
		sizes |= places[i];
	}
#pragma GCC unroll 4
	for (size_t b = 0; b < buckets; b++) {
		uint32_t size = starts[b];

		starts[b] = total;
		total += size;
	}
	for (uint32_t i = 0; i < count; i++)
		places[i] += starts[positions[i] >> shift];
	for (uint32_t i = 0; i < count; i++)
		w->items[places[i]] = (struct ps_sort_item){ positions[i], w->firsts[i] };
	return sizes < CROWDED;
}

static int
sort_by_position(const struct work *w, const uint64_t *keys, uint32_t count)
{
	struct ps_sort_item *spare;

	if (bucket_sort(w, keys, count)) {
		ps_sort_nearly_sorted(w->items, count);
		return 0;
	}
	spare = malloc((count + (size_t)1) * sizeof *spare);
	if (!spare)
		return -1;
	ps_sort(w->items, spare, count);
	free(spare);
	return 0;
}

static bool
has_values(const struct ps_sparse *rows)
{
	/* All are 1 if the first is and each equals the next. */
	return rows->entries > 0 &&
	       (rows->values[0] != 1 || memcmp((const char *)rows->values, rows->values + 1,
	                                       (rows->entries - 1) * sizeof(float)) != 0);
}

static void
fill_indices(const struct work *w, const struct ps_block *b, const struct ps_sections *to)
{
	uint64_t *positions = to->data[PS_SECTION_POSITIONS];
	uint32_t *ranks = w->table, *wide = to->data[PS_SECTION_INDICES], entries = b->entries;
	uint16_t *narrow = to->data[PS_SECTION_INDICES];
	const uint32_t *ids = w->ids;

	for (uint32_t rank = 0, keys = b->keys; rank < keys; rank++) {
		positions[rank] = w->items[rank].key;
		ranks[w->items[rank].index] = rank;
	}
	if (b->wide) {
		for (uint32_t i = 0; i < entries; i++)
			wide[i] = ranks[ids[i]];
		return;
	}
#pragma GCC unroll 4
	for (uint32_t i = 0; i < entries; i++)
		narrow[i] = (uint16_t)ranks[ids[i]];
}

/* A list of strings is written twice: first without a section, which only measures it. */
struct list {
	const struct ps_sparse *rows;
	uint32_t *offsets;
	char *text;
	size_t size;
};

static struct list
open_list(const struct ps_sparse *rows, void *section, size_t count)
{
	struct list list = { rows, section,
		             section ? (char *)section + count * sizeof(uint32_t) : NULL, 1 };

	if (list.text)
		list.text[0] = '\0';
	return list;
}

static inline void
list_string(struct list *list, size_t index, uint32_t string)
{
	const char *text = ps_sparse_string(list->rows, string);
	size_t size = string ? strlen(text) + 1 : 0;

	if (list->text) {
		list->offsets[index] = string ? (uint32_t)list->size : 0;
		memcpy(list->text + list->size, text, size);
	}
	list->size += size;
}

static void
close_list(const struct list *list, struct ps_sections *to, enum ps_section section)
{
	to->present[section] = list->size > 1;
	to->text[section] = list->size;
}

static void
write_strings(const struct work *w, const struct ps_sparse *rows, uint32_t keys,
              struct ps_sections *to)
{
	struct list words = open_list(rows, to->data[PS_SECTION_WORDS], rows->rows);
	struct list ids = open_list(rows, to->data[PS_SECTION_IDS], rows->rows);
	struct list names = open_list(rows, to->data[PS_SECTION_NAMES], keys);

	for (size_t row = 0; row < rows->rows; row++) {
		list_string(&words, row, rows->row_meta[row].word);
		list_string(&ids, row, rows->row_meta[row].id);
	}
	/* In order of appearance, which is the order in memory. */
	for (uint32_t i = 0; rows->wants & PS_WANT_NAMES && i < keys; i++)
		list_string(&names, names.text ? w->table[w->firsts[i]] : 0,
		            ps_sparse_meta(rows, w->firsts[i] - 1).name);
	close_list(&words, to, PS_SECTION_WORDS);
	close_list(&ids, to, PS_SECTION_IDS);
	close_list(&names, to, PS_SECTION_NAMES);
}

static void
choose_sections(const struct ps_sparse *rows, struct ps_sections *to)
{
	to->present[PS_SECTION_VALUES] = has_values(rows);
	to->present[PS_SECTION_MATRIX] = rows->shape.width > 0;
	for (size_t row = 0; row < rows->rows; row++)
		to->present[PS_SECTION_WEIGHTS] |= rows->row_meta[row].weight != 1;
	for (size_t i = 0; i < rows->meta_count && !to->present[PS_SECTION_FIELDS]; i++)
		to->present[PS_SECTION_FIELDS] = rows->meta[i].field != 0;
}

static void
copy_arrays(const struct ps_sparse *rows, void *const to[PS_SECTIONS])
{
	struct ps_dense_shape *matrix = to[PS_SECTION_MATRIX];
	uint16_t *fields = to[PS_SECTION_FIELDS];
	float *weights = to[PS_SECTION_WEIGHTS];

	memcpy(to[PS_SECTION_LABELS], rows->labels, rows->rows * sizeof *rows->labels);
	memcpy(to[PS_SECTION_STARTS], rows->starts, (rows->rows + 1) * sizeof *rows->starts);
	if (to[PS_SECTION_VALUES])
		memcpy(to[PS_SECTION_VALUES], rows->values, rows->entries * sizeof *rows->values);
	for (size_t row = 0; weights && row < rows->rows; row++)
		weights[row] = rows->row_meta[row].weight;
	for (size_t i = 0; fields && i < rows->entries; i++)
		fields[i] = (uint16_t)ps_sparse_meta(rows, i).field;
	if (matrix) {
		*matrix = rows->shape;
		memcpy(matrix + 1, rows->cells.data, rows->cells.size);
	}
}

int
ps_localize_block(struct ps_block_buffer *out, const struct ps_sparse *rows,
                  struct ps_buffer *scratch, struct ps_error *err)
{
	struct ps_block *b = &out->block;
	struct ps_sections to = { 0 };
	struct work w;

	if (rows->shape.width && rows->cells.size != rows->rows * ps_shape_bytes(rows->shape))
		return ps_fail(err, "dense and sparse rows do not mix");
	if (prepare(&w, rows->entries, scratch) < 0)
		return ps_fail_memory(err);
	*b = (struct ps_block){ .rows = (uint32_t)rows->rows, .entries = (uint32_t)rows->entries };
	if (rows->shape.width)
		b->shape = rows->shape;
	identify_keys(&w, rows->keys, b->entries);
	b->keys = list_distinct(&w, b->entries);
	if (sort_by_position(&w, rows->keys, b->keys) < 0)
		return ps_fail_memory(err);
	choose_sections(rows, &to);
	if (rows->strings.size)
		write_strings(&w, rows, b->keys, &to);
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	fill_indices(&w, b, &to);
	copy_arrays(rows, to.data);
	if (rows->strings.size)
		write_strings(&w, rows, b->keys, &to);
	return 0;
}
