#include "data/record/slice.h"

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

static bool
any_but_one(const float *values, size_t count)
{
	for (size_t i = 0; values && i < count; i++)
		if (values[i] != 1)
			return true;
	return false;
}

static void
choose_sections(const struct ps_block *view, struct ps_sections *to)
{
	to->present[PS_SECTION_VALUES] = any_but_one(view->values, view->entries);
	to->present[PS_SECTION_WEIGHTS] = any_but_one(view->weights, view->rows);
	for (uint32_t i = 0; view->fields && i < view->entries && !to->present[PS_SECTION_FIELDS];
	     i++)
		to->present[PS_SECTION_FIELDS] = view->fields[i] != 0;
}

static void
renumber(const struct ps_block view, const uint32_t *used, uint32_t keys, uint32_t *restrict ranks,
         void *const to[PS_SECTIONS])
{
	uint64_t *positions = to[PS_SECTION_POSITIONS];
	uint32_t *starts = to[PS_SECTION_STARTS], *wide = to[PS_SECTION_INDICES];
	uint16_t *narrow = to[PS_SECTION_INDICES];

	for (uint32_t row = 0; row <= view.rows; row++)
		starts[row] = view.starts[row] - view.starts[0];
	for (uint32_t rank = 0; rank < keys; rank++) {
		positions[rank] = view.positions[used[rank]];
		ranks[used[rank]] = rank;
	}
	for (uint32_t i = 0; keys > PS_NARROW_KEYS && i < view.entries; i++)
		wide[i] = ranks[ps_block_index(&view, i)];
	for (uint32_t i = 0; keys <= PS_NARROW_KEYS && i < view.entries; i++)
		narrow[i] = (uint16_t)ranks[ps_block_index(&view, i)];
}

static void
copy_arrays(const struct ps_block *view, void *const to[PS_SECTIONS])
{
	memcpy(to[PS_SECTION_LABELS], view->labels, view->rows * sizeof *view->labels);
	if (view->values && to[PS_SECTION_VALUES])
		memcpy(to[PS_SECTION_VALUES], view->values, view->entries * sizeof *view->values);
	if (view->weights && to[PS_SECTION_WEIGHTS])
		memcpy(to[PS_SECTION_WEIGHTS], view->weights, view->rows * sizeof *view->weights);
	if (view->fields && to[PS_SECTION_FIELDS])
		memcpy(to[PS_SECTION_FIELDS], view->fields, view->entries * sizeof *view->fields);
}

int
ps_slice_block(struct ps_block_buffer *out, const struct ps_block *from, uint32_t first,
               uint32_t rows, struct ps_buffer *scratch, struct ps_error *err)
{
	const struct ps_block view = view_of(from, first, rows);
	size_t words = view.keys / WORD_BITS + 1;
	struct ps_sections to = { 0 };
	uint32_t *used;
	uint64_t *bits;

	ps_buffer_clear(scratch);
	bits = ps_put_space(scratch, words * sizeof *bits + 2 * sizeof *used * view.keys);
	if (!bits)
		return ps_fail_memory(err);
	used = (uint32_t *)(bits + words);
	out->block = (struct ps_block){ .rows = rows,
		                        .keys = list_used(view, bits, used),
		                        .entries = view.entries };
	choose_sections(&view, &to);
	if (ps_layout_block(out, &to, err) < 0)
		return -1;
	renumber(view, used, out->block.keys, used + view.keys, to.data);
	copy_arrays(&view, to.data);
	return 0;
}
