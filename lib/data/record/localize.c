#include "data/record/localize.h"

#include "base/hash.h"
#include "base/sort.h"
#include "base/util.h"
#include "compute/simd.h"

enum {
	GROUP = 1024, /* entries that are looked up together */
	SLOTS_PER_KEY = 3,
	MAX_PROBES = 128,
	NEAR = 4 /* few keys lie more slots than this behind their first */
};

/* The distinct keys, in the table's order. */
struct key_list {
	uint32_t count;
	uint64_t *positions; /* with room for NEAR more at both ends */
	uint32_t *slots, *ranks;
};

/* Positions are uniform, so they serve as the hashes of a table with linear probing, and it holds
 * them all but sorted.  0 marks an empty slot; position 0 has slot 0 to itself. */
struct work {
	uint64_t *table;
	size_t size;
	uint32_t range; /* of the first slots */
	bool has_zero;
	uint32_t *slots; /* by entry */
	struct key_list keys;

	/* These take the table's place. */
	uint32_t *ranks;  /* by slot */
	uint32_t *firsts; /* the entries where a key first appears, if names are wanted */
};

static int
prepare(struct work *w, size_t entries, size_t keys, struct ps_buffer *scratch)
{
	size_t size = PS_MIN(SLOTS_PER_KEY * keys + MAX_PROBES + 2, UINT32_MAX);
	size_t room = entries + NEAR;

	*w = (struct work){ .size = size, .range = (uint32_t)(size - MAX_PROBES - 1) };
	ps_buffer_clear(scratch);
	w->table = ps_put_space(scratch, (size + NEAR + room) * sizeof(uint64_t) +
	                                     3 * room * sizeof(uint32_t));
	if (!w->table)
		return -1;
	w->keys.positions = w->table + size + NEAR;
	w->keys.slots = (uint32_t *)(w->keys.positions + room);
	w->keys.ranks = w->keys.slots + room;
	w->slots = w->keys.ranks + room;
	w->ranks = (uint32_t *)w->table;
	w->firsts = w->ranks + size;
	memset(w->table, 0, (size + NEAR) * sizeof *w->table);
	return 0;
}

PS_KERNEL_INLINE uint32_t
first_slot(uint64_t position, uint32_t range)
{
	return (uint32_t)(((position >> 32) * range >> 32) + (position != 0));
}

PS_KERNEL(find_first_slots,
          (const uint64_t *restrict keys, size_t count, uint32_t range,
           uint64_t *restrict positions, uint32_t *restrict slots, bool *has_zero),
          (keys, count, range, positions, slots, has_zero))
{
	uint32_t least = 1;

	for (size_t i = 0; i < count; i++) {
		positions[i] = ps_position(keys[i]);
		slots[i] = first_slot(positions[i], range);
		least = PS_MIN(least, slots[i]);
	}
	*has_zero |= least == 0;
}

/* What a probe finds cannot be predicted, so no loop branches on it: each round makes one probe for
 * each entry that is still pending.  Return false if some need too many. */
static bool
insert_group(uint64_t *restrict table, const uint64_t *positions, uint32_t *restrict slots,
             size_t count)
{
	uint32_t pending[GROUP];
	size_t left = 0;

#pragma GCC unroll 8
	for (size_t i = 0; i < count; i++) {
		pending[left] = (uint32_t)i;
		left += table[slots[i]] != positions[i];
	}
	for (int probes = 0; left > 0 && probes < MAX_PROBES; probes++) {
		count = left;
		left = 0;
		for (size_t k = 0; k < count; k++) {
			uint32_t i = pending[k]; /* NOLINT(*.Assign): so many have been set */
			uint64_t found = table[slots[i]];

			found |= positions[i] & -(uint64_t)(found == 0);
			table[slots[i]] = found;
			slots[i] += found != positions[i];
			pending[left] = i;
			left += found != positions[i];
		}
	}
	return left == 0;
}

static bool
insert_keys(struct work *w, const uint64_t *keys, size_t entries)
{
	uint64_t positions[GROUP];

	for (size_t first = 0; first < entries; first += GROUP) {
		size_t count = PS_MIN(entries - first, GROUP);

		find_first_slots(keys + first, count, w->range, positions, w->slots + first,
		                 &w->has_zero);
		if (!insert_group(w->table, positions, w->slots + first, count))
			return false;
	}
	return true;
}

static void
list_keys(struct work *w)
{
	uint64_t *restrict positions = w->keys.positions;
	uint32_t *restrict slots = w->keys.slots;
	const uint64_t *table = w->table;
	size_t count = w->has_zero;

	positions[0] = slots[0] = 0;
#pragma GCC unroll 4
	for (size_t slot = 1, size = w->size; slot < size; slot++) {
		uint64_t position = table[slot];

		positions[count] = position;
		slots[count] = (uint32_t)slot;
		count += position != 0;
	}
	memset(positions + count, 0xff, NEAR * sizeof *positions);
	w->keys.count = (uint32_t)count;
}

/* A key's rank is its place, less the greater keys before it, plus the smaller ones behind it.  Two
 * keys can be out of order only if the second was probed past the first. */
PS_KERNEL(rank_keys, (const struct key_list keys, uint32_t range), (keys, range))
{
	const uint64_t *restrict positions = keys.positions;
	uint32_t *restrict ranks = keys.ranks;

	for (int64_t i = 0; i < keys.count; i++) {
		int64_t rank = i;

#pragma GCC unroll 4
		for (int64_t apart = 1; apart <= NEAR; apart++)
			rank += (int64_t)(positions[i + apart] < positions[i]) -
			        (int64_t)(positions[i - apart] > positions[i]);
		ranks[i] = (uint32_t)rank;
	}
	for (size_t i = 0; i < keys.count; i++)
		for (size_t apart = keys.slots[i] - first_slot(positions[i], range); apart > NEAR;
		     apart--) {
			bool is_inverted = positions[i - apart] > positions[i];

			ranks[i - apart] += is_inverted;
			ranks[i] -= is_inverted;
		}
}

/* For positions that are anything but uniform.  A table for all entries has room for their items,
 * and the list is the sort's scratch. */
static void
sort_entries(struct work *w, const uint64_t *keys, uint32_t entries)
{
	struct ps_sort_item *items = (struct ps_sort_item *)w->table;
	struct key_list *list = &w->keys;

	for (uint32_t i = 0; i < entries; i++)
		items[i] = (struct ps_sort_item){ ps_position(keys[i]), i };
	ps_sort(items, (struct ps_sort_item *)list->positions, entries);
	for (uint32_t i = 0; i < entries; i++) {
		uint32_t rank;

		list->count += i == 0 || items[i].key != items[i - 1].key;
		rank = list->count - 1;
		list->positions[rank] = items[i].key;
		list->slots[rank] = list->ranks[rank] = w->slots[items[i].index] = rank;
	}
}

/* A table that is no larger than need be stays in the cache, so the first try expects as many keys
 * to an entry as the last block had.  One for half of the entries has a slot for each. */
static int
find_keys(struct work *w, const struct ps_sparse *rows, const struct ps_block *last,
          struct ps_buffer *scratch)
{
	size_t entries = rows->entries;
	size_t keys = last->entries > 0 ? entries * last->keys / last->entries : entries / 2;

	for (; prepare(w, entries, keys, scratch) == 0; keys = entries) {
		if (insert_keys(w, rows->keys, entries)) {
			list_keys(w);
			rank_keys(w->keys, w->range);
			return 0;
		}
		if (keys == entries) {
			sort_entries(w, rows->keys, (uint32_t)entries);
			return 0;
		}
	}
	return -1;
}

static void
fill_indices(const struct work *w, const struct ps_block *b, const struct ps_sections *to)
{
	uint64_t *positions = to->data[PS_SECTION_POSITIONS];
	uint32_t *ranks = w->ranks, *wide = to->data[PS_SECTION_INDICES];
	uint16_t *narrow = to->data[PS_SECTION_INDICES];
	const struct key_list keys = w->keys;
	const uint32_t *slots = w->slots;
	size_t entries = b->entries;

	for (size_t i = 0; i < keys.count; i++) {
		uint32_t rank = keys.ranks[i];

		positions[rank] = keys.positions[i];
		ranks[keys.slots[i]] = rank;
	}
	if (b->wide) {
		for (size_t i = 0; i < entries; i++)
			wide[i] = ranks[slots[i]];
		return;
	}
#pragma GCC unroll 8
	for (size_t i = 0; i < entries; i++)
		narrow[i] = (uint16_t)ranks[slots[i]];
}

/* The ranks are not set yet, so their room can mark the slots that have been seen. */
static void
list_firsts(const struct work *w, uint32_t entries)
{
	uint32_t *seen = memset(w->ranks, 0, w->size * sizeof *seen), count = 0;

	for (uint32_t i = 0; i < entries; i++) {
		w->firsts[count] = i;
		count += !seen[w->slots[i]];
		seen[w->slots[i]] = true;
	}
}

/* The string that a list has for the ith row, or for the ith key in order of appearance. */
static uint32_t
listed_string(const struct work *w, const struct ps_sparse *rows, enum ps_section list, size_t i)
{
	if (list == PS_SECTION_NAMES)
		return ps_sparse_meta(rows, w->firsts[i]).name;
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
			offsets[list == PS_SECTION_NAMES ? w->ranks[w->slots[w->firsts[i]]] : i] =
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

PS_KERNEL(copy_fields, (const struct ps_entry_meta *meta, size_t count, uint16_t *restrict fields),
          (meta, count, fields))
{
	for (size_t i = 0; i < count; i++)
		fields[i] = (uint16_t)meta[i].field;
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
	if (fields) {
		copy_fields(rows->meta, rows->meta_count, fields);
		memset(fields + rows->meta_count, 0,
		       (rows->entries - rows->meta_count) * sizeof *fields);
	}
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
	if (find_keys(&w, rows, b, scratch) < 0)
		return ps_fail_memory(err);
	*b = (struct ps_block){ .rows = (uint32_t)rows->rows,
		                .keys = w.keys.count,
		                .entries = (uint32_t)rows->entries };
	if (rows->shape.width)
		b->shape = rows->shape;
	if (rows->wants & PS_WANT_NAMES)
		list_firsts(&w, b->entries);
	choose_sections(rows, &to);
	write_strings(&w, rows, b->keys, &to);
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	fill_indices(&w, b, &to);
	copy_arrays(rows, to.data);
	write_strings(&w, rows, b->keys, &to);
	return 0;
}
