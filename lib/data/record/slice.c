#include "data/record/slice.h"

#include <assert.h>

#include "base/util.h"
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

/* List the indices in use, ascending, and return how many they are. */
static uint32_t
list_used(const struct ps_block view, uint64_t *restrict bits, uint32_t *restrict used)
{
	uint32_t words = view.keys / WORD_BITS + 1, count = 0;

	memset(bits, 0, words * sizeof *bits);
	for (uint32_t i = 0; i < view.entries; i++) {
		uint32_t index = ps_block_index(&view, i);

		bits[index / WORD_BITS] |= UINT64_C(1) << index % WORD_BITS;
	}
	for (uint32_t word = 0; word < words; word++)
		for (uint64_t left = bits[word]; left; left &= left - 1)
			used[count++] = word * WORD_BITS + (uint32_t)__builtin_ctzll(left);
	return count;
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

/* Write a view's rows behind so many rows and entries, with each index replaced by its rank. */
static void
append(const struct ps_block from, const uint32_t *restrict ranks, uint32_t row, uint32_t entry,
       bool is_wide, void *const to[PS_SECTIONS])
{
	uint32_t *starts = to[PS_SECTION_STARTS], *wide = to[PS_SECTION_INDICES];
	uint16_t *narrow = to[PS_SECTION_INDICES], *fields = to[PS_SECTION_FIELDS];

	memcpy((double *)to[PS_SECTION_LABELS] + row, from.labels, from.rows * sizeof *from.labels);
	for (uint32_t r = 0, shift = entry - from.starts[0]; r <= from.rows; r++)
		starts[row + r] = from.starts[r] + shift;
	for (size_t i = 0; is_wide && i < from.entries; i++)
		wide[entry + i] = ranks[ps_block_index(&from, (uint32_t)i)];
	for (size_t i = 0; !is_wide && from.wide && i < from.entries; i++)
		narrow[entry + i] = (uint16_t)ranks[from.wide[i]];
	for (size_t i = 0; !is_wide && !from.wide && i < from.entries; i++)
		narrow[entry + i] = (uint16_t)ranks[from.narrow[i]];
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
	uint64_t *bits, *positions;
	uint32_t *used, *ranks;

	ps_buffer_clear(scratch);
	bits = ps_put_space(scratch, words * sizeof *bits + 2 * sizeof *used * view.keys);
	if (!bits)
		return ps_fail_memory(err);
	used = (uint32_t *)(bits + words);
	ranks = used + view.keys;
	out->block = (struct ps_block){ .rows = rows,
		                        .keys = list_used(view, bits, used),
		                        .entries = view.entries };
	choose_sections(&view, &to);
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	positions = to.data[PS_SECTION_POSITIONS];
	for (uint32_t rank = 0, keys = out->block.keys; rank < keys; rank++) {
		positions[rank] = view.positions[used[rank]];
		ranks[used[rank]] = rank;
	}
	append(view, ranks, 0, 0, out->block.wide, to.data);
	return 0;
}

/* Give each block's keys their ranks among all, and return how many those are.  Which list is
 * ahead cannot be predicted, so the loop does not branch on it. */
static uint32_t
merge_keys(const struct ps_block a, const struct ps_block b, uint64_t *restrict positions,
           uint32_t *restrict ranks)
{
	uint32_t i = 0, k = 0, count = 0;

	while (i < a.keys && k < b.keys) {
		uint64_t from_a = a.positions[i], from_b = b.positions[k];

		ranks[i] = ranks[a.keys + k] = count;
		positions[count++] = PS_MIN(from_a, from_b);
		i += from_a <= from_b;
		k += from_b <= from_a;
	}
	for (; i < a.keys; ranks[i++] = count++)
		positions[count] = a.positions[i];
	for (; k < b.keys; ranks[a.keys + k++] = count++)
		positions[count] = b.positions[k];
	return count;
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
		                .keys = merge_keys(*first, *second, positions, ranks),
		                .entries = first->entries + second->entries };
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	memcpy(to.data[PS_SECTION_POSITIONS], positions, b->keys * sizeof *positions);
	append(*first, ranks, 0, 0, b->wide, to.data);
	append(*second, ranks + first->keys, first->rows, first->entries, b->wide, to.data);
	return 0;
}
