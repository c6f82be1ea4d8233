#include "learn/fullbatch/csc.h"

#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/util.h"
#include "compute/kernels.h"

#define TYPICAL_SIZE 4.0F /* a column's root mean square is usually within this factor of 1 */

enum {
	AHEAD = 12 /* keys between a prefetch and its use */
};

/* A batch, kept until all keys are known.  Its arrays lie behind it. */
struct ps_csc_chunk {
	struct ps_csc_chunk *next;
	uint32_t keys;
	uint32_t *numbers; /* for each of its keys, the number that the key was given */
	struct ps_sparse_matrix x;
};

/* What is summed for a key of one chunk, and then for its column. */
struct sums {
	size_t next; /* where its next entry goes */
	float shared, own;
	float unit; /* in which its values are of a usual size */
};

static int
number_keys(struct ps_csc *c, struct ps_csc_chunk *chunk, const uint64_t *positions)
{
	struct ps_csc_builder *b = &c->builder;
	uint32_t *counts = ps_buffer_zeros(&b->counts, chunk->keys * sizeof *counts);

	if (!counts || ps_map_reserve(&b->keys, chunk->keys) < 0)
		return -1;
	for (uint32_t entry = 0, end = chunk->x.starts[chunk->x.rows]; entry < end; entry++)
		counts[ps_entry_column(&chunk->x, entry)]++;
	for (uint32_t k = 0; k < chunk->keys; k++) {
		struct ps_map_slot *slot = ps_map_slot(&b->keys, positions[k]);

		if (k + AHEAD < chunk->keys)
			__builtin_prefetch(ps_map_home(&b->keys, positions[k + AHEAD]));
		if (!slot->value)
			ps_map_store(&b->keys, slot, positions[k], ++c->keys);
		slot->value += (uint64_t)counts[k] << 32;
		chunk->numbers[k] = (uint32_t)slot->value - 1;
	}
	return 0;
}

static void *
append(char **end, const void *data, size_t size)
{
	ps_copy(*end, data, size);
	*end += size;
	return *end - size;
}

static struct ps_csc_chunk *
copy_chunk(const struct ps_sparse_matrix *x, uint32_t keys)
{
	size_t entries = x->starts[x->rows], starts = (x->rows + 1) * sizeof *x->starts;
	size_t values = x->values ? entries * sizeof *x->values : 0;
	size_t columns = entries * (x->long_columns ? sizeof(uint32_t) : sizeof(uint16_t));
	struct ps_csc_chunk *chunk =
	    malloc(sizeof *chunk + keys * sizeof *chunk->numbers + starts + values + columns);
	char *end;

	if (!chunk)
		return NULL;
	*chunk = (struct ps_csc_chunk){ .keys = keys, .numbers = (uint32_t *)(chunk + 1), .x = *x };
	end = (char *)(chunk->numbers + keys);
	chunk->x.starts = append(&end, x->starts, starts);
	if (x->values)
		chunk->x.values = append(&end, x->values, values);
	chunk->x.columns = append(&end, x->columns, columns);
	return chunk;
}

int
ps_csc_add(struct ps_csc *c, const struct ps_workspace *work, struct ps_error *err)
{
	const struct ps_sparse_matrix *x = &work->operands.x;
	size_t rows = (size_t)c->rows + x->rows;
	struct ps_csc_builder *b = &c->builder;
	struct ps_csc_chunk *chunk;

	if (rows >= UINT32_MAX || (size_t)c->keys + work->block->keys >= UINT32_MAX)
		return ps_fail(err, "a lane has 2^32 rows or keys; give the job more --lanes");
	if (!(chunk = copy_chunk(x, work->block->keys)))
		return ps_fail_memory(err);
	*(b->last ? &b->last->next : &b->first) = chunk;
	b->last = chunk;
	b->entries += x->starts[x->rows];
	b->has_values |= x->values != NULL;
	if (number_keys(c, chunk, work->block->positions) < 0 ||
	    PS_RESERVE(c->targets, b->target_capacity, rows) < 0 ||
	    PS_RESERVE(c->importance, b->importance_capacity, rows) < 0)
		return ps_fail_memory(err);
	for (uint32_t r = 0; r < x->rows; r++, c->rows++) {
		c->targets[c->rows] = work->targets[r];
		c->importance[c->rows] = ps_block_weight(work->block, r);
	}
	return 0;
}

/* Put the keys in order, and set column_of for each number. */
static int
lay_out(struct ps_csc *c, uint32_t *column_of)
{
	struct ps_csc_builder *b = &c->builder;
	struct ps_sort_item *order = malloc((2 * (size_t)c->keys + 1) * sizeof *order);
	size_t count = 0;

	if (!order)
		return -1;
	for (size_t i = 0; i < b->keys.capacity; i++) {
		struct ps_map_slot slot = b->keys.slots[i];

		if (!slot.value)
			continue;
		order[count++] = (struct ps_sort_item){ slot.key, (uint32_t)slot.value - 1 };
		column_of[(uint32_t)slot.value - 1] = (uint32_t)(slot.value >> 32);
	}
	ps_map_free(&b->keys);
	ps_sort(order, order + count, count);
	for (uint32_t k = 0; k < count; k++) {
		c->positions[k] = order[k].key;
		c->starts[k + 1] = c->starts[k] + column_of[order[k].index];
		column_of[order[k].index] = k;
	}
	c->starts[count + 1] = c->starts[count] + c->rows;
	free(order);
	return 0;
}

/* The memory for turning rows into columns. */
struct transpose {
	uint32_t *column_of;
	struct sums *columns, *local;
	uint8_t *blocks;
	size_t local_capacity, block_capacity;
	uint32_t row;
};

/* Else a column of large values would give the rest of its block a huge overlap. */
static void
find_units(const struct ps_csc *c, struct transpose *s)
{
	for (const struct ps_csc_chunk *chunk = c->builder.first; chunk; chunk = chunk->next) {
		for (size_t entry = 0; entry < chunk->x.starts[chunk->x.rows]; entry++) {
			uint32_t column =
			    s->column_of[chunk->numbers[ps_entry_column(&chunk->x, entry)]];
			float value = chunk->x.values ? chunk->x.values[entry] : 1;

			s->columns[column].unit += value * value;
		}
	}
	for (uint32_t k = 0; k < c->keys; k++) {
		float size = sqrtf(s->columns[k].unit / (float)(c->starts[k + 1] - c->starts[k]));
		float usual = PS_MAX(1 / TYPICAL_SIZE, PS_MIN(size, TYPICAL_SIZE));

		s->columns[k].unit = isnormal(size) ? size / usual : 1;
	}
}

static float
size_at(const struct ps_csc *c, const struct transpose *s, const struct ps_sparse_matrix *x,
        size_t entry)
{
	if (!c->values)
		return 1;
	return (x->values ? fabsf(x->values[entry]) : 1) / s->local[ps_entry_column(x, entry)].unit;
}

static void
scatter_row(struct ps_csc *c, struct transpose *s, const struct ps_sparse_matrix *x, uint32_t r)
{
	float sizes[PS_KEY_BLOCKS] = { 0 };

	for (size_t entry = x->starts[r]; entry < x->starts[r + 1]; entry++)
		sizes[s->blocks[ps_entry_column(x, entry)]] += size_at(c, s, x, entry);
	for (size_t entry = x->starts[r]; entry < x->starts[r + 1]; entry++) {
		uint32_t k = ps_entry_column(x, entry);
		float size = size_at(c, s, x, entry);
		struct sums *sums = &s->local[k];

		sums->shared += size * sizes[s->blocks[k]];
		sums->own += size * size;
		if (c->values)
			c->values[sums->next] = x->values ? x->values[entry] : 1;
		c->row_of[sums->next++] = s->row;
	}
	s->row++;
}

/* Through a small array of sums, one for each of the chunk's keys, which stays in the cache. */
static int
scatter_chunk(struct ps_csc *c, struct transpose *s, struct ps_csc_chunk *chunk)
{
	if (PS_RESERVE(s->local, s->local_capacity, chunk->keys + 1) < 0 ||
	    PS_RESERVE(s->blocks, s->block_capacity, chunk->keys + 1) < 0)
		return -1;
	for (uint32_t k = 0; k < chunk->keys; k++)
		chunk->numbers[k] = s->column_of[chunk->numbers[k]];
	for (uint32_t k = 0; k < chunk->keys; k++) {
		s->local[k] = s->columns[chunk->numbers[k]];
		s->blocks[k] = c->positions[chunk->numbers[k]] % PS_KEY_BLOCKS;
		__builtin_prefetch(&c->row_of[s->local[k].next], 1);
	}
	for (uint32_t r = 0; r < chunk->x.rows; r++)
		scatter_row(c, s, &chunk->x, r);
	for (uint32_t k = 0; k < chunk->keys; k++)
		s->columns[chunk->numbers[k]] = s->local[k];
	return 0;
}

static int
scatter(struct ps_csc *c, struct transpose *s)
{
	struct ps_csc_builder *b = &c->builder;

	for (uint32_t k = 0; k < c->keys; k++)
		s->columns[k].next = c->starts[k];
	if (c->values)
		find_units(c, s);
	for (struct ps_csc_chunk *chunk; (chunk = b->first); free(chunk)) {
		if (scatter_chunk(c, s, chunk) < 0)
			return -1;
		b->first = chunk->next;
	}
	for (uint32_t k = 0; k <= c->keys; k++) {
		float ratio = s->columns[k].shared / s->columns[k].own;

		c->overlap[k] = isfinite(ratio) ? ratio : 1;
	}
	for (uint32_t r = 0; r < c->rows; r++) {
		c->row_of[b->entries + r] = r;
		if (c->values)
			c->values[b->entries + r] = 1;
	}
	return 0;
}

static void
free_builder(struct ps_csc *c)
{
	struct ps_csc_builder *b = &c->builder;

	for (struct ps_csc_chunk *chunk; (chunk = b->first); free(chunk))
		b->first = chunk->next;
	ps_map_free(&b->keys);
	ps_buffer_free(&b->counts);
}

int
ps_csc_finish(struct ps_csc *c, struct ps_error *err)
{
	size_t columns = (size_t)c->keys + 1, entries = c->builder.entries + c->rows + 1;
	struct transpose s = { 0 };
	int result = -1;

	c->positions = calloc(columns, sizeof *c->positions);
	c->starts = calloc(columns + 1, sizeof *c->starts);
	c->overlap = calloc(columns, sizeof *c->overlap);
	c->row_of = ps_allocate_large(entries * sizeof *c->row_of);
	c->values = c->builder.has_values ? ps_allocate_large(entries * sizeof *c->values) : NULL;
	s.column_of = calloc(columns, sizeof *s.column_of);
	s.columns = calloc(columns, sizeof *s.columns);
	if (c->positions && c->starts && c->overlap && c->row_of && s.column_of && s.columns &&
	    (c->values || !c->builder.has_values) && lay_out(c, s.column_of) == 0)
		result = scatter(c, &s);
	free(s.column_of);
	free(s.columns);
	free(s.local);
	free(s.blocks);
	free_builder(c);
	return result < 0 ? ps_fail_memory(err) : 0;
}

void
ps_csc_free(struct ps_csc *c)
{
	free_builder(c);
	free(c->positions);
	free(c->starts);
	free(c->row_of);
	free(c->values);
	free(c->targets);
	free(c->importance);
	free(c->overlap);
	*c = (struct ps_csc){ 0 };
}
