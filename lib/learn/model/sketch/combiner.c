#include "learn/model/sketch/combiner.h"

#include <math.h>
#include <stdlib.h>

#include "base/util.h"

enum {
	AHEAD = 16, /* keys between a prefetch and its use */
	GROUP = 64,
	FULL_KEYS = 1 << 18,
	FULL_ROWS = 1 << 19,
	FULL_ENTRIES = 1 << 24
};

/* No digit of a step's counts may reach 2^16. */
#define MOST_A_STEP ((UINT64_C(1) << 48) - 1)

/* From 2^24 up, a float may be a count that was rounded down. */
static bool
is_count(float value)
{
	return value >= 0 && value < 0x1p24F && value == truncf(value);
}

static int
refuse(const char *what, float value, struct ps_error *err)
{
	return ps_fail(err, "%s %.9g: a sketch counts whole numbers from 0 to 16777215", what,
	               value);
}

static int
count_row(struct ps_combiner *t, const struct ps_block *block, uint32_t row, uint64_t *counts,
          struct ps_error *err)
{
	float weight = ps_block_weight(block, row);

	if (!is_count(weight))
		return refuse("weight", weight, err);
	for (uint32_t e = block->starts[row]; e < block->starts[row + 1]; e++) {
		float value = ps_block_value(block, e);
		uint64_t count;

		if (!is_count(value))
			return refuse("value", value, err);
		count = (uint64_t)(int32_t)value * (uint32_t)(int32_t)weight;
		counts[ps_block_index(block, e)] += count;
		if ((t->total += count) > MOST_A_STEP)
			return ps_fail(err, "one step's counts reach 2^48; give a smaller --batch");
	}
	return 0;
}

static int
count_block(struct ps_combiner *t, const struct ps_block *block, uint64_t *counts,
            struct ps_error *err)
{
	if (!block->values && !block->weights && t->total + block->entries <= MOST_A_STEP) {
		for (uint32_t e = 0; e < block->entries; e++)
			counts[ps_block_index(block, e)]++;
		t->total += block->entries;
		return 0;
	}
	for (uint32_t row = 0; row < block->rows; row++) {
		if (count_row(t, block, row, counts, err) < 0) {
			t->bad_row = row;
			return -1;
		}
	}
	return 0;
}

/* A name is kept as a u16 field, then its text and a NUL. */
static void
keep_name(struct ps_combiner *t, uint64_t position, uint16_t field, const char *text)
{
	size_t size = strnlen(text, PS_SKETCH_NAME_BYTES + 1), place = t->names.size;
	bool cut = size > PS_SKETCH_NAME_BYTES;

	if (cut)
		for (size = PS_SKETCH_NAME_BYTES - 3; size > 0 && (text[size] & 0xc0) == 0x80;)
			size--;
	ps_put_u16(&t->names, field);
	ps_put(&t->names, text, size);
	ps_put(&t->names, "...", cut ? 3 : 0);
	ps_put_u8(&t->names, 0);
	ps_map_store(&t->name_places, ps_map_slot(&t->name_places, position), position, place + 1);
}

static int
keep_names(struct ps_combiner *t, const struct ps_block *block)
{
	uint16_t *fields = ps_buffer_zeros(&t->block_fields, block->keys * sizeof *fields);

	if (!fields || ps_map_reserve(&t->name_places, block->keys) < 0)
		return -1;
	for (uint32_t e = 0; block->fields && e < block->entries; e++)
		fields[ps_block_index(block, e)] = block->fields[e];
	for (uint32_t k = 0; k < block->keys; k++) {
		__builtin_prefetch(ps_map_home(
		    &t->name_places, block->positions[PS_MIN(k + AHEAD, block->keys - 1)]));
		if (!ps_map_slot(&t->name_places, block->positions[k])->value)
			keep_name(t, block->positions[k], fields[k], ps_string_at(block->names, k));
	}
	return t->names.failed ? -1 : 0;
}

int
ps_combiner_add(struct ps_combiner *t, const struct ps_block *block, struct ps_error *err)
{
	uint64_t *counts = ps_buffer_zeros(&t->block_counts, block->keys * sizeof *counts);

	t->bad_row = block->rows;
	if (!counts || ps_map_reserve(&t->counts, block->keys) < 0 ||
	    (t->named && keep_names(t, block) < 0))
		return ps_fail_memory(err);
	if (count_block(t, block, counts, err) < 0)
		return -1;
	t->entries += block->entries + block->rows;
	for (uint32_t k = 0; k < block->keys; k++) {
		struct ps_map_slot *slot = ps_map_slot(&t->counts, block->positions[k]);

		__builtin_prefetch(
		    ps_map_home(&t->counts, block->positions[PS_MIN(k + AHEAD, block->keys - 1)]));
		ps_map_store(&t->counts, slot, block->positions[k], slot->value + counts[k]);
	}
	return 0;
}

bool
ps_combiner_is_full(const struct ps_combiner *t)
{
	size_t keys = PS_MAX(t->counts.count, t->name_places.count);
	uint64_t rows = PS_MIN(keys, ps_sketch_line_rows(&t->sketch)) * t->sketch.depth;

	return keys >= FULL_KEYS || rows >= FULL_ROWS || t->entries >= FULL_ENTRIES ||
	       t->total >= MOST_A_STEP / 2;
}

/* Move the counts to the front of their map, which is then only a list. */
static void
list_counts(struct ps_map *map)
{
	size_t count = 0;

	for (size_t i = 0; i < map->capacity; i++) {
		map->slots[count] = map->slots[i];
		count += map->slots[i].value != 0;
	}
}

/* The sum of this counter's counts in the step, made if need be. */
static inline uint64_t *
find_sum(struct ps_combiner *t, uint64_t counter)
{
	uint64_t position = ps_position(counter / PS_SKETCH_ROW), *sums = (void *)t->sums.data;
	struct ps_map_slot *slot = ps_map_slot(&t->row_places, position);

	if (!slot->value)
		ps_map_store(&t->row_places, slot, position, t->row_places.count + 1);
	return &sums[(slot->value - 1) * PS_SKETCH_ROW + counter % PS_SKETCH_ROW];
}

/* In three sweeps, so that each one's misses of the cache overlap. */
static void
add_group(struct ps_combiner *t, uint32_t line, const struct ps_map_slot *keys, size_t count)
{
	uint64_t salt = ps_sketch_salt(&t->sketch, line), counters[GROUP], *sums[GROUP];

	for (size_t i = 0; i < count; i++) {
		counters[i] = ps_sketch_counter(&t->sketch, line, salt, keys[i].key);
		__builtin_prefetch(
		    ps_map_home(&t->row_places, ps_position(counters[i] / PS_SKETCH_ROW)));
	}
	for (size_t i = 0; i < count; i++) {
		sums[i] = find_sum(t, counters[i]);
		__builtin_prefetch(sums[i]);
	}
	for (size_t i = 0; i < count; i++)
		*sums[i] += keys[i].value;
}

/* A line at a time, so that the counters in use are few enough to stay in the cache. */
static int
add_to_counters(struct ps_combiner *t)
{
	const struct ps_sketch *sketch = &t->sketch;
	size_t rows = 1 + PS_MIN(t->counts.count, ps_sketch_line_rows(sketch)) * sketch->depth;

	if (ps_map_reserve(&t->row_places, rows) < 0 ||
	    !ps_buffer_zeros(&t->sums, rows * PS_SKETCH_ROW * sizeof(uint64_t)))
		return -1;
	*find_sum(t, 0) = t->total;
	for (uint32_t line = 0; line < sketch->depth; line++)
		for (size_t i = 0; i < t->counts.count; i += GROUP)
			add_group(t, line, t->counts.slots + i, PS_MIN(t->counts.count - i, GROUP));
	return 0;
}

/* Lay out a row for each slot whose number is at least `least`.  Return them in position
 * order, each with its number less 1. */
static const struct ps_sort_item *
lay_out(struct ps_combiner *t, const struct ps_map_slot *slots, size_t size, uint64_t least,
        size_t width, struct ps_combiner_rows *rows)
{
	struct ps_sort_item *order;
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += slots[i].value >= least;
	ps_buffer_clear(&t->order);
	if (!(order = ps_put_space(&t->order, (2 * count + 1) * sizeof *order)) ||
	    !ps_buffer_zeros(&rows->values, count * width * sizeof(float)))
		return NULL;
	for (size_t i = 0, at = 0; i < size; i++) {
		order[at] = (struct ps_sort_item){ slots[i].key, (uint32_t)(slots[i].value - 1) };
		at += slots[i].value >= least;
	}
	ps_sort(order, order + count, count);
	ps_buffer_clear(&rows->positions);
	for (size_t i = 0; i < count; i++)
		ps_put_u64(&rows->positions, order[i].key);
	return rows->positions.failed ? NULL : order;
}

static int
put_counters(struct ps_combiner *t, struct ps_combiner_rows *rows)
{
	const struct ps_map *places = &t->row_places;
	const struct ps_sort_item *order =
	    lay_out(t, places->slots, places->capacity, 1, PS_SKETCH_ROW_FLOATS, rows);
	const uint64_t *sums = (const void *)t->sums.data;
	float *digits = (void *)rows->values.data;

	for (size_t i = 0; order && i < places->count; i++) {
		const uint64_t *row = sums + (size_t)order[i].index * PS_SKETCH_ROW;
		size_t later = order[PS_MIN(i + AHEAD, places->count - 1)].index;

		__builtin_prefetch(sums + later * PS_SKETCH_ROW);
		for (size_t k = 0; k < PS_SKETCH_ROW; k++, digits += PS_COUNTER_DIGITS)
			ps_counter_set(digits, row[k]);
	}
	return order ? 0 : -1;
}

static void
put_name(const struct ps_combiner *t, uint64_t position, float *row)
{
	const unsigned char *name =
	    t->names.data + ps_map_slot(&t->name_places, position)->value - 1;
	const unsigned char *text = name + sizeof(uint16_t);

	if (!text[0])
		return;
	row[PS_NAME_FIELD] = (float)(name[0] | name[1] << 8);
	row[PS_NAME_KNOWN] = 1;
	for (size_t i = 0; text[i]; i++)
		row[PS_NAME_TEXT + i / 2] += (float)(text[i] << i % 2 * 8);
}

/* A key with some share of the whole stream has at least that share of some step. */
static int
put_frequent(struct ps_combiner *t, struct ps_combiner_rows *rows)
{
	uint64_t least = PS_MAX(1, (t->total + PS_SKETCH_FREQUENT - 1) / PS_SKETCH_FREQUENT);
	size_t width = t->named ? PS_NAME_FLOATS : 1;
	const struct ps_sort_item *order =
	    lay_out(t, t->counts.slots, t->counts.count, least, width, rows);
	float *row = (void *)rows->values.data;

	for (size_t i = 0; order && i < rows->positions.size / sizeof(uint64_t);
	     i++, row += width) {
		row[PS_NAME_NOTED] = 1;
		if (t->named)
			put_name(t, order[i].key, row);
	}
	return order ? 0 : -1;
}

int
ps_combiner_flush(struct ps_combiner *t, struct ps_combiner_rows rows[PS_SKETCH_TABLES],
                  struct ps_error *err)
{
	list_counts(&t->counts);
	if (add_to_counters(t) < 0 || put_counters(t, &rows[PS_SKETCH_COUNTS]) < 0 ||
	    put_frequent(t, &rows[PS_SKETCH_TOP]) < 0)
		return ps_fail_memory(err);
	ps_combiner_clear(t);
	return 0;
}

void
ps_combiner_clear(struct ps_combiner *t)
{
	ps_map_clear(&t->counts);
	ps_map_clear(&t->name_places);
	ps_map_clear(&t->row_places);
	ps_buffer_clear(&t->names);
	t->total = t->entries = 0;
}

void
ps_combiner_free(struct ps_combiner *t)
{
	ps_map_free(&t->counts);
	ps_map_free(&t->name_places);
	ps_map_free(&t->row_places);
	ps_buffer_free(&t->names);
	ps_buffer_free(&t->sums);
	ps_buffer_free(&t->block_counts);
	ps_buffer_free(&t->block_fields);
	ps_buffer_free(&t->order);
}
