#include "data/record/slice.h"

#include <assert.h>

#include "base/sort.h"
#include "base/util.h"
#include "compute/simd.h"
#include "data/record/sparse.h"

enum {
	WORD_BITS = 64
};

bool
ps_can_slice(const struct ps_block *from, unsigned wants)
{
	return !from->cells && !from->words.offsets && !from->ids.offsets &&
	       !(from->names.offsets && wants & PS_WANT_NAMES);
}

/* The rows as they lie in the whole block: their starts and indices are still its own. */
static struct ps_block
view_of(const struct ps_block *from, uint32_t first, uint32_t rows)
{
	uint32_t entry = from->starts[first];

	assert(rows > 0 && first + rows <= from->rows);
	return (struct ps_block){ .rows = rows,
		                  .keys = from->keys,
		                  .entries = from->starts[first + rows] - entry,
		                  .positions = from->positions,
		                  .labels = from->labels + first,
		                  .starts = from->starts + first,
		                  .narrow = from->wide ? NULL : from->narrow + entry,
		                  .wide = from->wide ? from->wide + entry : NULL,
		                  .values = from->values ? from->values + entry : NULL,
		                  .weights = from->weights ? from->weights + first : NULL,
		                  .fields = from->fields ? from->fields + entry : NULL };
}

static inline void
set_bit(uint64_t *bits, size_t index)
{
	bits[index / WORD_BITS] |= UINT64_C(1) << index % WORD_BITS;
}

/* Set the bit of each index in use, and count them. */
PS_KERNEL(mark_used,
          (const struct ps_block view, uint64_t *restrict bits, size_t words, uint32_t *count),
          (view, bits, words, count))
{
	uint32_t sum = 0;

	memset(bits, 0, words * sizeof *bits);
	if (view.wide) {
		for (size_t i = 0; i < view.entries; i++)
			set_bit(bits, view.wide[i]);
	} else {
#pragma GCC unroll 8
		for (size_t i = 0; i < view.entries; i++)
			set_bit(bits, view.narrow[i]);
	}
	for (size_t word = 0; word < words; word++)
		sum += (uint32_t)__builtin_popcountll(bits[word]);
	*count = sum;
}

/* Keep the positions of the keys in use, and give each its rank among them. */
static void
rank_used(const uint64_t *bits, size_t words, const uint64_t *from, uint64_t *restrict positions,
          uint32_t *restrict ranks)
{
	uint32_t rank = 0;

	for (size_t word = 0; word < words; word++)
		for (uint64_t left = bits[word]; left; left &= left - 1) {
			size_t index = word * WORD_BITS + (unsigned)__builtin_ctzll(left);

			positions[rank] = from[index];
			ranks[index] = rank++;
		}
}

static void
choose_sections(const struct ps_block *view, struct ps_sections *to)
{
	to->present[PS_SECTION_VALUES] = ps_any_but_one(view->values, view->entries);
	to->present[PS_SECTION_WEIGHTS] = ps_any_but_one(view->weights, view->rows);
	for (uint32_t i = 0; view->fields && i < view->entries && !to->present[PS_SECTION_FIELDS];
	     i++)
		to->present[PS_SECTION_FIELDS] = view->fields[i] != 0;
}

static void
copy_or_ones(float *to, size_t at, const float *from, size_t count)
{
	if (to && from)
		memcpy(to + at, from, count * sizeof *from);
	for (size_t i = 0; to && !from && i < count; i++)
		to[at + i] = 1;
}

static void
renumber(const struct ps_block from, const uint32_t *restrict ranks, uint32_t entry, bool is_wide,
         void *indices)
{
	uint32_t *wide = indices;
	uint16_t *narrow = indices;

	if (is_wide) {
		for (uint32_t i = 0; i < from.entries; i++)
			wide[entry + i] = ranks[ps_block_index(&from, i)];
	} else if (from.wide) {
		for (size_t i = 0; i < from.entries; i++)
			narrow[entry + i] = (uint16_t)ranks[from.wide[i]];
	} else {
#pragma GCC unroll 8
		for (size_t i = 0; i < from.entries; i++)
			narrow[entry + i] = (uint16_t)ranks[from.narrow[i]];
	}
}

/* Write a view's rows behind so many rows and entries, with each index replaced by its rank. */
static void
append(const struct ps_block from, const uint32_t *ranks, uint32_t row, uint32_t entry,
       bool is_wide, void *const to[PS_SECTIONS])
{
	uint32_t *starts = to[PS_SECTION_STARTS];
	uint16_t *fields = to[PS_SECTION_FIELDS];

	memcpy((double *)to[PS_SECTION_LABELS] + row, from.labels, from.rows * sizeof *from.labels);
	for (uint32_t r = 0, shift = entry - from.starts[0]; r <= from.rows; r++)
		starts[row + r] = from.starts[r] + shift;
	renumber(from, ranks, entry, is_wide, to[PS_SECTION_INDICES]);
	if (fields && from.fields)
		memcpy(fields + entry, from.fields, from.entries * sizeof *fields);
	else if (fields)
		memset(fields + entry, 0, from.entries * sizeof *fields);
	copy_or_ones(to[PS_SECTION_VALUES], entry, from.values, from.entries);
	copy_or_ones(to[PS_SECTION_WEIGHTS], row, from.weights, from.rows);
}

int
ps_slice_block(struct ps_block_buffer *out, const struct ps_block *from, uint32_t first,
               uint32_t rows, struct ps_buffer *scratch, struct ps_error *err)
{
	const struct ps_block view = view_of(from, first, rows);
	size_t words = view.keys / WORD_BITS + 1;
	struct ps_sections to = { 0 };
	uint64_t *bits;
	uint32_t *ranks;

	ps_buffer_clear(scratch);
	if (!(bits = ps_put_space(scratch, words * sizeof *bits + view.keys * sizeof *ranks)))
		return ps_fail_memory(err);
	ranks = (uint32_t *)(bits + words);
	out->block = (struct ps_block){ .rows = rows, .entries = view.entries };
	mark_used(view, bits, words, &out->block.keys);
	choose_sections(&view, &to);
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	rank_used(bits, words, view.positions, to.data[PS_SECTION_POSITIONS], ranks);
	append(view, ranks, 0, 0, out->block.wide, to.data);
	return 0;
}

int
ps_concat_blocks(struct ps_block_buffer *out, const struct ps_block *first,
                 const struct ps_block *second, struct ps_buffer *scratch, struct ps_error *err)
{
	size_t most = (size_t)first->keys + second->keys;
	struct ps_sections to = { .present = {
		                      [PS_SECTION_VALUES] = first->values || second->values,
		                      [PS_SECTION_WEIGHTS] = first->weights || second->weights,
		                      [PS_SECTION_FIELDS] = first->fields || second->fields } };
	struct ps_block *b = &out->block;
	uint64_t *positions;
	uint32_t *ranks;

	ps_buffer_clear(scratch);
	if (!(positions = ps_put_space(scratch, most * (sizeof *positions + sizeof *ranks))))
		return ps_fail_memory(err);
	ranks = (uint32_t *)(positions + most);
	*b = (struct ps_block){ .rows = first->rows + second->rows,
		                .keys = (uint32_t)ps_merge_keys(
		                    (struct ps_sorted_keys){ first->positions, first->keys },
		                    (struct ps_sorted_keys){ second->positions, second->keys },
		                    positions, 0, ranks),
		                .entries = first->entries + second->entries };
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	memcpy(to.data[PS_SECTION_POSITIONS], positions, b->keys * sizeof *positions);
	append(*first, ranks, 0, 0, b->wide, to.data);
	append(*second, ranks + first->keys, first->rows, first->entries, b->wide, to.data);
	return 0;
}
