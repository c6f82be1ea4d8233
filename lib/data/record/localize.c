#include "data/record/localize.h"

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

/* Whether a key is new cannot be predicted, so an empty slot is treated as holding the key itself.
 * With that, and slots of 4 bytes, this is faster than a struct ps_map. */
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

/* The string that a list has for the ith row, or for the ith key in order of appearance. */
static uint32_t
listed_string(const struct work *w, const struct ps_sparse *rows, enum ps_section list, size_t i)
{
	if (list == PS_SECTION_NAMES)
		return ps_sparse_meta(rows, w->firsts[i] - 1).name;
	return list == PS_SECTION_WORDS ? rows->row_meta[i].word : rows->row_meta[i].id;
}

/* Before the block is laid out, this only measures the list. */
static inline void
write_list(const struct work *w, const struct ps_sparse *rows, enum ps_section list, size_t count,
           struct ps_sections *to)
{
	uint32_t *offsets = to->data[list];
	size_t used = 1; /* by the empty string */

	if (offsets)
		*(char *)(offsets + count) = '\0';
	for (size_t i = 0; i < count; i++) {
		uint32_t string = listed_string(w, rows, list, i);
		const char *text = ps_sparse_string(rows, string);
		size_t size = string ? strlen(text) + 1 : 0;

		if (offsets) {
			offsets[list == PS_SECTION_NAMES ? w->table[w->firsts[i]] : i] =
			    string ? (uint32_t)used : 0;
			memcpy((char *)(offsets + count) + used, text, size);
		}
		used += size;
	}
	to->present[list] = used > 1;
	to->text[list] = used;
}

static void
write_strings(const struct work *w, const struct ps_sparse *rows, uint32_t keys,
              struct ps_sections *to)
{
	if (rows->strings.size == 0)
		return;
	write_list(w, rows, PS_SECTION_WORDS, rows->rows, to);
	write_list(w, rows, PS_SECTION_IDS, rows->rows, to);
	if (rows->wants & PS_WANT_NAMES)
		write_list(w, rows, PS_SECTION_NAMES, keys, to);
}

static void
choose_sections(const struct ps_sparse *rows, struct ps_sections *to)
{
	to->present[PS_SECTION_VALUES] = ps_any_but_one(rows->values, rows->entries);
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
	if (bucket_sort(&w, rows->keys, b->keys))
		ps_sort_nearly_sorted(w.items, b->keys);
	else /* the positions and the table behind them are free, and large enough for scratch */
		ps_sort(w.items, (struct ps_sort_item *)w.positions, b->keys);
	choose_sections(rows, &to);
	write_strings(&w, rows, b->keys, &to);
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	fill_indices(&w, b, &to);
	copy_arrays(rows, to.data);
	write_strings(&w, rows, b->keys, &to);
	return 0;
}
