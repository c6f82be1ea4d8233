#include "data/record/layout.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/util.h"
#include "compute/simd.h"

#define MAY_IGNORE UINT32_C(0x80000000)

static const uint32_t block_tags[PS_SECTIONS] = {
	1, 2, 3, 4, 5, 6, 7, 8, MAY_IGNORE + 1, MAY_IGNORE + 2, MAY_IGNORE + 3
};
static const uint32_t header_tags[] = { 1, MAY_IGNORE + 1 };

static bool
is_narrow(const struct ps_block *b)
{
	return b->keys <= PS_NARROW_KEYS;
}

static bool
holds_strings(int section)
{
	return section == PS_SECTION_WORDS || section == PS_SECTION_IDS ||
	       section == PS_SECTION_NAMES;
}

/* Of a list of strings, only the offsets count. */
static uint64_t
section_size(const struct ps_block *b, int section)
{
	uint64_t rows = b->rows, keys = b->keys, entries = b->entries;

	switch (section) {
	case PS_SECTION_POSITIONS:
		return keys * sizeof *b->positions;
	case PS_SECTION_LABELS:
		return rows * sizeof *b->labels;
	case PS_SECTION_STARTS:
		return (rows + 1) * sizeof *b->starts;
	case PS_SECTION_INDICES:
		return entries * (is_narrow(b) ? sizeof *b->narrow : sizeof *b->wide);
	case PS_SECTION_VALUES:
		return entries * sizeof *b->values;
	case PS_SECTION_MATRIX:
		return sizeof b->shape + rows * ps_shape_bytes(b->shape);
	case PS_SECTION_FIELDS:
		return entries * sizeof *b->fields;
	case PS_SECTION_NAMES:
		return keys * sizeof(uint32_t);
	default:
		return rows * sizeof(uint32_t);
	}
}

static struct ps_strings
strings_at(const uint32_t *offsets, size_t count)
{
	return (struct ps_strings){ offsets, offsets ? (const char *)(offsets + count) : NULL };
}

static void
point_at_sections(struct ps_block *b, void *const at[PS_SECTIONS])
{
	const struct ps_dense_shape *matrix = at[PS_SECTION_MATRIX];

	b->positions = at[PS_SECTION_POSITIONS];
	b->labels = at[PS_SECTION_LABELS];
	b->starts = at[PS_SECTION_STARTS];
	b->narrow = is_narrow(b) ? at[PS_SECTION_INDICES] : NULL;
	b->wide = is_narrow(b) ? NULL : at[PS_SECTION_INDICES];
	b->values = at[PS_SECTION_VALUES];
	b->weights = at[PS_SECTION_WEIGHTS];
	b->fields = at[PS_SECTION_FIELDS];
	b->words = strings_at(at[PS_SECTION_WORDS], b->rows);
	b->ids = strings_at(at[PS_SECTION_IDS], b->rows);
	b->names = strings_at(at[PS_SECTION_NAMES], b->keys);
	b->cells = matrix ? matrix + 1 : NULL;
}

int
ps_layout_block(struct ps_block_buffer *p, struct ps_sections *sections, struct ps_error *err)
{
	struct ps_buffer *out = &p->bytes;
	size_t offsets[PS_SECTIONS] = { 0 };

	ps_buffer_clear(out);
	ps_put_u32(out, p->block.rows);
	ps_put_u32(out, p->block.keys);
	ps_put_u32(out, p->block.entries);
	ps_put_u32(out, 0);
	for (int i = 0; i < PS_SECTIONS; i++) {
		uint64_t size = section_size(&p->block, i) + sections->text[i];

		if (i > PS_SECTION_INDICES && !sections->present[i])
			continue;
		ps_put_u32(out, block_tags[i]);
		ps_put_u32(out, (uint32_t)size);
		offsets[i] = out->size;
		ps_put_space(out, size);
		ps_put_padding(out);
	}
	if (out->failed)
		return ps_fail_memory(err);
	for (int i = 0; i < PS_SECTIONS; i++)
		sections->data[i] = offsets[i] ? out->data + offsets[i] : NULL;
	point_at_sections(&p->block, sections->data);
	return 0;
}

static int
damaged(const char *why, struct ps_error *err)
{
	return ps_fail(err, "damaged: %s", why);
}

/* Find the sections of these tags; the others' places in found are left alone. */
static int
find_sections(struct ps_bytes *in, const uint32_t *tags, size_t count, struct ps_bytes *found,
              struct ps_error *err)
{
	for (uint32_t previous = 0, tag; !ps_bytes_done(in); previous = tag) {
		struct ps_bytes data;
		size_t i = 0;

		tag = ps_get_u32(in);
		data = ps_get_blob(in);
		ps_get_padding(in);
		if (in->failed || tag <= previous)
			return damaged("a section is cut short or out of order", err);
		while (i < count && tags[i] != tag)
			i++;
		if (i < count)
			found[i] = data;
		else if (!(tag & MAY_IGNORE))
			return ps_fail(err, "section %" PRIu32 " needs a newer program", tag);
	}
	return 0;
}

static bool
strings_are_valid(struct ps_bytes section, size_t offsets_size)
{
	const uint32_t *offsets = (const uint32_t *)section.data;
	uint32_t last = 0;

	if (section.size <= offsets_size || section.data[section.size - 1] != '\0')
		return false;
	for (size_t i = 0; i < offsets_size / sizeof *offsets; i++)
		last = PS_MAX(last, offsets[i]);
	return last < section.size - offsets_size;
}

static bool
read_shape(struct ps_block *b, struct ps_bytes matrix)
{
	b->shape.width = ps_get_u32(&matrix);
	b->shape.cell_size = ps_get_u32(&matrix);
	return !matrix.data ||
	       (b->entries == 0 && b->shape.width > 0 && b->shape.width <= PS_WIDEST_MATRIX &&
	        (b->shape.cell_size == 1 || b->shape.cell_size == sizeof(float)));
}

static int
use_sections(struct ps_block *b, const struct ps_bytes found[PS_SECTIONS], struct ps_error *err)
{
	void *at[PS_SECTIONS];

	if (!read_shape(b, found[PS_SECTION_MATRIX]))
		return damaged("a matrix of an impossible shape", err);
	for (int i = 0; i < PS_SECTIONS; i++) {
		uint64_t size = section_size(b, i);

		at[i] = (void *)found[i].data;
		if (!at[i] && i <= PS_SECTION_INDICES)
			return damaged("a block lacks a section", err);
		if (at[i] &&
		    (holds_strings(i) ? !strings_are_valid(found[i], size) : found[i].size != size))
			return damaged("a section's size does not match the counts", err);
	}
	point_at_sections(b, at);
	return 0;
}

PS_KERNEL(check_rows, (const struct ps_block b, bool *valid), (b, valid))
{
	int wrong = b.starts[0] != 0 || b.starts[b.rows] != b.entries;

	for (size_t row = 0; row < b.rows; row++)
		wrong |= (b.starts[row] > b.starts[row + 1]) | (fabs(b.labels[row]) > DBL_MAX);
	for (size_t row = 0; b.weights && row < b.rows; row++)
		wrong |= !(b.weights[row] >= 0 && b.weights[row] <= FLT_MAX);
	for (size_t row = 0; b.words.offsets && row < b.rows; row++)
		wrong |= !isnan(b.labels[row]) && ps_string_at(b.words, row)[0];
	*valid = !wrong;
}

PS_KERNEL(recover_keys,
          (const uint64_t *restrict positions, size_t count, uint64_t *restrict keys, bool *ascend),
          (positions, count, keys, ascend))
{
	uint64_t descents = 0;

	for (size_t i = 0; i < count; i++)
		keys[i] = ps_key(positions[i]);
	for (size_t i = 1; i < count; i++)
		descents += positions[i] <= positions[i - 1];
	*ascend = descents == 0;
}

PS_KERNEL(find_largest_index, (const struct ps_block b, uint32_t *largest), (b, largest))
{
	uint16_t narrow = 0;
	uint32_t wide = 0;

	for (size_t i = 0; b.narrow && i < b.entries; i++)
		narrow = PS_MAX(narrow, b.narrow[i]);
	for (size_t i = 0; b.wide && i < b.entries; i++)
		wide = PS_MAX(wide, b.wide[i]);
	*largest = PS_MAX(narrow, wide);
}

/* Count the entries whose key is not above the one before in their row, and mark the keys in use.
 * One long loop without a branch is several times faster than a loop for each row. */
static inline __attribute__((always_inline)) uint32_t
count_descents(const struct ps_block b, const uint64_t *keys, unsigned char *restrict used)
{
	uint64_t previous = UINT64_MAX;
	uint32_t ascents = 0, firsts = 1;

#pragma GCC unroll 8
	for (size_t i = 0; i < b.entries; i++) {
		size_t index = b.wide ? b.wide[i] : b.narrow[i];

		used[index] = 1;
		ascents += keys[index] > previous;
		previous = keys[index];
	}
	for (size_t row = 1; row < b.rows; row++) {
		uint32_t i = b.starts[row];

		if (i > 0 && i < b.starts[row + 1])
			firsts += keys[ps_block_index(&b, i)] <= keys[ps_block_index(&b, i - 1)];
	}
	return b.entries - ascents - firsts;
}

static bool
entries_are_valid(const struct ps_block *b, const uint64_t *keys, unsigned char *used)
{
	struct ps_block narrow = *b;
	uint32_t largest, descents;

	if (b->entries == 0)
		return b->keys == 0;
	find_largest_index(*b, &largest);
	if (largest >= b->keys)
		return false;
	memset(used, 0, b->keys);
	narrow.wide = NULL; /* so that each width gets a loop of its own */
	descents = b->wide ? count_descents(*b, keys, used) : count_descents(narrow, keys, used);
	return descents == 0 && !memchr(used, 0, b->keys);
}

static int
check_block(const struct ps_block *b, struct ps_buffer *scratch, struct ps_error *err)
{
	uint64_t *keys;
	bool valid;

	ps_buffer_clear(scratch);
	keys = ps_put_space(scratch, b->keys * (sizeof *keys + 1) + 1);
	if (!keys)
		return ps_fail_memory(err);
	check_rows(*b, &valid);
	if (!valid)
		return damaged("a row has a bad start, label or weight", err);
	if (b->values &&
	    !(ps_all_finite(b->values, b->entries) && ps_any_but_one(b->values, b->entries)))
		return damaged("the values are not finite, or are all 1", err);
	if (b->shape.cell_size == sizeof(float) &&
	    !ps_all_finite(b->cells, (size_t)b->rows * b->shape.width))
		return damaged("the matrix is not finite", err);
	recover_keys(b->positions, b->keys, keys, &valid);
	if (!valid)
		return damaged("the positions do not ascend", err);
	if (!entries_are_valid(b, keys, (unsigned char *)(keys + b->keys)))
		return damaged("the indices are out of range or order, or leave a key unused", err);
	return 0;
}

int
ps_decode_block(struct ps_block_buffer *p, struct ps_buffer *scratch, struct ps_error *err)
{
	struct ps_bytes in = ps_buffer_bytes(&p->bytes);
	struct ps_bytes found[PS_SECTIONS] = { 0 };

	p->block.rows = ps_get_u32(&in);
	p->block.keys = ps_get_u32(&in);
	p->block.entries = ps_get_u32(&in);
	if (ps_get_u32(&in) != 0 || in.failed || p->block.rows == 0)
		return damaged("a block's counts are wrong", err);
	if (find_sections(&in, block_tags, PS_SECTIONS, found, err) < 0 ||
	    use_sections(&p->block, found, err) < 0)
		return -1;
	return check_block(&p->block, scratch, err);
}

void
ps_encode_header(struct ps_buffer *body, struct ps_stream_header header)
{
	const struct ps_bytes sections[] = { header.schema, header.profile };

	for (size_t i = 0; i < PS_COUNT(sections); i++) {
		if (sections[i].size == 0)
			continue;
		ps_put_u32(body, header_tags[i]);
		ps_put_blob(body, sections[i].data, sections[i].size);
		ps_put_padding(body);
	}
}

int
ps_decode_header(struct ps_bytes body, struct ps_stream_header *header, struct ps_error *err)
{
	struct ps_bytes found[] = { ps_bytes_of(NULL, 0), ps_bytes_of(NULL, 0) };
	int status = find_sections(&body, header_tags, PS_COUNT(found), found, err);

	*header = (struct ps_stream_header){ found[0], found[1] };
	return status;
}
