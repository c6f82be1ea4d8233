#include "data/record/concat.h"

#include "base/util.h"

/* Give each block's keys their ranks among all, and return how many those are.  Which list is
 * ahead is a coin toss, so the loop does not branch on it. */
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

static void
copy_or_ones(float *to, size_t at, const float *from, size_t count)
{
	for (size_t i = 0; to && i < count; i++)
		to[at + i] = from ? from[i] : 1;
}

/* Write a block's rows behind so many rows and entries. */
static void
append(const struct ps_block from, const uint32_t *ranks, uint32_t row, uint32_t entry,
       bool is_wide, void *const to[PS_SECTIONS])
{
	uint32_t *starts = to[PS_SECTION_STARTS], *wide = to[PS_SECTION_INDICES];
	uint16_t *narrow = to[PS_SECTION_INDICES], *fields = to[PS_SECTION_FIELDS];

	memcpy((double *)to[PS_SECTION_LABELS] + row, from.labels, from.rows * sizeof *from.labels);
	for (uint32_t r = 0; r <= from.rows; r++)
		starts[row + r] = entry + from.starts[r];
	for (size_t i = 0; is_wide && i < from.entries; i++)
		wide[entry + i] = ranks[ps_block_index(&from, (uint32_t)i)];
	for (size_t i = 0; !is_wide && i < from.entries; i++)
		narrow[entry + i] = (uint16_t)ranks[from.narrow[i]];
	for (size_t i = 0; fields && i < from.entries; i++)
		fields[entry + i] = from.fields ? from.fields[i] : 0;
	copy_or_ones(to[PS_SECTION_VALUES], entry, from.values, from.entries);
	copy_or_ones(to[PS_SECTION_WEIGHTS], row, from.weights, from.rows);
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
