#include "learn/model/sketch/combiner.h"

#include <math.h>

#include "base/sort.h"
#include "base/util.h"
#include "learn/core/model-spec.h"

enum {
	AHEAD = 16, /* keys between a prefetch and its use */
	GROUP = 64,
	FULL_KEYS = 1 << 18,
	FULL_ROWS = 1 << 19,
	FULL_ENTRIES = 1 << 24
};

/* No digit of a step's counts may reach 2^16. */
#define MAX_STEP_TOTAL ((UINT64_C(1) << 48) - 1)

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
count_row(struct ps_combiner *c, const struct ps_block *block, uint32_t row, uint64_t *counts,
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
		if ((c->total += count) > MAX_STEP_TOTAL)
			return ps_fail(err, "one step's counts reach 2^48; give a smaller --batch");
	}
	return 0;
}

static int
count_block(struct ps_combiner *c, const struct ps_block *block, uint64_t *counts,
            struct ps_error *err)
{
	if (!block->values && !block->weights && c->total + block->entries <= MAX_STEP_TOTAL) {
		for (uint32_t e = 0; e < block->entries; e++)
			counts[ps_block_index(block, e)]++;
		c->total += block->entries;
		return 0;
	}
	for (uint32_t row = 0; row < block->rows; row++) {
		if (count_row(c, block, row, counts, err) < 0) {
			c->bad_row = row;
			return -1;
		}
	}
	return 0;
}

static int
keep_names(struct ps_combiner *c, const struct ps_block *block)
{
	uint16_t *fields = ps_buffer_zeros(&c->block_fields, block->keys * sizeof *fields);

	if (!fields || ps_map_reserve(&c->name_places, block->keys) < 0)
		return -1;
	for (uint32_t e = 0; block->fields && e < block->entries; e++)
		fields[ps_block_index(block, e)] = block->fields[e];
	for (uint32_t k = 0; k < block->keys; k++) {
		struct ps_map_slot *slot = ps_map_slot(&c->name_places, block->positions[k]);
		size_t start;

		__builtin_prefetch(ps_map_home(
		    &c->name_places, block->positions[PS_MIN(k + AHEAD, block->keys - 1)]));
		if (slot->value)
			continue;
		start = ps_put_key_name(&c->names, fields[k], ps_string_at(block->names, k),
		                        PS_SKETCH_NAME_BYTES);
		ps_map_store(&c->name_places, slot, block->positions[k], start + 1);
	}
	return c->names.failed ? -1 : 0;
}

int
ps_combiner_add(struct ps_combiner *c, const struct ps_block *block, struct ps_error *err)
{
	uint64_t *counts = ps_buffer_zeros(&c->block_counts, block->keys * sizeof *counts);

	c->bad_row = block->rows;
	if (!counts || ps_map_reserve(&c->counts, block->keys) < 0 ||
	    (c->named && keep_names(c, block) < 0))
		return ps_fail_memory(err);
	if (count_block(c, block, counts, err) < 0)
		return -1;
	c->entries += block->entries + block->rows;
	for (uint32_t k = 0; k < block->keys; k++) {
		struct ps_map_slot *slot = ps_map_slot(&c->counts, block->positions[k]);

		__builtin_prefetch(
		    ps_map_home(&c->counts, block->positions[PS_MIN(k + AHEAD, block->keys - 1)]));
		ps_map_store(&c->counts, slot, block->positions[k], slot->value + counts[k]);
	}
	return 0;
}

bool
ps_combiner_is_full(const struct ps_combiner *c)
{
	size_t keys = PS_MAX(c->counts.count, c->name_places.count);
	uint64_t rows = PS_MIN(keys, ps_sketch_line_rows(&c->sketch)) * c->sketch.depth;

	return keys >= FULL_KEYS || rows >= FULL_ROWS || c->entries >= FULL_ENTRIES ||
	       c->total >= MAX_STEP_TOTAL / 2;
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
find_sum(struct ps_combiner *c, uint64_t counter)
{
	uint64_t position = ps_position(counter / PS_SKETCH_ROW), *sums = (void *)c->sums.data;
	struct ps_map_slot *slot = ps_map_slot(&c->row_places, position);

	if (!slot->value)
		ps_map_store(&c->row_places, slot, position, c->row_places.count + 1);
	return &sums[(slot->value - 1) * PS_SKETCH_ROW + counter % PS_SKETCH_ROW];
}

/* In three sweeps, so that each one's misses of the cache overlap. */
static void
add_group(struct ps_combiner *c, uint32_t line, const struct ps_map_slot *keys, size_t count)
{
	uint64_t salt = ps_sketch_salt(&c->sketch, line), counters[GROUP], *sums[GROUP];

	for (size_t i = 0; i < count; i++) {
		counters[i] = ps_sketch_counter(&c->sketch, line, salt, keys[i].key);
		__builtin_prefetch(
		    ps_map_home(&c->row_places, ps_position(counters[i] / PS_SKETCH_ROW)));
	}
	for (size_t i = 0; i < count; i++) {
		sums[i] = find_sum(c, counters[i]);
		__builtin_prefetch(sums[i]);
	}
	for (size_t i = 0; i < count; i++)
		*sums[i] += keys[i].value;
}

/* A line at a time, so that the counters in use are few enough to stay in the cache. */
static int
add_to_counters(struct ps_combiner *c)
{
	const struct ps_sketch *sketch = &c->sketch;
	size_t rows = 1 + PS_MIN(c->counts.count, ps_sketch_line_rows(sketch)) * sketch->depth;

	/* Each row is looked up many times, so a sparser map pays. */
	if (ps_map_reserve(&c->row_places, rows + rows / 2) < 0 ||
	    !ps_buffer_zeros(&c->sums, rows * PS_SKETCH_ROW * sizeof(uint64_t)))
		return -1;
	*find_sum(c, 0) = c->total;
	for (uint32_t line = 0; line < sketch->depth; line++)
		for (size_t i = 0; i < c->counts.count; i += GROUP)
			add_group(c, line, c->counts.slots + i, PS_MIN(c->counts.count - i, GROUP));
	return 0;
}

/* Lay out a row for each slot whose number is at least `least`.  Return them in position
 * order, each with its number less 1. */
static const struct ps_sort_item *
lay_out(struct ps_combiner *c, const struct ps_map_slot *slots, size_t size, uint64_t least,
        size_t width, struct ps_combiner_rows *rows)
{
	struct ps_sort_item *order;
	size_t count = 0;

	for (size_t i = 0; i < size; i++)
		count += slots[i].value >= least;
	ps_buffer_clear(&c->order);
	if (!(order = ps_put_space(&c->order, (2 * count + 1) * sizeof *order)) ||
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
put_counters(struct ps_combiner *c, struct ps_combiner_rows *rows)
{
	const struct ps_map *places = &c->row_places;
	const struct ps_sort_item *order =
	    lay_out(c, places->slots, places->capacity, 1, PS_SKETCH_ROW_FLOATS, rows);
	const uint64_t *sums = (const void *)c->sums.data;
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
put_name(const struct ps_combiner *c, uint64_t position, float *row)
{
	const unsigned char *name =
	    c->names.data + ps_map_slot(&c->name_places, position)->value - 1;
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
put_frequent(struct ps_combiner *c, struct ps_combiner_rows *rows)
{
	uint64_t least = PS_MAX(1, (c->total + PS_SKETCH_FREQUENT - 1) / PS_SKETCH_FREQUENT);
	size_t width = c->named ? PS_NAME_FLOATS : 1;
	const struct ps_sort_item *order =
	    lay_out(c, c->counts.slots, c->counts.count, least, width, rows);
	float *row = (void *)rows->values.data;

	for (size_t i = 0; order && i < rows->positions.size / sizeof(uint64_t);
	     i++, row += width) {
		row[PS_NAME_PRESENT] = 1;
		if (c->named)
			put_name(c, order[i].key, row);
	}
	return order ? 0 : -1;
}

int
ps_combiner_flush(struct ps_combiner *c, struct ps_combiner_rows rows[PS_SKETCH_TABLES],
                  struct ps_error *err)
{
	list_counts(&c->counts);
	if (add_to_counters(c) < 0 || put_counters(c, &rows[PS_SKETCH_COUNTS]) < 0 ||
	    put_frequent(c, &rows[PS_SKETCH_TOP]) < 0)
		return ps_fail_memory(err);
	ps_combiner_clear(c);
	return 0;
}

void
ps_combiner_clear(struct ps_combiner *c)
{
	ps_map_clear(&c->counts);
	ps_map_clear(&c->name_places);
	ps_map_clear(&c->row_places);
	ps_buffer_clear(&c->names);
	c->total = c->entries = 0;
}

void
ps_combiner_free(struct ps_combiner *c)
{
	ps_map_free(&c->counts);
	ps_map_free(&c->name_places);
	ps_map_free(&c->row_places);
	ps_buffer_free(&c->names);
	ps_buffer_free(&c->sums);
	ps_buffer_free(&c->block_counts);
	ps_buffer_free(&c->block_fields);
	ps_buffer_free(&c->order);
}
